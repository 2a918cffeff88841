"""The `knoot` command.

`hook` and `daemon` are dispatched before Typer is imported: it is slow to load, and it exits 2
on a usage error, which an agent would take for a refusal.
"""

import gc
import sys

# Importing makes many objects and no garbage. At Python's own 700, a relay or an MCP server spends
# a quarter of its start in the collector.
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    arguments = sys.argv[1:]
    if arguments == ["hook", "--wake"]:
        from knoot.shim import waker

        waker.main()
    elif arguments[:1] == ["hook"] and "--help" not in arguments:
        from knoot.shim import hook

        hook.main(arguments[1:])
    elif arguments == ["daemon"]:
        from knoot.machine.worker_process import WorkerProcess

        worker = WorkerProcess.start()
        from knoot.daemon.main import serve

        sys.exit(serve(worker))
    else:
        from knoot.cli import app

        try:
            app.run()
        finally:
            gc.freeze()  # or the interpreter would walk every object once more as it exits


if __name__ == "__main__":
    main()
