#!/bin/sh
# Run knoot in the container. A relay that was given no operator's token makes one, and keeps it.
set -eu
umask 077

if [ "${1-}" = relay ] && [ -z "${KNOOT_RELAY_TOKEN-}" ]; then
    kept=$KNOOT_HOME/relay-token
    [ -s "$kept" ] || python -c 'import secrets; print(secrets.token_hex(24))' >"$kept"
    KNOOT_RELAY_TOKEN=$(cat "$kept")
    export KNOOT_RELAY_TOKEN
fi
exec knoot "$@"
