"""What the process that `forking` forks has done already."""

import gc
import pkgutil
from importlib import import_module

from fastapi.routing import iter_route_contexts

from knoot.cli import commands
from knoot.console.site import install
from knoot.relay.app import create_app

for name in [
    *("knoot.cli.app", "knoot.cli.bots.plain", "knoot.daemon.main", "knoot.relay.server"),
    *(f"{commands.__name__}.{x.name}" for x in pkgutil.iter_modules(commands.__path__)),
    *("acp", "alembic.command", "psycopg", "psutil", "tests.support.shortcuts"),
]:
    import_module(name)
install(_app := create_app(None, None))
list(iter_route_contexts(_app.routes))
gc.freeze()
