# Where things are on a host, and how its settings are read.
# shellcheck shell=bash disable=SC2034 # the scripts that source this use the names

ROOT=${KNOOT_ROOT-} # a scratch folder in place of /, for tests
ETC=$ROOT/etc/knoot
OPT=$ROOT/opt/knoot
RELEASE=current
STATE=$ROOT/var/lib/knoot
PRIVATE_CA=$ROOT/var/lib/caddy/.local/share/caddy/pki/authorities/local/root.crt

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

need_root() {
    [[ -n $ROOT ]] || ((EUID == 0)) || fail "This needs root. Run it with sudo."
}

# Export what the services are given. The files are systemd's, so a shell must not expand them.
load_settings() {
    local line name value
    export KNOOT_HOME=$STATE KNOOT_DB=$STATE/relay.db
    while read -r line; do
        [[ $line =~ ^([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*=[[:space:]]*(.*)$ ]] || continue
        name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]}
        [[ $value != \"*\" && $value != \'*\' ]] || value=${value:1:-1}
        export "$name=$value"
    done < <(awk '{ sub(/\r$/, "") } 1' "$ETC"/{proxy,relay,replica}.env)
}

# Never as root, whose files beside the database could lock the relay out.
knoot_admin() (
    cd "$STATE" && umask 077 &&
        PATH=$ROOT/usr/local/bin:$PATH runuser -u knoot -- "$OPT/$RELEASE/bin/knoot" admin "$@"
)

# FILE, or --replica and its options. It leaves the relay stopped, unless it fails.
restore_database() (
    was=$(systemctl is-active knoot-relay.service) || true
    if [[ -f $1 ]]; then
        # The relay's user may be unable to reach the file where it is.
        folder=$(mktemp -d -p "$ROOT/var/tmp")
        trap 'rm -rf "$folder"' EXIT
        cp -- "$1" "$folder"
        [[ ! -f $1-wal ]] || cp -- "$1-wal" "$folder"
        chown -R knoot "$folder"
        set -- "$folder/$(basename -- "$1")" "${@:2}"
    fi
    [[ $was == inactive ]] || systemctl stop knoot-relay.service
    knoot_admin restore "$@" && return
    # The database is as it was. On a new host there is none, and none should be made.
    [[ $was != active ]] || systemctl start knoot-relay.service
    return 1
)
