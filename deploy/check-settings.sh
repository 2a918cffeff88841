#!/usr/bin/env bash
# Ask the relay whether it would accept its settings, so that a slip in them takes nothing down.
#
#   check-settings.sh [RELEASE]
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"

load_settings
"$OPT/${1:-current}/bin/python" -I - <<'PYTHON' || fail "The relay was not restarted. Its settings are in $ETC."
from knoot.relay.errors import Trouble
from knoot.relay.settings import Settings

try:
    Settings.from_environment()
except Trouble as error:
    raise SystemExit(error)
PYTHON
