#!/usr/bin/env bash
# Make a fresh Ubuntu machine a relay's host, or bring one up to this checkout. Safe to run again.
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/common.sh
source "$here/common.sh"

USAGE="Usage: provision.sh [DOMAIN] [--certificate public|private] [--restore FILE|replica]

  DOMAIN          The relay's name or IPv4 address. Needed the first time
  --certificate   private has Caddy sign its own, for a network that the internet cannot reach
  --restore       Start from a backup, or from the storage named in /etc/knoot/replica.env"

UNITS=$ROOT/etc/systemd/system
domain='' certificate='' restore=''

main() {
    read_arguments "$@"
    check_machine
    write_settings
    install_packages
    check_proxy_settings
    build_release
    "$here/check-settings.sh" "$release"
    snapshot
    [[ -z $restore ]] || restore_first
    install_files
    start_services
    first_backup
    step "Checking"
    "$here/check.sh"
    remove_old_releases
    echo "knoot is at https://$KNOOT_DOMAIN. If it has no team yet, open the link that this shows:"
    echo "    sudo journalctl -u knoot-relay | grep signup/"
    [[ ${KNOOT_CERTIFICATE-} != private ]] || echo "Its clients must trust $PRIVATE_CA."
}

step() {
    echo "==> $*"
}

misused() {
    printf '%s\n\n%s\n' "$1" "$USAGE" >&2
    exit 2
}

read_arguments() {
    while (($#)); do
        case $1 in
        -h | --help) echo "$USAGE" && exit ;;
        --certificate)
            [[ ${2-} =~ ^(public|private)$ ]] || misused "--certificate is public or private."
            certificate=$2 && shift
            ;;
        --restore)
            [[ ${2-} == replica || -f ${2-} ]] || misused "--restore takes a file, or replica."
            restore=$2 && shift
            ;;
        *)
            [[ -z $domain && $1 =~ ^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$ ]] ||
                misused "$1 is not an option, or a domain like relay.example.com."
            domain=$1
            ;;
        esac
        shift
    done
    [[ -n $domain || -e $OPT/current ]] || misused "The first run needs the relay's domain."
}

check_machine() {
    need_root
    command -v apt-get >/dev/null ||
        fail "This is for Ubuntu 24.04 or later. Elsewhere, use selfhost/compose.yaml."
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11, 5))' ||
        fail "knoot needs Python 3.11.5 or later. Use Ubuntu 24.04 or later."
    if [[ ! -e $OPT/provision.lock ]] && systemctl is-active --quiet caddy.service; then
        fail "Caddy is running here, and its sites would be replaced. If it serves none that" \
            "you need, run \`systemctl stop caddy\` and try again."
    fi
    mkdir -p "$OPT"
    exec 9>"$OPT/provision.lock"
    flock --nonblock 9 || fail "provision.sh is already running. Wait for it to end."
}

# set_setting FILE NAME VALUE. It leaves a file that already says so untouched.
set_setting() {
    local file=$ETC/$1
    # The value may be a secret, so it goes on no program's command line.
    [[ $(grep "^$2=" "$file") != "$2=$3" ]] || return 0
    (umask 077 && { grep -v "^$2=" "$file" || true; echo "$2=$3"; } >"$file.new")
    mv "$file.new" "$file"
}

write_settings() {
    local name
    for name in relay.env replica.env proxy.env; do
        [[ -e $ETC/$name ]] || install -D -m 600 "$here/settings/$name" "$ETC/$name"
    done
    # Only where needed: even a chmod that changes nothing sets off knoot-replica.path.
    find "$ETC" -name '*.env' -type f ! -perm 600 -exec chmod 600 {} +
    if [[ -n $domain ]]; then
        set_setting proxy.env KNOOT_DOMAIN "$domain"
        set_setting relay.env KNOOT_PUBLIC_URL "https://$domain"
    fi
    [[ -z $certificate ]] || set_setting proxy.env KNOOT_CERTIFICATE "$certificate"
    unset KNOOT_RELAY_TOKEN # only the file's counts
    load_settings
    [[ -n ${KNOOT_DOMAIN-} ]] || misused "$ETC/proxy.env names no domain. Give the relay's."
    if [[ -z ${KNOOT_RELAY_TOKEN-} ]]; then
        set_setting relay.env KNOOT_RELAY_TOKEN "$(python3 -c 'import os; print(os.urandom(24).hex())')"
    fi
}

install_packages() {
    local package missing=()
    for package in caddy ca-certificates curl python3-venv; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        step "Installing ${missing[*]}"
        # A new machine is often busy with its own updates.
        apt-get -qq -o DPkg::Lock::Timeout=300 update
        DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install "${missing[@]}"
    fi
    # Installed ahead of need, so that credentials are all that replication lacks.
    "$here/get-litestream.sh" "$ROOT/usr/local/bin/litestream"
    getent passwd knoot >/dev/null ||
        useradd --system --user-group --home-dir /var/lib/knoot --shell /usr/sbin/nologin knoot
    mkdir -p "$STATE"
    chown knoot:knoot "$STATE"
    chmod 700 "$STATE"
}

# Before Caddy is restarted, so that a slip in its settings takes nothing down.
check_proxy_settings() (
    folder=$(mktemp -d) # validating creates a certificate authority
    trap 'rm -rf "$folder"' EXIT
    XDG_DATA_HOME=$folder XDG_CONFIG_HOME=$folder \
        "$ROOT/usr/bin/caddy" validate --config "$here/../Caddyfile" &>"$folder/output" ||
        fail "Caddy refuses the settings in $ETC/proxy.env. Fix them, and try again. It says:" \
            "$(tail -n 1 "$folder/output")"
)

# Beside the running release, which a failure here leaves alone.
build_release() {
    release=releases/$("$here/build-venv.sh" --id)
    [[ -e $OPT/$release/complete ]] && return
    step "Installing knoot in $OPT/$release"
    rm -rf "${OPT:?}/$release"
    "$here/build-venv.sh" "$OPT/$release" ||
        fail "knoot could not be installed, and no service was touched. Fix the cause above, and try again."
    touch "$OPT/$release/complete"
}

# While the old release still runs, so that a failure costs nothing. A restore keeps its own.
snapshot() {
    [[ -z $restore && -L $OPT/current && $(readlink "$OPT/current") != "$release" ]] || return 0
    [[ -f $KNOOT_DB || $KNOOT_DB == *://* ]] || return 0
    step "Taking a snapshot before the upgrade"
    RELEASE=$release knoot_admin backup --to "$STATE/before-upgrade" --keep 3 ||
        fail "The snapshot failed, so the relay was not upgraded. Fix the cause above, and try again."
}

install_files() {
    local unit
    while read -r unit; do
        install -D -m 644 "$here/systemd/$unit" "$UNITS/$unit"
    done < <(find "$here/systemd" -type f -printf '%P\n')
    install -D -m 644 -t "$OPT" "$here/../Caddyfile"
    install -D -m 755 -t "$OPT/tools" "$here"/{knoot-admin,check.sh,check-settings.sh,common.sh}
    mkdir -p "$ROOT/usr/local/sbin"
    ln -sfr "$OPT/tools/knoot-admin" "$ROOT/usr/local/sbin/knoot-admin"
    ln -sfn "$release" "$OPT/current"
    systemctl daemon-reload
}

# Before the switch: if it fails, the release that comes back is the one that fits the database.
restore_first() {
    step "Restoring"
    [[ $restore != replica ]] || restore=--replica
    RELEASE=$release restore_database "$restore"
}

# converge UNIT FILE...: start it, or restart it if the files differ from those it last ran with.
converge() {
    local unit=$1 record=$OPT/applied/$1 digest
    digest=$(sha256sum "${@:2}" | sha256sum)
    systemctl enable --quiet "$unit"
    if [[ -e $record && $(<"$record") == "$digest" ]]; then
        systemctl start "$unit"
    else
        step "Starting $unit"
        systemctl restart "$unit" || fail "$unit did not start. See why with: journalctl -u $unit -n 20"
        mkdir -p "$OPT/applied"
        echo "$digest" >"$record"
    fi
}

start_services() {
    converge knoot-relay.service "$OPT/$release/complete" "$ETC"/{relay,replica}.env \
        "$UNITS"/{knoot-relay.service,knoot-.service.d/sandbox.conf}
    converge caddy.service "$OPT/Caddyfile" "$ETC/proxy.env" "$UNITS/caddy.service.d/knoot.conf"
    systemctl enable --quiet --now knoot-backup.timer knoot-replica.path
}

# It proves the nightly job. Not on every run, which would push older nights out.
first_backup() {
    [[ -z $(find "$STATE/backups" -name '*.db.gz' ! -name '*-upgrade-*' -mtime -1 2>/dev/null) ]] ||
        return 0
    "$here/check.sh" --relay-only >/dev/null
    step "Taking a backup"
    systemctl start knoot-backup.service ||
        fail "The backup failed. See why with: journalctl -u knoot-backup -n 20"
}

remove_old_releases() {
    find "$OPT/releases" -mindepth 1 -maxdepth 1 ! -path "$OPT/$release" -exec rm -rf {} +
}

main "$@"
