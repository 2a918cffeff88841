import json
import re
import tomllib

import pytest

from knoot.agents import claude, codex
from knoot.agents.claude import CLAUDE
from knoot.agents.codex import CODEX
from knoot.cli.enrol import repo_id
from knoot.git.worktree import Worktree
from tests.support.world import SCRIPTS

THEIRS = {
    "permissions": {"allow": ["Bash(knoot wait *)", "Bash(ls)"]},
    "sandbox": {"enabled": True},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint é"}]}]
    },
}
HOOK_FILES = [".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"]


@pytest.fixture
def plain(world):
    repo = world.repository(world.machine("ash"))
    repo.write(".git/info/exclude", "# as git makes it\n")
    return repo


def snapshot(repo):
    files = [x for x in repo.root.rglob("*") if ".git" not in x.parts or x.name == "exclude"]
    return {str(x.relative_to(repo.root)): x.is_file() and x.read_bytes() for x in files}


def status(repo, **variables):
    """With no agent on PATH, whose trust would be looked for."""
    return repo.machine.run(
        SCRIPTS / "knoot", "status", cwd=repo.root, status=None, PATH=str(SCRIPTS), **variables
    ).stdout


def settings(repo):
    return tomllib.loads((repo.root / ".knoot.toml").read_text("utf-8-sig"))


def test_it_enrols_the_root_and_says_what_to_do_next(plain):
    output = plain.machine.knoot(
        "init", "--relay", "https://relay.example/", cwd=plain.root / "src"
    ).stdout
    assert settings(plain)["relay"] == "wss://relay.example/ws"
    assert all(x in output for x in ("Restart", "trust", "subdirectory", "knoot join"))
    assert plain.git("status", "--porcelain", "-uall").splitlines() == [
        "?? .claude/settings.json",
        "?? .codex/config.toml",
        "?? .codex/hooks.json",
        "?? .codex/rules/knoot.rules",
        "?? .knoot.toml",
        "?? .mcp.json",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        None,
        json.dumps(THEIRS, indent=2, ensure_ascii=False).encode() + b"\n",
        json.dumps(THEIRS, indent="\t", ensure_ascii=False)
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
    ],
    ids=["absent", "plain", "windows"],
)
def test_it_merges_changes_nothing_twice_and_is_undone(plain, saved):
    for name in HOOK_FILES if saved else ():
        plain.write(name, "")
        (plain.root / name).write_bytes(saved)
    before = snapshot(plain)
    plain.knoot("init")
    after = snapshot(plain)
    for name in HOOK_FILES:
        merged = json.loads(after[name])
        assert "knoot-hook" in merged["hooks"]["PreToolUse"][-1]["hooks"][0]["command"]
        if saved:
            assert merged["permissions"]["allow"][:2] == THEIRS["permissions"]["allow"]
            assert merged["hooks"]["PreToolUse"][:1] == THEIRS["hooks"]["PreToolUse"]
    assert "nothing changed" in plain.knoot("init").stdout
    assert snapshot(plain) == after
    plain.knoot("init", "--remove")
    assert snapshot(plain) == before


@pytest.mark.slow
def test_comments_and_layout_outlive_init_and_its_undoing(plain):
    gemini = '{\n  "context": {"fileName": ["A.md"]}, // ours\n  "ui": {} /* later */\n}\n'
    plain.write(".gemini/settings.json", gemini)
    plain.write(HOOK_FILES[0], '{"permissions":{"allow":["Bash(ls)"]},"cleanupPeriodDays":1e2}')
    plain.write(".codex/config.toml", 'model = "x"')
    before = snapshot(plain)
    agents = [f"--agent={name}" for name in ("claude", "codex", "gemini")]
    plain.knoot("init", "--relay", "relay.invalid", *agents)
    text = (plain.root / ".gemini/settings.json").read_text()
    assert text.startswith(gemini.replace("{} /*", "{}, /*").removesuffix("}\n") + '  "hooks": {\n')
    assert "[ok  ] hooks   Claude Code; Codex; Gemini CLI" in status(plain)
    plain.knoot("init", "--remove")
    assert snapshot(plain) == before


@pytest.mark.slow
def test_status_warns_of_a_mistyped_key(plain):
    plain.configure(repo="repo-x", relay="relay.invalid", **{"other-branch": "refuse"})
    assert re.search(r"\[warn] repo .* ignoring other-branch .*\n.* other_branch", status(plain))


OFF, ON = '{"disableAllHooks": true}', '{"disableAllHooks": false}'


@pytest.mark.parametrize(
    ("name", "text", "variable"),
    [
        (".claude/settings.json", OFF, None),
        ("other/settings.json", OFF, "CLAUDE_CONFIG_DIR"),
        (".codex/config.toml", "[features]\nhooks = false", None),
        ("other/config.toml", "features.codex_hooks = false", "CODEX_HOME"),
        (".gemini/settings.json", '{"hooksConfig": {"enabled": false}} // for now', None),
    ],
)
@pytest.mark.slow
def test_status_fails_naming_the_users_file_that_turns_hooks_off(plain, name, text, variable):
    plain.knoot(
        "init", "--relay", "relay.invalid", "--agent=claude", "--agent=codex", "--agent=gemini"
    )
    path = plain.machine.folder / name
    path.parent.mkdir()
    path.write_text(text)
    variables = {variable: str(path.parent)} if variable else {}
    assert re.search(rf"\[FAIL] hooks .* {re.escape(str(path))}", status(plain, **variables))


def test_the_setting_that_overrules_the_others_decides_whether_hooks_are_off(tmp_path, monkeypatch):
    monkeypatch.setattr(claude, "MANAGED", tmp_path / "managed")
    monkeypatch.setattr(codex, "MANAGED", tmp_path / "managed")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "own"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "own"))
    for client, name, text, is_off in [
        (CLAUDE, "own/settings.json", '{"allowManagedHooksOnly": true}', False),
        (CLAUDE, ".claude/settings.json", ON, False),
        (CLAUDE, "own/settings.json", OFF, True),
        (CLAUDE, ".claude/settings.local.json", ON, False),
        (CLAUDE, ".claude/settings.local.json", OFF, True),
        (CLAUDE, "managed/managed-settings.json", ON, False),
        (CLAUDE, "managed/managed-settings.d/10.json", '{"allowManagedHooksOnly": true}', True),
        (CODEX, "own/config.toml", "features.hooks = false", True),
        (CODEX, ".codex/config.toml", "features.hooks = true", False),
        (CODEX, "managed/requirements.toml", "allow_managed_hooks_only = true", True),
    ]:
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        off = client.switch_off(Worktree(str(tmp_path)))
        assert (off and off.path) == (path if is_off else None), name


def test_an_older_hook_of_ours_is_replaced_and_its_neighbours_kept(plain):
    commands = ["knoot hook", "echo knoot hook", "./knoot-hook-notify.sh", "knoot hook; make lint"]
    group = {"hooks": [{"type": "command", "command": command} for command in commands]}
    plain.write(HOOK_FILES[0], json.dumps({"hooks": {"Stop": [group]}}))
    plain.knoot("init", "--agent", "claude")
    kept, ours = json.loads((plain.root / HOOK_FILES[0]).read_text())["hooks"]["Stop"]
    assert [hook["command"] for hook in kept["hooks"]] == commands[1:]
    assert "--agent claude" in ours["hooks"][0]["command"]
    assert not (plain.root / ".codex").exists()


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        (HOOK_FILES[0], '{\n"a": 1,\n}', "line "),
        (HOOK_FILES[0], "// comment\n{}", "allows no comments: line 1"),
        (HOOK_FILES[0], '{"hooks": {}, "hooks": {}}', "twice"),
        (HOOK_FILES[2], "[]", "JSON object"),
        (HOOK_FILES[2], '{"hooks": {"Stop": "x"}}', '"Stop"'),
        (".knoot.toml", "repo = ", "not valid TOML"),
        (".knoot.toml", 'lease_seconds = "soon"', 'such as "10m"'),
        (".knoot.toml", '<<<<<<< HEAD\nrepo = "a"\n=======\nrepo = "b"\n>>>>>>> x\n', "conflict"),
    ],
)
def test_a_file_it_cannot_parse_is_left_alone(plain, name, text, why):
    plain.write(name, text)
    error = plain.knoot("init", status=1).stderr
    assert name in error
    assert why in error
    assert (plain.root / name).read_text() == text


def test_the_id_is_the_same_however_the_remote_is_spelled():
    urls = [
        "git@github.com:Acme/app.git",
        "github.com:acme/app",
        "ssh://git@github.com:22/acme/app.git",
        "https://ana:token@GitHub.com/acme/app/",
        "https://github.com/acme/app.git/",
    ]
    assert len({*map(repo_id, urls)}) == 1
    assert len({*map(repo_id, [urls[0], "git@github.com:acme/other", "", ""])}) == 4


def test_upstream_beats_origin_and_a_committed_id_beats_both(plain):
    plain.git("remote", "add", "origin", "git@example.com:fork/app.git")
    plain.git("remote", "add", "upstream", "git@example.com:acme/app.git")
    plain.knoot("init")
    assert settings(plain)["repo"] == repo_id("https://example.com/acme/app")
    plain.write(".knoot.toml", '# ours\nrepo = "repo-kept"  # really\nrelay = "host.example"\n')
    said = plain.knoot("init", "--relay", "other.example").stdout
    assert "stay on the relay host.example" in said
    text = (plain.root / ".knoot.toml").read_text()
    assert text == '# ours\nrepo = "repo-kept"  # really\nrelay = "wss://other.example/ws"\n'


def test_outside_a_repository_it_says_so(world):
    assert "git init" in world.machine().knoot("init", status=1).stderr


def test_init_brings_earlier_settings_up_to_date(plain):
    agents = "--agent=codex", "--agent=gemini"
    plain.knoot("init", *agents)
    current = snapshot(plain)
    gemini = json.loads(current[".gemini/settings.json"])
    del gemini["mcpServers"]["knoot"]["env"]
    earlier = '{ PATH="$PATH:$HOME/.local/bin" knoot-hook --agent gemini || true; } 2>/dev/null'
    for (group,) in gemini["hooks"].values():
        group["hooks"] = [{"type": "command", "command": earlier}]
    plain.write(".gemini/settings.json", json.dumps(gemini, indent=2) + "\n")
    plain.write(".codex/config.toml", current[".codex/config.toml"].decode().partition("\n")[2])
    report = plain.knoot("status", status=None).stdout
    assert "Gemini CLI has old hooks" in report and "`knoot init --agent gemini`" in report
    plain.knoot("init", *agents)
    after = snapshot(plain)
    assert json.loads(after.pop(name := ".gemini/settings.json")) == json.loads(current.pop(name))
    assert after == current


def test_the_mcp_server_is_registered_beside_others_and_taken_out_again(plain):
    plain.write(".mcp.json", json.dumps({"mcpServers": {"db": {"command": "db"}}}, indent=2) + "\n")
    plain.write(".codex/config.toml", '# Ours\nmodel = "x"\n\n[mcp_servers.db]\ncommand = "db"\n')
    before = snapshot(plain)
    plain.knoot("init", "--agent", "claude", "--agent", "codex", "--agent", "gemini")
    after = snapshot(plain)
    servers = [json.loads(after[x])["mcpServers"] for x in (".mcp.json", ".gemini/settings.json")]
    servers.append(tomllib.loads(after[".codex/config.toml"].decode())["mcp_servers"])
    assert [(list(x), x["knoot"]["args"]) for x in servers] == [
        (["db", "knoot"], ["mcp"]),
        (["knoot"], ["mcp"]),
        (["db", "knoot"], ["mcp"]),
    ]
    plain.knoot("init", "--remove")
    assert snapshot(plain) == before
    plain.write(".codex/config.toml", "not = toml =")
    assert "left untouched" in plain.knoot("init", status=1).stderr
