"""What the process that `forking` forks has imported."""

import gc
import pkgutil
from importlib import import_module

from knoot.cli import commands

for name in [
    *("knoot.cli.app", "knoot.daemon.main", "knoot.console.site", "knoot.relay.server"),
    *(f"{commands.__name__}.{x.name}" for x in pkgutil.iter_modules(commands.__path__)),
    *("knoot.cli.bots.plain", "acp"),
    *("alembic.command", "psycopg", "psutil", "tests.support.cheap_hashes"),
]:
    import_module(name)
gc.freeze()
