#!/usr/bin/env bash
# Download Litestream, verify it, and put it at the given path, unless one as new is there.
#
#   LITESTREAM_RELEASE   where the release's files are, for a mirror
#   LITESTREAM_SHA256    the archive's checksum, in place of the one that the release lists
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"

VERSION=0.5.16
target=${1:?Usage: get-litestream.sh PATH}
release=${LITESTREAM_RELEASE:-https://github.com/benbjohnson/litestream/releases/download/v$VERSION}
archive=litestream-$VERSION-linux-$(uname -m | sed s/aarch64/arm64/).tar.gz
otherwise="Try again, or put Litestream $VERSION or later at $target yourself."

present=$("$target" version 2>/dev/null) || true
if [[ $present =~ ^v?([0-9.]+) ]] && printf '%s\n' "$VERSION" "${BASH_REMATCH[1]}" | sort -CV; then
    exit
fi

echo "==> Installing Litestream $VERSION"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

download() {
    curl --fail --silent --show-error --location --proto-redir =https --retry 3 "$release/$1" ||
        fail "Cannot download $release/$1. $otherwise"
}

download "$archive" >"$folder/$archive"
expected=${LITESTREAM_SHA256:-$(download checksums.txt | awk -v f="$archive" '$2 == f { print $1 }')}
actual=$(sha256sum <"$folder/$archive" | cut -d ' ' -f 1)
[[ $actual == "$expected" ]] ||
    fail "$archive has the checksum $actual, not ${expected:-one that is listed}. $otherwise"

tar --extract --gzip --file "$folder/$archive" --directory "$folder" litestream
install -D -m 755 "$folder/litestream" "$target"
