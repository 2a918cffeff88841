"""The daemon's record of the working trees on its machine."""

import os
import sys

import pytest

from knoot.daemon.workspace.checkouts import Checkouts


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems take only UTF-8")
def test_a_tree_whose_path_is_not_utf8_costs_the_next_daemon_none(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOOT_HOME", str(tmp_path / "home"))
    roots = [str(tmp_path / os.fsdecode(name)) for name in (b"plain", b"caf\xe9")]
    checkouts = Checkouts("machine")
    for root in roots:
        os.makedirs(f"{root}/.git")
        checkouts.note_use(checkouts.at(root))
    assert [tree.root for tree in Checkouts("machine").known.values()] == roots
