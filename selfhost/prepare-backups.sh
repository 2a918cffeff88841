#!/bin/sh
# prepare-backups DATA BACKUPS: make the host's folder the relay's own.
set -eu
data=$1 backups=$2

# Release 0.1.0 kept them in the volume, where the host's folder now hides them.
for old in "$data"/backups/*.gz; do
    [ ! -f "$old" ] || mv -- "$old" "$backups"
done
chown -R --reference="$data" "$backups"
chmod 700 "$backups"
