"""Who is here."""

from knoot.api.sessions import Overview, SessionView
from knoot.core.text import duration, quote, word

OFFLINE = "The relay is unreachable: what follows may be out of date for other machines."
NOBODY = "No sessions. One appears when an agent starts."


def lines(overview: Overview) -> list[str]:
    shown = [] if overview.online else [OFFLINE]
    shown += [line for session in overview.sessions for line in _session(session)]
    shown += [f"{word(x.handle)}  (a person)  {quote(x.description)}" for x in overview.people]
    return shown if overview.sessions else [*shown, NOBODY]


def _session(session: SessionView) -> list[str]:
    intent = quote(session.intent) if session.intent else "(no intent yet)"
    age = duration(session.age_seconds)
    age += f"  (a {session.client})" * (session.client in ("person", "bot"))
    below = [_about(session), f"plan: {quote(session.plan, 300)}" if session.plan else ""]
    for lease in session.held:
        elsewhere = f" on {word(lease.branch)}" * (lease.branch != session.branch)
        below.append(f"{word(lease.path)}{elsewhere}  {duration(lease.seconds_left)} left")
    below += [f"waiting for {word(path)}" for path in session.waiting_for]
    head = f"{word(session.handle)}  {word(session.branch)}  {intent}  {age}"
    return [head, *(f"    {line}" for line in below if line)]


def _about(session: SessionView) -> str:
    parts = [quote(session.description, 200)] * bool(session.description)
    parts += [f"skills: {', '.join(map(word, session.skills))}"] * bool(session.skills)
    parts += [f"task {task}" for task in session.tasks]
    parts += ["listens to chat"] * session.listens
    parts += ["idle" + ", can be woken" * session.wakeable] * session.idle
    return "; ".join(parts)
