#!/usr/bin/env bash
# Use the host as a client would, and say what is wrong if that fails.
#
#   check.sh [--relay-only]
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"

need_root
load_settings
patience=${KNOOT_CHECK_SECONDS:-120} # a first certificate takes a while

status_of() {
    curl --silent --noproxy '*' --max-time 15 --output /dev/null --write-out '%{http_code}' "$@"
}

# Through this machine's Caddy, wherever DNS points, and verifying the certificate.
through_caddy() {
    local trust=()
    [[ ${KNOOT_CERTIFICATE-} != private ]] || trust=(--cacert "$PRIVATE_CA")
    status_of --connect-to ::127.0.0.1: "${trust[@]}" "https://$KNOOT_DOMAIN$1" "${@:2}"
}

# On standard input, since anyone can read a command line.
as_operator() {
    through_caddy "$@" --header @- <<<"Authorization: Bearer $KNOOT_RELAY_TOKEN"
}

# It makes no repository, since no hello follows. curl waits out its time, so that starts short.
open_websocket() {
    local seconds answer
    for seconds in 1 8; do
        answer=$(as_operator '/ws?repo=repo-0000000000000000' --http1.1 --max-time "$seconds" \
            --header 'Connection: Upgrade' --header 'Upgrade: websocket' \
            --header 'Sec-WebSocket-Version: 13' \
            --header "Sec-WebSocket-Key: $(head -c 16 /dev/urandom | base64)") || true
        [[ $answer == 000 ]] || break
    done
    echo "$answer"
}

# expect CLAIM FIX ANSWER COMMAND...
expect() {
    local claim=$1 fix=$2 wanted=$3 answer deadline=$((SECONDS + patience))
    until answer=$("${@:4}") || true; [[ $answer == "$wanted" ]]; do
        ((SECONDS < deadline)) || fail "[FAIL] $claim: got ${answer/#000/nothing}, not $wanted. $fix"
        sleep 0.5
    done
    echo "[ok  ] $claim"
}

expect "the relay answers on $KNOOT_LISTEN" "See why with: journalctl -u knoot-relay -n 20" \
    200 status_of "http://$KNOOT_LISTEN/readyz"
[[ ${1-} != --relay-only ]] || exit 0
expect "https://$KNOOT_DOMAIN has a valid certificate and reaches a relay" \
    "A public certificate needs DNS to point here, and ports 80 and 443 open; else provision with \
--certificate private. See why with: journalctl -u caddy -n 20" \
    200 through_caddy /readyz

patience=$((patience < 5 ? patience : 5))
stale="Apply the settings in $ETC by running provision.sh again."
expect "a request with no key is refused" "$stale" 401 through_caddy /api/whoami
expect "the operator's token is accepted" "$stale" 200 as_operator /api/whoami
expect "WebSockets get through" "$stale" 101 open_websocket
for unit in knoot-backup.timer knoot-replica.path; do
    expect "$unit is active" "Run: systemctl enable --now $unit" active systemctl is-active "$unit"
done

# Whether the storage takes the credentials is known only after a first sync.
deadline=$((SECONDS + 30))
while report=$(knoot_admin status) && code=0 || code=$?; [[ $report == *" starting to "* ]]; do
    ((SECONDS < deadline)) || break
    sleep 3
done
echo "$report"
((code == 0))
