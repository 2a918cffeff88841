"""Team memory: publishing to it, searching it, and taking things out of it."""

from typing import Annotated

import typer

from knoot.api import memory as api
from knoot.api.client import Client
from knoot.cli.options import JsonFlag, Words, text_of
from knoot.cli.output import show, show_list, warn
from knoot.cli.views import memory as view
from knoot.core.text import clean, count, word

Name = Annotated[
    str,
    typer.Option(
        "--name", metavar="NAME", help="The entry's name. Using a name again replaces that entry."
    ),
]
Paths = Annotated[
    list[str] | None,
    typer.Option("--path", metavar="PATH", help="A file or folder that the entry is about."),
]


def remember(text: Words, name: Name, paths: Paths = None, as_json: JsonFlag = False) -> None:
    """Save a fact for whoever works on this repository next.

    Example: knoot remember --name money --path src/billing.js "Amounts are integer cents"

    With --path, an agent gets the fact when it opens that file, and the fact is marked as possibly
    stale once the file changes. Without --path, agents get it with a prompt.
    """
    _publish("fact", name, text, paths, as_json)


def cache(text: Words, name: Name, paths: Paths = None, as_json: JsonFlag = False) -> None:
    """Share what you worked out from some files, until one of them changes.

    Example: knoot cache --name routes --path src/api "42 routes; all but /health need a key"

    Name the files with --path, which is required here.
    """
    _publish("cache", name, text, paths, as_json)


def plan(text: Words, paths: Paths = None, as_json: JsonFlag = False) -> None:
    """Tell the other sessions what this session is about to do.

    Example: knoot plan --path src/auth "Splitting login() in two, then updating its callers"

    The plan lasts as long as the session, so only a session can run this.
    """
    _publish("plan", "", text, paths, as_json)


def recall(
    query: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[QUERY]", help="The words to search for. Default: list the newest entries."
        ),
    ] = None,
    paths: Paths = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, max=10**6, help="Print at most this many entries.")
    ] = 50,
    history: Annotated[
        bool, typer.Option("--history", help="Show each entry's earlier versions too.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Search the team's memory.

    Example: knoot recall retry timeout

    The best match comes first. It searches this machine's copy, so it works offline too.
    """
    found = Client().call(api.Recall(clean(" ".join(query or ())), paths or [], limit, history))
    nothing = "Nothing matches." if query or paths else "Nothing is remembered yet."
    document, lines = [*map(view.match_json, found.matches)], view.lines(found.matches)
    show_list(document, lines, as_json, f"{nothing} Add a fact with `knoot remember`.")
    if found.has_more:
        warn(f"More than {limit} matched. Narrow the query, or raise --limit.")
    if doubt := view.doubt(found):
        warn(doubt)


def forget(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The entry's name, as `knoot recall` shows it.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Erase an entry and its history, from the relay and from every machine.

    Example: knoot forget money
    """
    done = Client().call(api.Forget(clean(name)))
    _report(done, f"Forgot {word(done.name)} ({count(done.versions, 'version')}).", as_json)


def _publish(
    kind: api.Kind, name: str, text: list[str], paths: list[str] | None, as_json: bool
) -> None:
    done = Client().call(api.Publish(kind, clean(name), text_of(text), paths or []))
    name = word(done.name)
    what = {"fact": f"Remembered {name}", "cache": f"Cached {name}", "plan": "Shared your plan"}
    _report(done, what[kind] + ", in place of the last one" * done.supersedes + ".", as_json)


def _report(done: api.Published | api.Forgotten, sentence: str, as_json: bool) -> None:
    show(view.change_json(done), f"{sentence} {view.note(done)}".strip(), as_json)
