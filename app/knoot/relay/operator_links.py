"""The links that let a relay's operator in, printed as it starts."""

import json
import sys
from contextlib import suppress

from knoot.relay.database import Database
from knoot.relay.operating import logs
from knoot.relay.settings import Settings
from knoot.relay.tables import now
from knoot.relay.teams import accounts, lifecycle, passes
from knoot.relay.teams.caller import Caller


def print_links(database: Database, settings: Settings, base: str, *, knows_token: bool) -> None:
    """Output that is not a terminal may be kept, so it gets only a link that is needed."""
    sentences = []
    with database.write() as db:
        if lifecycle.awaits_set_up(db, settings.registration):
            link = f"{base}/app/signup/{passes.issue(db, 'set-up link')}"
            sentences.append(f"To create this relay's team, open {link} within a day.")
        if not knows_token or sys.stdout.isatty():
            secret = accounts.sign_in_link(db, Caller.operator(), settings.operator_token)
            link = f"{base}/app/enter/{secret}"
            sentences.append(f"To sign in to the team `local`, open {link} within 10 minutes.")
    # Past the log, which hides secrets, but in its format, for whatever collects both.
    for sentence in sentences:
        moment = now().isoformat(timespec="milliseconds")
        record = {"time": moment, "level": "info", "logger": __name__, "message": sentence}
        with suppress(OSError):
            print(json.dumps(record) if logs.is_json(settings.log_format) else sentence, flush=True)
