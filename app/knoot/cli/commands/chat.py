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

ThreadOption = Annotated[
    str, typer.Option("--thread", metavar="ID", help="Post in this thread, such as t42.")
]
Subthread = Annotated[
    bool, typer.Option("--subthread", help="Start a subthread under that thread.")
]


def say(
    text: Words,
    thread: ThreadOption = "",
    subthread: Subthread = False,
    reply_to: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="Reply to the message that has this number in `knoot thread ID`.",
        ),
    ] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Post a message in the repository's chat.

    Example: knoot say "@bo is the login refactor merged?"

    It starts a new thread unless you name one. Anyone whom you name, as @bo or with a leading
    "Bo,", is asked to answer. If a person's message names nobody, one session that listens to the
    chat answers it.
    """
    request = api.Say(text_of(text), thread, "subthread" if subthread else "thread", reply_to)
    _report(Client().call(request), as_json)


def thread(
    thread_id: Annotated[
        str,
        typer.Argument(metavar="[ID]", help="The thread, such as t42. Default: list the threads."),
    ] = "",
    before: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Show the messages before the one with this number."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a chat thread, or list the threads.

    Example: knoot thread t42

    A thread ends with its whiteboard, which shows who is doing what.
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
        list[str] | None,
        typer.Argument(
            metavar="NAME QUESTION [NAME QUESTION]...",
            help="A session's handle or a person's email address, and then a question in quotes.",
        ),
    ] = None,
    timeout: Annotated[
        str,
        typer.Option(
            metavar="TIME",
            help="Wait this long, such as 90s or 5m, then print the replies so far. A bare number "
            "is seconds.",
        ),
    ] = str(api.ASK_SECONDS),
    thread: ThreadOption = "",
    subthread: Subthread = False,
    new_thread: Annotated[
        bool,
        typer.Option(
            "--new-thread", help="Start a new thread, even while you are answering in another."
        ),
    ] = False,
    no_wait: Annotated[
        bool,
        typer.Option("--no-wait", help="Return at once. The replies come later, in one message."),
    ] = False,
    no_reply: Annotated[
        bool, typer.Option("--no-reply", help="Send the text without asking for a reply.")
    ] = False,
    cancel: Annotated[
        str,
        typer.Option(
            metavar="ID", help="Cancel the earlier ask with this id, such as a42, and send nothing."
        ),
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Ask several teammates at once, and print all their replies together.

    Example: knoot ask api "Which routes need a key?" db "Is the email column unique?"

    Ctrl-C cancels the questions, and any that the teammates asked in order to answer them.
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
    ask: Annotated[
        str,
        typer.Option(
            metavar="ID",
            help="The id that came with the question. You need it only if several are waiting.",
        ),
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Answer a question or a chat message that is waiting for you.

    Example: knoot reply --ask a42.1 "All but /health"
    """
    _report(Client().call(api.Reply(text_of(text), ask)), as_json)


def introduce(
    description: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DESCRIPTION]", help="Your role, in one sentence."),
    ] = None,
    skill: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A skill of yours, for tasks that need it."),
    ] = None,
    listen: Annotated[
        bool | None,
        typer.Option(
            "--listen/--no-listen",
            help="Whether to answer chat messages that name nobody. Default: unchanged.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Tell teammates your role and your skills.

    Example: knoot introduce "Knows the billing code" --skill sql --listen

    What you leave out stays as it was. To introduce one of your sessions from a terminal, set
    KNOOT_SESSION to its handle.
    """
    words, skills = " ".join(description) if description else None, split(skill) if skill else None
    me = Client().call(api.Introduce(words, skills, listen))
    about = quote(me.description) if me.description else "(no description yet)"
    about += f"; skills: {', '.join(map(word, me.skills))}" * bool(me.skills)
    show(me, f"{word(me.handle)}: {about}{'; listens to chat' * me.listens}", as_json)


def wake(
    setting: Annotated[
        str, typer.Argument(metavar="[on|off]", help="Turn waking on or off. Default: unchanged.")
    ] = "",
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="EMAIL", help="Let this member's messages wake your sessions too."),
    ] = None,
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="EMAIL", help="Stop this member's messages from waking them."),
    ] = None,
    key: Annotated[
        str,
        typer.Option(
            metavar="FINGERPRINT",
            help="With --allow, also accept this machine or browser of theirs.",
        ),
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Show or set whose messages may wake this machine's idle sessions.

    Example: knoot wake --allow bo@example.com

    A session that is woken starts a turn with your rights. At first, only your own messages wake
    your sessions.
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
