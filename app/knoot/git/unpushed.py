"""The commits that only one clone has. It runs no git, since the clone may be anyone's."""

from pathlib import Path

from knoot.git.files import read_bytes


def unpushed(root: str) -> dict[str, int]:
    """By the reflogs: the refs whose newest commit was made there and not pushed, and when."""
    logs, found = Path(root, ".git/logs"), {}
    pushed = b"".join(read_bytes(str(log)) for log in logs.glob("refs/remotes/**/*"))
    for log in (*logs.glob("refs/heads/**/*"), logs / "refs/stash", logs / "HEAD"):
        moves = read_bytes(str(log)).splitlines()
        if log.name == "HEAD":  # only if it is detached, and for where it is now
            moves = [] if read_bytes(f"{root}/.git/HEAD").startswith(b"ref:") else moves[-1:]
        is_made = any(log.name == "stash" or b"\tcommit" in move for move in moves)
        if is_made and moves[-1].partition(b" ")[2].partition(b" ")[0] not in pushed:
            found[str(log.relative_to(logs)).split("/", 2)[-1]] = log.stat().st_ctime_ns
    return found
