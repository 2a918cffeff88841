import pytest

from knoot.git.index import Index
from knoot.git.worktree import Worktree


@pytest.mark.parametrize("version", ["2", "4"])
def test_a_tracked_path_is_known_whole_or_by_its_end(world, version):
    repo = world.repository(world.machine())
    repo.write("src/untracked.js", "")
    repo.git("update-index", "--index-version", version)
    known = ["src/auth.js", "auth.js", "src", "docs/a.md"]
    unknown = ["src/untracked.js", "uth.js", "src/auth", "rc/auth.js", "lib/auth.js", "sr", ""]
    assert [*filter(Index(Worktree(str(repo.root))).knows, known + unknown)] == known
