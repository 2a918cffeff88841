"""Posts, and threads as the relay's API gives them."""

from collections.abc import Sequence
from itertools import repeat

from knoot.api.chat import Posted
from knoot.cli.output import local_time
from knoot.core.teamwork.view_text import Json, called, caveat
from knoot.core.text import count, one_line, quote, word

QUEUED = "The relay is unreachable: the message goes out when it is back."


def notes(post: Posted) -> list[str]:
    return [QUEUED] if post.message is None else [*map(caveat, post.caveats)]


def namesakes(post: Posted) -> list[str]:
    """Of its notes, those that still matter once the replies have come."""
    return [caveat(x) for x in post.caveats if x.kind in ("to_session", "to_person")]


def posted(post: Posted, *first_notes: str) -> str:
    where = [] if post.message is None else [f"Posted in thread {post.thread}."]
    return " ".join([*where, *first_notes, *notes(post)])


def posted_json(post: Posted, *first_notes: str) -> Json:
    fields: Json = {"queued": True}
    if post.message is not None:
        fields = {"message": post.message, "queued": False, "ask": post.ask, "to": post.to}
    return {"thread": post.thread, **fields, "notes": [*first_notes, *notes(post)]}


def thread_list(threads: Sequence[Json]) -> list[str]:
    return [
        f"{x['thread']}  {local_time(x['last'])}  {_who(x, 'started_by')}  "
        f"{quote(x['title'])}  {count(x['count'], 'message')}"
        + f", under {x['parent']}"
        * bool(x["parent"])
        for x in threads
    ]


def thread_lines(view: Json) -> list[str]:
    lines = [f"Thread {view['thread']}" + f", under {view['parent']}" * bool(view["parent"])]
    if view["has_older"]:
        lines.append(f"For earlier messages, add --before {view['messages'][0]['seq']}.")
    for message in view["messages"]:
        head = f"{message['seq']:>5}  {local_time(message['ts'])}"
        if message["kind"] == "notice":
            lines.append(f"{head}  ({one_line(message['text'])})")
            continue
        to = ", ".join(map(called, message["to"], message.get("to_person", repeat(False))))
        verb = {"question": f" asks {to}", "reply": " replies"}.get(
            message["kind"], f" to {to}" * bool(to)
        )
        lines.append(f"{head}  {_who(message, 'from')}{verb}: {quote(message['text'])}")
        if message["seen_by"]:
            lines[-1] += f"  (seen by {', '.join(map(word, message['seen_by']))})"
    if view["whiteboard"]:
        lines.append("Whiteboard:")
        for x in view["whiteboard"]:
            doing = f" {quote(x['doing'])}" if x["doing"] else ""
            step = f" ({one_line(x['step'])})" if x["step"] else ""
            lines.append(f"  {_who(x, 'handle')}: {x['status']}{doing}{step}")
    for ask in view["asks"]:
        missing = ", ".join(_who(x, "to") for x in ask["replies"] if x["status"] != "answered")
        lines.append(f"Ask {ask['ask']} from {word(ask['from'])} is waiting for {missing}.")
    return [
        *lines,
        *["Subthreads:"] * bool(view["subthreads"]),
        *(f"  {x}" for x in thread_list(view["subthreads"])),
    ]


def _who(found: Json, field: str) -> str:
    """An earlier relay does not always say who is a person."""
    return called(found[field], found.get("person", False))
