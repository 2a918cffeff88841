"""The commits that only one clone has. It runs no git, since the clone may be anyone's."""

from pathlib import Path

from knoot.git.files import read_bytes


def unpushed(root: str) -> dict[str, int]:
    """By its reflogs: the branches that were committed to and not pushed since, and when."""
    logs = Path(root, ".git/logs/refs")
    pushed = b"".join(read_bytes(str(log)) for log in logs.glob("remotes/**/*"))
    found = {}
    for log in logs.glob("heads/**/*"):
        moves = read_bytes(str(log)).splitlines()
        if any(b"\tcommit" in x for x in moves) and _tip(moves[-1]) not in pushed:
            found[str(log.relative_to(logs / "heads"))] = log.stat().st_ctime_ns
    return found


def _tip(move: bytes) -> bytes:
    return move.partition(b" ")[2].partition(b" ")[0]
