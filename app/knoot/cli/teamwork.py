"""Chat, asks and the board as the commands and the MCP server both use them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import quote as escape

from knoot.cli import daemon_client
from knoot.cli.daemon_client import Interrupted
from knoot.cli.output import local_time
from knoot.core.text import clean, count, one_line, quote, word
from knoot.machine.home import Problem

Json = dict[str, Any]

ASK_SECONDS = 300
# The daemon waits this long for a relay that is restarting.
VERDICT_SECONDS = 12
MAX_DAEMONS = 5


@dataclass
class Voice:
    """Whose commands these are: by default, whoever is running this process."""

    arguments: list[str] | None = None
    origin: Json = field(default_factory=dict)

    def ask(self, kind: str, **options: Any) -> Any:
        return daemon_client.ask(kind, arguments=self.arguments, origin=self.origin, **options)

    def reading(self, kind: str, **options: Any) -> AbstractContextManager[Any]:
        """Mail in the answer counts as read only if the block ends without an error."""
        return daemon_client.asking(kind, self.arguments, self.origin, **options)

    def act(self, action: str, **fields: Any) -> Json:
        command = {"type": action} | {k: _cleaned(v) for k, v in fields.items() if v is not None}
        done: Json = self.ask("act", command=command, timeout=VERDICT_SECONDS)
        if session := done.pop("session", None):  # what follows is that session's too
            self.origin = self.origin | {"client_sessions": [session]}
        return done

    @contextmanager
    def collecting(self, ask: str) -> Iterator[Json]:
        """Waits for an ask to end, through restarts of the daemon."""
        for _ in range(MAX_DAEMONS):
            with suppress(Interrupted), self.reading("collect", ask=ask, timeout=None) as found:
                yield found
                return
        raise Problem(f"The daemon keeps stopping. The replies to {ask} will come as mail.")


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_cleaned, value)]
    return clean(value) if isinstance(value, str) else value


def read_thread(thread: str, **query: object) -> Json:
    from knoot.cli.here import Here

    name = thread.strip() if thread.strip().isalnum() else "-"
    found: Json = Here.find().call(f"/api/threads/{escape(name)}", **query)
    return found


def posted(done: Json) -> str:
    where = "" if done["queued"] else f"Posted in thread {done['thread']}."
    return " ".join([where, *done["notes"]]).strip()


def thread_list(threads: Sequence[Json]) -> list[str]:
    return [
        f"{x['thread']}  {_time(x['last'])}  {word(x['started_by'])}  {quote(x['title'])}  "
        f"{count(x['count'], 'message')}" + f", under {x['parent']}" * bool(x["parent"])
        for x in threads
    ]


def thread_lines(view: Json) -> list[str]:
    lines = [f"Thread {view['thread']}" + f", under {view['parent']}" * bool(view["parent"])]
    if view["has_older"]:
        lines.append(f"For earlier messages, add --before {view['messages'][0]['seq']}.")
    for message in view["messages"]:
        head = f"{message['seq']:>5}  {_time(message['ts'])}"
        if message["kind"] == "notice":
            lines.append(f"{head}  ({one_line(message['text'])})")
            continue
        to = ", ".join(map(word, message["to"]))
        verb = {"question": f" asks {to}", "reply": " replies"}.get(
            message["kind"], f" to {to}" * bool(to)
        )
        lines.append(f"{head}  {word(message['from'])}{verb}: {quote(message['text'])}")
        if message["seen_by"]:
            lines[-1] += f"  (seen by {', '.join(map(word, message['seen_by']))})"
    if view["whiteboard"]:
        lines.append("Whiteboard:")
        for x in view["whiteboard"]:
            doing = f" {quote(x['doing'])}" if x["doing"] else ""
            step = f" ({one_line(x['step'])})" if x["step"] else ""
            lines.append(f"  {word(x['handle'])}: {x['status']}{doing}{step}")
    for ask in view["asks"]:
        missing = ", ".join(map(word, ask["missing"]))
        lines.append(f"Ask {ask['ask']} of {word(ask['from'])} waits for {missing}.")
    return [
        *lines,
        *["Subthreads:"] * bool(view["subthreads"]),
        *(f"  {x}" for x in thread_list(view["subthreads"])),
    ]


def task_lines(tasks: Sequence[Json]) -> list[str]:
    width, lines = max((len(task["id"]) for task in tasks), default=0), []
    for task in tasks:
        notes = [one_line(task["detail"])]
        if task["skills"]:
            notes.append(f"needs {', '.join(map(word, task['skills']))}")
        if task["assignee"] and task["status"] == "waiting":
            notes.append(f"assigned to {word(task['assignee'])}")
        if task["note"] and not task["holder"]:
            notes.append(quote(task["note"], 200))
        head = f"{task['id']:{width}}  {task['status']:9}"
        lines.append(f"{head}  {quote(task['title'])}  ({'; '.join(notes)})")
    return lines


def task_outcome(done: Json) -> str:
    if "background" not in done:
        standing = f" Now {done['status']}: {one_line(done['detail'])}."
        return f"{clean(done['summary'])}." + standing * (
            done["status"] not in ("done", "cancelled")
        )
    name = done["id"]
    ending = f"When you finish: knoot task done {name}, or knoot task fail {name} --note WHY."
    lines = [f"Claimed task {name}: {quote(done['title'])}", done["background"], ending]
    return "\n".join(filter(None, lines))


def _time(moment: str) -> str:
    return local_time(datetime.fromisoformat(moment))
