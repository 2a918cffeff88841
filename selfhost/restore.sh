#!/usr/bin/env bash
# Stop the relay, restore its database, and start it again.
set -euo pipefail

if (($# == 0)); then
    cat >&2 <<'USAGE'
Usage: restore.sh FILE                    a backup on this machine, or backups/NAME
       restore.sh --replica [--at TIME]   from the storage that .env names
USAGE
    exit 2
fi

if [[ -s $1-wal ]]; then
    echo "$1 has a journal beside it. Run \`knoot admin backup --db $1\`, and restore that." >&2
    exit 1
fi

compose() {
    docker compose --file "$(dirname "$0")/compose.yaml" "$@"
}

restore() {
    if [[ -f $1 ]]; then
        local name
        name=$(basename -- "$1")
        # Piped, because the container's user could not read a private file that was mounted.
        # shellcheck disable=SC2016 # the container's shell expands these
        compose run --rm -T --entrypoint sh relay -c \
            'copy=$(mktemp -d)/$0 && cat >"$copy" && exec knoot admin restore "$copy"' "$name" <"$1"
    else
        compose run --rm -T relay admin restore "$@"
    fi
}

was_running=$(compose ps --quiet --status running relay)
compose stop relay backup
if ! restore "$@"; then
    # The database is as it was. On a new host there is none, and none should be made.
    [[ -z $was_running ]] || compose up --detach
    exit 1
fi
compose up --detach
