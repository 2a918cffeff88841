"""More than one frame can hold. The daemon divides it or refuses it, and stays connected."""

import pytest

from knoot.core.commands import MAX_PATHS
from knoot.core.wire import MAX_FRAME_BYTES
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"
DEEP = "/".join(["d" * 200] * 18)


@pytest.mark.parametrize(("folder", "files"), [("gen", MAX_PATHS + 1), (DEEP, 1_200)], ids="ab")
def test_a_huge_patch_is_still_all_or_nothing(team, repo, far, folder, files):
    paths = [f"{folder}/{number}.js" for number in range(files)]
    lines = [f"*** Add File: {path}\n+x" for path in [*paths, "/".join([DEEP] * 2), AUTH]]
    codex = repo.session("codex", "codex")
    far.edit(AUTH)
    assert "held by cy" in codex.patch(*lines).refusal
    assert repo.held()["codex"] == []

    codex.patch(*lines[:-1])
    assert eventually(lambda: far.repo.held()["codex"] == repo.held()["codex"] != [], seconds=60)
    assert eventually(lambda: sorted(far.repo.held()["codex"]) == sorted(paths), seconds=60)
    assert "held by codex" in far.claim(paths[-1]).refusal


def test_a_command_that_no_frame_holds_is_refused_and_not_queued(repo, ash, far):
    far.edit(AUTH)
    text = "x" * MAX_FRAME_BYTES
    for command in (["msg", "cy"], ["say"]):
        assert "limit" in repo.knoot(*command, "-", stdin=text, status=1).stderr
    assert repo.report("who")["online"]
    assert "held by cy" in ash.claim(AUTH).refusal
