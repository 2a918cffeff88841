"""A person as a session, for as long as their editor is open or they say that they are here."""

import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import watchfiles

from knoot.api import people as api
from knoot.api.client import Client
from knoot.cli.here import Here
from knoot.cli.output import say, warn
from knoot.core.state import Place
from knoot.core.text import clean, duration, word
from knoot.git.ignore import Ignores
from knoot.machine.home import Problem
from knoot.wording import mail
from knoot.wording.parties import named

MAX_RENEWAL_SECONDS = 5.0
MAIL_CHECK_MS = 500
MAX_SAVED_AT_ONCE = 1_000


class _Session:
    def __init__(self, doing: str) -> None:
        self._id, self._doing = f"person-{uuid.uuid4()}", clean(doing)

    def call(self, operation: type[api.AsPerson], paths: list[str]) -> api.Presence:
        """Prints any mail that came with the result."""
        with Client().reading(operation(self._id, self._doing, paths)) as presence:
            for letter in presence.mail:
                say(mail.text(letter))
            return presence


@contextmanager
def _session(doing: str) -> Iterator[_Session]:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    session = _Session(doing)
    try:
        yield session
    finally:
        with suppress(Problem):  # its leases then lapse
            session.call(api.Leave, [])


def edit(files: list[str], doing: str) -> int:
    """Returns the exit status."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    if folder := next(filter(os.path.isdir, files), None):
        raise Problem(f"{word(folder)} is a folder. Name files, or use `knoot present`.")
    interval = min(MAX_RENEWAL_SECONDS, Here.find().project.lease_seconds / 4)
    with _session(doing) as session:
        if len(session.call(api.Edit, files).files) < len(set(files)):
            warn("Files that git ignores, or that are outside the repository, are not held.")
        names = [f"./{name}" if name.startswith(("-", "+")) else name for name in files]
        # As git does it: the setting is a command line, and the names stay apart from it.
        process = subprocess.Popen(["sh", "-c", f'{editor} "$@"', editor, *names])
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the editor's
        trouble = ""
        while (status := _wait(process, interval)) is None:
            try:
                session.call(api.Edit, files)
            except Problem as problem:
                trouble = str(problem)  # the editor has the terminal
        if trouble:
            warn(f"You did not hold the file for the whole time. {trouble}")
    if status == 127:
        raise Problem(f"The editor {word(editor)} was not found. Set EDITOR to yours.")
    return int(status != 0)


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None


def stay_present(doing: str) -> None:
    here = Here.find()
    root, ignores = here.worktree.root, Ignores(here.worktree)

    def is_work(_: watchfiles.Change, path: str) -> bool:
        name = os.path.relpath(path, root)
        return ".git" not in name.split("/") and not ignores.is_ignored(name)

    batches = watchfiles.watch(
        root,
        watch_filter=is_work,
        debounce=300,
        rust_timeout=MAIL_CHECK_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    with suppress(KeyboardInterrupt), _session(doing) as session:
        next(batches)  # it is watching only once it has been asked for something
        session.call(api.Present, [])
        lease = duration(here.project.lease_seconds)
        say(f"You are present. You hold each file that you save for {lease}. Press Ctrl-C to stop.")
        said: dict[str, str] = {}
        for batch in batches:
            paths = sorted({path for _, path in batch if not os.path.isdir(path)})
            try:
                saved = session.call(api.Present, paths[:MAX_SAVED_AT_ONCE])
                news = {file.path: _sentence(file, saved.place) for file in saved.files}
            except Problem as problem:
                news = {"": clean(str(problem))}
            for path, sentence in news.items():
                if said.get(path) != sentence:
                    said[path] = sentence
                    say(sentence)


def _sentence(file: api.Save, here: Place) -> str:
    path = word(file.path)
    if file.holder:
        holder = named(file.holder, here)
        return f"{path} is held by {holder}. Your save may conflict with their work."
    if file.outcome == "unclear":
        return (
            f"{path} changed while an agent's command was running, so the change may not be yours "
            "and you do not hold it. Save it again, or use `knoot edit`."
        )
    return f"You hold {path}."
