"""knoot's own time: spans of the relay's log, less what the agent and the check say they took."""

from collections.abc import Iterator

from bench.tasks.team import Team

_ENDS_OF_A_HOLD = ("task_done", "task_in_review", "task_failed")


def alone(team: Team, task: str) -> float:
    """From ready to landed, for a task that had everything to itself."""
    ready, *_, landed = (
        x["at"] for x in team.events("task_ready", "task_landed") if x["task"] == task
    )
    return float(landed - ready - _not_knoots(team, ready, landed))


def summed(team: Team) -> tuple[float, float]:
    """Of every hold of a task, and of every turn at the queue. Those that overlap are added up."""
    holds, turns = (sum(y - x for x, y in spans) for spans in (_holds(team), _landings(team)))
    checks = sum(x.at - x.began for x in team.notes("passed", "failed") if not x.task)
    return holds - (_not_knoots(team) - checks), turns - checks


def _holds(team: Team) -> Iterator[tuple[float, float]]:
    began: dict[str, float] = {}
    for event in team.events("task_claimed", *_ENDS_OF_A_HOLD):
        if event["type"] == "task_claimed":
            began.setdefault(event["task"], event["at"])
        elif event["task"] in began:
            yield began.pop(event["task"]), event["at"]


def _landings(team: Team) -> Iterator[tuple[float, float]]:
    began = 0.0
    for event in team.events("landing_held"):
        if event.get("seconds"):
            began = began or event["at"]
        elif began:
            yield began, event["at"]
            began = 0


def _not_knoots(team: Team, since: float = 0, until: float = float("inf")) -> float:
    """An agent that waits for leave to edit, or for a command of knoot's, is on knoot's time."""

    def total(*whats: str) -> float:
        notes = (x for x in team.notes(*whats) if since <= x.began < until)
        return sum(x.at - x.began for x in notes if not x.turn or x.turn in ended)

    ended = {x.turn for x in team.notes("answered", "gave up")}
    return total("answered", "gave up", "passed", "failed") - total("waited")
