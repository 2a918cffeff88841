"""The real OpenCode. Only the model is scripted."""

import os
import threading

from tests.support.agent_driver import run_opencode, serving_opencode
from tests.support.mock_model import Call, Say
from tests.support.real_clients import AUTH, OTHER, assert_takes_part, set_up, variables
from tests.support.world import FILES, SCRIPTS, eventually


def edit(path, text, old=None):
    return Call(
        "edit", {"filePath": path, "oldString": old or FILES[path], "newString": f"{text}\n"}
    )


def bash(command):
    return Call("bash", {"command": command})


def test_it_takes_part(world):
    team, repo = set_up(world, "ana", agents=["opencode"])

    def run(script):
        return run_opencode(repo.root, script, variables(repo))

    assert_takes_part(team, repo, "opencode", run, edit=edit, bash=bash, release="knoot_release")


def test_one_that_stays_open_is_kept_going_by_mail_and_frees_its_files_as_turns_end(world):
    team, repo = set_up(world, "ana", agents=["opencode"])
    peer, held, is_over = repo.session("peer"), [], threading.Event()
    peer.start()
    task = Call("task", {"description": "child", "prompt": "Go on", "subagent_type": "general"})
    script = [edit(AUTH, "fails", old="not there"), task, edit(OTHER, "by the child"), Say()]
    script += [lambda _: peer.knoot("msg", "ana", "PEER-WORDS") and Say()]
    script += [lambda _: held.append(repo.held()) or Say()]
    script += [edit(AUTH, "x"), lambda _: is_over.wait(60) and Say()]

    def released():
        return [(x["path"], x["reason"]) for x in team.events("claim_released")]

    with serving_opencode(repo.root, script, variables(repo)) as (mock, post):
        session = f"/session/{post('/session', {})['id']}"
        prompt = {"parts": [{"type": "text", "text": "go"}]}
        post(f"{session}/prompt_async", prompt)
        eventually(lambda: len(released()) == 2, seconds=90)
        post(f"{session}/prompt_async", prompt)
        eventually(lambda: len(mock.requests) == len(script), seconds=60)
        post(f"{session}/abort", {})
        eventually(lambda: len(released()) == 3)
        is_over.set()
    assert released() == [(AUTH, "unwritten"), (OTHER, "finished"), (AUTH, "interrupted")]
    assert ["PEER-WORDS" in request for request in mock.requests[4:6]] == [False, True]
    assert held == [{"peer": [], "ana": [OTHER]}]


def test_it_goes_ahead_and_says_so_where_knoot_is_not_installed(world):
    _, repo = set_up(world, "ana", agents=["opencode"])
    repo.session("holder").claim(AUTH)
    path = [x for x in repo.machine.env["PATH"].split(os.pathsep) if x != str(SCRIPTS)]
    found = {"PATH": os.pathsep.join(path)}
    run = run_opencode(repo.root, [edit(AUTH, "x")], variables(repo) | found)
    assert (repo.root / AUTH).read_text() == "x\n"
    assert run.stderr.count("knoot is not installed here") == 1
