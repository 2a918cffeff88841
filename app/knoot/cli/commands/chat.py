"""The repository's chat, and asking teammates."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from knoot.api import chat as api
from knoot.api.client import Client
from knoot.cli import teamwork
from knoot.cli.options import JsonFlag, Words, seconds, split, text_of
from knoot.cli.output import show, show_list, warn
from knoot.cli.views import chat as view
from knoot.core.teamwork.view_text import ask_json
from knoot.core.text import clean, mail_address, quote, word
from knoot.machine.home import Problem
from knoot.wording.teamwork import replies

ThreadOption = Annotated[str, typer.Option("--thread", metavar="ID", help="Post in this thread.")]
Subthread = Annotated[bool, typer.Option("--subthread", help="Open a subthread under it.")]


def say(
    text: Words,
    thread: ThreadOption = "",
    subthread: Subthread = False,
    reply_to: Annotated[int, typer.Option(metavar="N", min=0, help="A message's number.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Post in the repository's chat: in a new thread, unless one is named.

    Those named, as @bo or with a leading "Bo,", answer. A person's message that names nobody gets
    one answer, from a session that listens.

    Example: knoot say "@bo is the login refactor merged?"
    """
    request = api.Say(text_of(text), thread, "subthread" if subthread else "thread", reply_to)
    _report(Client().call(request), as_json)


def thread(
    thread_id: Annotated[str, typer.Argument(metavar="[ID]")] = "",
    before: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Earlier messages.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a thread, with its whiteboard. With no id, list the threads.

    Example: knoot thread t42
    """
    from knoot.cli.here import Here

    found: Any
    if thread_id:
        found = teamwork.read_thread(thread_id, **({"before": before} if before else {}))
        lines = view.thread_lines(found)
    else:
        lines = view.thread_list(found := Here.find().rows("/api/threads"))
    show_list(found, lines, as_json, otherwise="No threads yet. Start one with `knoot say`.")


def ask(
    pairs: Annotated[
        list[str] | None, typer.Argument(metavar="NAME QUESTION [NAME QUESTION]...")
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="Such as 90 or 5m. Then return what has come.")
    ] = str(api.ASK_SECONDS),
    thread: ThreadOption = "",
    subthread: Subthread = False,
    new_thread: Annotated[bool, typer.Option("--new-thread", help="Open a thread for it.")] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Get the replies as mail.")] = False,
    no_reply: Annotated[bool, typer.Option("--no-reply", help="Only send; expect none.")] = False,
    cancel: Annotated[str, typer.Option(metavar="ID", help="Cancel that ask instead.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Ask several teammates at once, and print all their replies together.

    NAME is a handle, or a person's address. Ctrl-C cancels the ask, and those nested in it.

    Example: knoot ask api "Which routes need a key?" db "Is the email column unique?"
    """
    client = Client()
    if cancel:
        done = client.call(api.CancelAsk(cancel))
        return show(ask_json(done), f"Cancelled {done.ask}.", as_json)
    if not pairs or len(pairs) % 2:
        raise typer.BadParameter("Give a name and then its question, in quotes, for each teammate.")
    request = api.Ask(
        questions=[*map(api.Question, pairs[::2], pairs[1::2])],
        thread=thread,
        where="subthread" if subthread else "new" if new_thread else "thread",
        seconds=seconds(timeout, least=0.1, most=86_400, option="--timeout"),
        expects_reply=not no_reply,
    )
    sent = None
    try:
        with _putting_off_ctrl_c():  # until we know which ask there is to cancel
            sent = teamwork.ask(client, request)
        if not sent.ask:
            return _report(sent, as_json)
        if no_wait:
            return _report(sent, as_json, f"The replies to {sent.ask} will come in one message.")
        for note in view.notes(sent):
            warn(note)
        with teamwork.collecting(client, sent.ask) as found:
            show(ask_json(found), replies(found), as_json)
        raise typer.Exit(1 if found.outcome == "cancelled" else 0)
    except KeyboardInterrupt:
        if not (sent and sent.ask):
            raise
        with suppress(Problem):
            client.call(api.CancelAsk(sent.ask))
        raise Problem(f"Cancelled {sent.ask}.") from None


def reply(
    text: Words,
    ask: Annotated[str, typer.Option(metavar="ID", help="Needed if you owe several.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Answer a question, or a message that is yours to answer.

    Example: knoot reply --ask a42.1 "All but /health"
    """
    _report(Client().call(api.Reply(text_of(text), ask)), as_json)


def introduce(
    description: Annotated[list[str] | None, typer.Argument(metavar="[DESCRIPTION]")] = None,
    skill: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For tasks that need it. Repeatable.")
    ] = None,
    listen: Annotated[
        bool | None, typer.Option("--listen/--no-listen", help="Answer messages that name nobody.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Tell teammates what you are for. What is not given stays as it was.

    To introduce one of your sessions from a terminal, set KNOOT_SESSION to its handle.

    Example: knoot introduce "Knows the billing code" --skill sql --listen
    """
    words, skills = " ".join(description) if description else None, split(skill) if skill else None
    me = Client().call(api.Introduce(words, skills, listen))
    about = quote(me.description) if me.description else "(no description yet)"
    about += f"; skills: {', '.join(map(word, me.skills))}" * bool(me.skills)
    show(me, f"{word(me.handle)}: {about}{'; listens to chat' * me.listens}", as_json)


def wake(
    setting: Annotated[str, typer.Argument(metavar="[on|off]")] = "",
    allow: Annotated[
        list[str] | None, typer.Option(metavar="EMAIL", help="Let this member wake them too.")
    ] = None,
    deny: Annotated[list[str] | None, typer.Option(metavar="EMAIL", help="Undo that.")] = None,
    key: Annotated[
        str, typer.Option(metavar="FINGERPRINT", help="With --allow, one more key of theirs.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show or set whether this machine's idle sessions are woken, and by whose messages.

    Example: knoot wake --allow bo@example.com
    """
    from knoot.cli import vouching
    from knoot.machine import waking

    if setting not in ("", "on", "off"):
        raise typer.BadParameter(f"{setting!r} is neither on nor off.")
    added, removed = ({mail_address(clean(x)) for x in given or ()} for given in (allow, deny))
    if strangers := [address for address in added if "@" not in address]:
        raise typer.BadParameter(f"{strangers[0]!r} is not an address.", param_hint="--allow")
    if key and len(added) != 1:
        raise typer.BadParameter("Say whose it is, with one --allow EMAIL.", param_hint="--key")
    settings = waking.load()
    if setting or added or removed:
        settings.is_on = setting == "on" if setting else settings.is_on
        for address in sorted(added - removed):
            vouching.pin(address, key)
        settings.allowed = sorted(
            x for x in {*settings.allowed, *added} if mail_address(x) not in removed
        )
        settings.save()
    if added and not as_json:
        warn("Whoever is allowed can start a turn of your agents, with your rights.")
    who = ", ".join(["you", *map(word, settings.allowed)])
    text = f"Waking is on, for messages from {who}." if settings.is_on else "Waking is off."
    show({"on": settings.is_on, "allowed": settings.allowed}, text, as_json)


@contextmanager
def _putting_off_ctrl_c() -> Iterator[None]:
    """The first takes effect when the block ends. A second does at once."""
    usual, was_pressed = signal.getsignal(signal.SIGINT), False

    def note(*_: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if was_pressed:
        signal.raise_signal(signal.SIGINT)


def _report(post: api.Posted, as_json: bool, *notes: str) -> None:
    show(view.posted_json(post, *notes), view.posted(post, *notes), as_json)
