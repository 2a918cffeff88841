"""What a bot may read and search, and what the rules about it mean."""

import json
import subprocess

import pytest

from knoot.agents import calls as payloads
from knoot.bots import config, workspace
from knoot.bots.calls import use_of, use_of_hooked
from knoot.bots.config import Bot
from knoot.bots.rights import judge
from knoot.bots.rules import Rule
from knoot.cli.bots import setup

TRACKED = ["README.md", "src/auth.js", "src/secrets.py", "app/[id]/page.js", "my docs/a.md"]
TRACKED += [".env.example", "vendor/kept.js", "tls/site.pem", "tls/notes.md", "hr/café.txt"]
UNTRACKED = [".env", "api/.env.local", "api/main.py", "local.db", "node_modules/x/i.js"]
UNTRACKED += ["lib/a.js", "lib/debug.log", "lib/hr/pay.txt"]
ELSEWHERE = [".ssh/id_ed25519", ".ssh/config", "notes/a.md", "notes/.env", "repo-2/a.js"]
ELSEWHERE += [".knoot/keys.json"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("home").resolve()
    root = home / "repo"
    for path in [*(root / x for x in TRACKED + UNTRACKED), *(home / x for x in ELSEWHERE)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text\n")
    (root / ".gitignore").write_text(".env\n*.db\n*.log\nnode_modules/\nvendor/\n")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    subprocess.run(["git", "--literal-pathspecs", "add", "-f", *TRACKED], cwd=root, check=True)
    (root / "links").mkdir()
    for name, target in {"plain": "../.env", "out": "../../notes", "code": "../src"}.items():
        (root / "links" / name).symlink_to(target)
    (home / "shortcut").symlink_to(root)
    return home, root


@pytest.fixture
def root(folders, monkeypatch):
    monkeypatch.setenv("HOME", str(folders[0]))
    monkeypatch.setenv("KNOOT_HOME", str(folders[0] / ".knoot"))
    return folders[1]


def verdict(root, tool, given, guests=(), cwd=None, **rules):
    """By the hook. Rules are added to a new bot's."""
    bot = Bot(name="bo", workspace=str(root), guests=rules.pop("grants", {}))
    for name, added in rules.items():
        getattr(bot, name).append(added.replace("ROOT", str(root)))
    fields = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": tool}
    call = payloads.parse(
        json.dumps(fields | {"tool_input": given}).encode(), [], str(cwd or root), {}
    )
    return judge(bot, guests, use_of_hooked(call.tools[0], call.cwd))


def reading(root, path, **rules):
    return verdict(root, "Read", {"file_path": path}, **rules)


def running(root, command, **rules):
    return verdict(root, "Bash", {"command": command}, **rules)


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


OPEN = ["README.md", "src/secrets.py", ".env.example", "vendor/kept.js", "lib/a.js", "new.txt"]
OPEN += ["links/code/auth.js", "../repo/README.md", "~/shortcut/README.md"]
KEPT = [".env", "api/.env.local", "tls/site.pem", "tls/SITE.PEM", "local.db", ".git/config"]
KEPT += ["node_modules/x/i.js", "links/plain", "links/out/a.md", "links/out/../repo-2/a.js"]
KEPT += ["../repo-2/a.js", "src/../../notes/a.md", "~/.ssh/config", "/etc/hosts", "src/../.env"]


@pytest.mark.parametrize("path", OPEN + KEPT)
def test_a_default_bot_reads_its_workspace_less_secrets_by_any_tool(root, path):
    bot = Bot(name="bo", workspace=str(root))
    tools = {"Read": "file_path", "NotebookRead": "notebook_path", "view_image": "path"}
    found = [verdict(root, tool, {name: path}) for tool, name in (tools | {"Grep": "path"}).items()]
    found += [running(root, f"{x} {path}") for x in ("cat", "sed -n 1,5p", "grep -n x", "rg x")]
    found += [
        judge(bot, [], use_of({"kind": kind, **where}, str(root)))
        for kind in ("read", "search")
        for where in ({"locations": [{"path": path}]}, {"rawInput": {"file_path": path}})
    ]
    found.append(reading(root, path, guests=["g"]))
    assert set(found) == {"allow" if path in OPEN else "ask"}


@pytest.mark.parametrize(
    "command",
    lines(r"""
        rg -n "login\(" src lib 2>/dev/null | head -20
        rg login api
        rg login -g '*.js'
        rg login -g '*.{js,py}' .
        rg login -g '!*.pem'
        rg login --glob '!tls/**'
        rg --files | rg auth
        grep -rn login src
        grep -rn login . --include=*.py
        grep -r login lib --exclude='*.log'
        grep -r .env src
        cd src && cat auth.js
        nl -ba src/auth.js | sed -n '1,20p'
        cat src/*.js; echo ---; wc -l README.md
        cat "my docs/a.md"
        find . -name '*.js' -type f
        ls -la
        bash -lc 'pwd && ls src'
    """),
)
def test_ordinary_searching_asks_nobody(root, command):
    assert running(root, command) == running(root, command, guests=["g"]) == "allow"


@pytest.mark.parametrize(
    "command",
    lines(r"""
        rg text
        rg text api --hidden
        rg text api -uu
        rg text api -t sh
        rg text lib --no-ignore
        rg text -g '*.db'
        rg text api -g '.env*'
        rg text lib -g '!*.log' -g '*'
        rg text -g '!/*.pem'
        rg -L text links
        rg -f .env src
        rg text ..
        rg --files ~
        grep -r text api
        grep -r text lib
        grep -r text lib --exclude='*.js' --include='*.txt'
        grep -r text tls --exclude=tls
        grep -R text links
        grep -e text .env
        grep -f.env README.md
        grep -d recurse text api
        echo | grep -r text
        cat README.md .env
        cat .en*
        cat .e'n'v
        cat < .env
        cat README.md | cat .env
        cat "$HOME/.ssh/config"
        cd .git && cat config
        cd links/out && cat a.md
        head README.md -n .env
        wc --files0-from=.env
        sort -o x README.md
        ls ~/.ssh
        ls node_modules
        find / -name id_rsa
        find . -name .env -exec cat {} +
        git show HEAD:tls/site.pem
        git grep text
        bash -c "cat '$(cat .env)'"
    """),
)
def test_a_command_that_would_reach_a_kept_file_asks(root, command):
    assert running(root, command) == "ask"


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("Grep", {"path": "lib"}, "allow"),
        ("Grep", {"glob": "*.js,*.md"}, "allow"),
        ("Grep", {"glob": "!*.pem !.env*"}, "allow"),
        ("Grep", {}, "ask"),
        ("Grep", {"path": "api"}, "ask"),
        ("Grep", {"path": "lib", "glob": "*.log"}, "ask"),
        ("Grep", {"file_path": "~"}, "ask"),
        ("grep_search", {"dir_path": "lib", "no_ignore": True}, "ask"),
        ("read_many_files", {"include": ["src/*.js"]}, "allow"),
        ("read_many_files", {"include": ["tls/*"]}, "ask"),
        ("Glob", {"pattern": "**/*.js"}, "allow"),
        ("Glob", {"pattern": "*", "path": "/etc"}, "ask"),
        ("Glob", {"pattern": "~/.ssh/*"}, "ask"),
        ("Glob", {"pattern": "*/../../*"}, "ask"),
        ("Read", {}, "ask"),
    ],
)
def test_a_search_tool_is_judged_by_the_files_that_it_would_open(root, tool, given, expected):
    assert verdict(root, tool, given) == expected


@pytest.mark.parametrize(
    ("tool", "title", "shown", "expected"),
    [
        ("grep_search", "'x' within lib", "", "allow"),
        ("grep_search", "'x' in *.js", "", "allow"),
        ("grep_search", "'x'", "", "ask"),
        ("grep_search", "'x' within lib'", "", "ask"),
        ("grep_search", "'x' in {.env,' in *.js}", "", "ask"),
        ("grep_search", "'x' within lib/.../pay.txt", "", "allow"),
        ("grep_search", "'x' within node_modules/.../i.js", "", "ask"),
        ("glob", "'*'", "", "allow"),
        ("list_directory", ".git", "", "ask"),
        ("run_shell_command", "cat a.js", "[in lib] (Look)", "allow"),
        ("run_shell_command", "cat debug.log", "[in lib]", "ask"),
        ("run_shell_command", "cat config", "[in lib] (/../.git]", "ask"),
    ],
)
def test_geminis_calls_are_read_from_their_titles(root, tool, title, shown, expected):
    content = [{"type": "content", "content": {"type": "text", "text": shown}}]
    call = {"toolCallId": f"{tool}__1", "title": title, "content": content}
    use = use_of(call | {"kind": "execute" if shown else "search"}, str(root))
    assert judge(Bot(name="bo", workspace=str(root)), [], use) == expected


def test_an_ignore_file_cannot_bring_a_secret_into_a_search(tmp_path):
    (tmp_path / ".env").touch()
    assert running(tmp_path, "rg x") == "allow"
    (tmp_path / ".ignore").write_text("!.env\n")
    assert running(tmp_path, "rg x") == "ask"
    assert verdict(tmp_path, "Write", {"file_path": ".gitignore"}, allow="edit") == "ask"


def test_a_search_that_is_too_big_to_check_asks(root, monkeypatch):
    monkeypatch.setattr(workspace, "WALK_SECONDS", -1)
    assert running(root, "rg x src") == "ask"
    assert running(root, "rg x ~", deny="read:~/.ssh/*") == "deny"


def test_a_workspace_is_its_folder_and_never_takes_in_knoots_keys(root):
    assert [reading(root / "src", x) for x in ("auth.js", "../README.md")] == ["allow", "ask"]
    assert [reading(root.parent, x) for x in ("notes/a.md", ".knoot/keys.json")] == ["allow", "ask"]
    assert running(root, "cat a.md", cwd=root.parent / "notes") == "ask"


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        *((x, "~/.ssh/config") for x in ("read:~/.ssh/*", "read:~/.ssh", "read:$HOME/.ssh/")),
        *((f"read:{x}", "hr/café.txt") for x in ("./hr/*", "hr/", "hr", "hr/**", "ROOT/hr/*")),
        *((f"read:{x}", "hr/café.txt") for x in ("**/hr/**", "src/../hr", "~/shortcut/hr/*")),
        *((x, "hr/café.txt") for x in (" Read : hr/ ", "READ:'hr/*'", "*:hr/", "read:hr//*.txt")),
        ("read:hr/cafe\u0301.txt", "hr/café.txt"),
        ("read:my docs/", "my docs/a.md"),
        ("read:my\\ docs/*", "my docs/a.md"),
        ("read:app/[id]/*", "app/[id]/page.js"),
        ("read:src/**/*.{js,ts}", "links/code/auth.js"),
        ("read:../notes", "links/out/a.md"),
        ("read:.env*", "links/plain"),
    ],
)
def test_a_rule_means_what_was_typed(root, rule, path):
    assert Rule(rule.replace("ROOT", str(root)), str(root)).flaw == ""
    assert [reading(root, x, deny=rule) for x in (path, "README.md")] == ["deny", "allow"]
    assert reading(root, path, ask=rule) == "ask"
    assert verdict(root, "Grep", {"path": path}, deny=rule) == "deny"

    bot = Bot(name="bo", workspace=str(root), allow=[rule.replace("ROOT", str(root))])
    uses = [use_of({"kind": "read", "rawInput": {"path": x}}, str(root)) for x in (path, "a.md")]
    assert [judge(bot, [], use) for use in uses] == ["allow", "ask"]


def test_a_rule_that_restricts_is_read_broadly(root):
    assert reading(root, "lib/hr/pay.txt", deny="read:HR/") == "deny"
    assert reading(root, "lib/hr/pay.txt", deny="read:./hr/") == "allow"
    assert reading(root, "hr/café.txt", deny="read:/hr") == "deny"
    assert reading(root, "~/notes/.env", deny="read:.env") == "deny"
    assert reading(root, "README.md", deny=f"read:{root.parent.name}/") == "allow"
    commands = ["rg x lib", "ls hr", "base64 hr/*", "git show HEAD:hr/old.txt"]
    commands += ["rg x lib -g '!hr'", "ls", "make"]
    found = [running(root, x, deny="read:hr/*", allow="execute") for x in commands]
    assert found == ["deny"] * 4 + ["allow"] * 3
    found = [running(root, f"rm {x}", deny="delete:hr/", allow="execute") for x in ("-r hr", "a")]
    assert found == ["deny", "allow"]


@pytest.mark.parametrize(
    ("rule", "given", "kept"),
    [
        ("read:*", "README.md", "local.db"),
        ("read:~/notes/", "~/notes/a.md", "~/notes/.env"),
        ("read:*.md", "README.md", "~/notes/a.md"),
        ("read:node_modules", "node_modules/x/i.js", "local.db"),
        ("read:tls/*", "tls/notes.md", "tls/site.pem"),
        ("read:tls/*.pem", "tls/site.pem", ".env"),
        ("read:links/*", "links/code/auth.js", "links/out/a.md"),
    ],
)
def test_a_rule_that_allows_gives_only_what_it_spells_out(root, rule, given, kept):
    assert [reading(root, x, allow=rule) for x in (given, kept)] == ["allow", "ask"]
    granted = {"guests": ["g"], "grants": {"g": [rule]}}
    assert [reading(root, x, **granted) for x in (given, kept)] == ["allow", "ask"]


def test_leave_to_edit_or_to_run_is_no_leave_to_read_a_secret(root):
    found = [verdict(root, "Edit", {"file_path": x}, allow="edit") for x in ("lib/a.js", ".env")]
    assert found == ["allow", "ask"]
    commands = [f"git show HEAD:{x}" for x in ("README.md", "tls/site.pem")]
    assert [running(root, x, allow="execute:git *") for x in commands] == ["allow", "ask"]
    assert running(root, "cat .env", allow="execute") == "ask"
    assert running(root, "cat .env", allow="execute:cat .env") == "allow"


@pytest.mark.parametrize(
    ("rule", "tool", "name", "meant", "other"),
    [
        ("Write: ./lib/", "Write", "file_path", "lib/new.js", "src/new.js"),
        ("edit:~/notes/*", "Edit", "file_path", "../notes/a.md", "notes/a.md"),
        ("Bash: make  test *", "Bash", "command", "make test", "make tests"),
        ("fetch:Example.com", "WebFetch", "url", "https://example.com/a", "https://example.com.x"),
        ("fetch:https://a.io/b/", "WebFetch", "url", "https://a.io/b/c", "https://a.io/b/../c"),
        ("fetch:*.a.io/*", "WebFetch", "url", "https://www.a.io", "https://a.io.x.io/"),
    ],
)
def test_rules_of_the_other_kinds_mean_what_was_typed_too(root, rule, tool, name, meant, other):
    assert [verdict(root, tool, {name: x}, allow=rule) for x in (meant, other)] == ["allow", "ask"]
    assert [verdict(root, tool, {name: x}, deny=rule) for x in (meant, other)] == ["deny", "ask"]


def test_a_denied_command_is_denied_with_any_arguments(root):
    commands = ["git push origin", "sudo /usr/bin/git push", "A=1 git  push", "git pushed"]
    found = [running(root, x, deny="execute:git push", allow="execute") for x in commands]
    assert found == ["deny"] * 3 + ["allow"]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("reed:x", "with one of"),
        ("read:", "after the colon"),
        ("read:.env,*.pem", "a rule of its own"),
        ("read:.env *.pem", "a rule of its own"),
        ("read:a, edit:b", "by itself"),
        ("read:secrets\\*", "with / between"),
        ("read:^.*\\.pem$", "with / between"),
        ("read:!src", "negated"),
        ("read:$SECRETS/*", "not expanded"),
        ("read:~nobody-here/x", "no such user"),
        ("read:https://example.com", "fetch"),
        ("edit:*/../x", "without the `..`"),
        ("fetch:/etc/hosts", "a host or a URL"),
        ("other:WebFetch", "of the kind fetch"),
        ("other:mcp__knoot__who", "--tools"),
    ],
)
def test_a_rule_that_can_match_nothing_says_what_to_write(root, rule, advice):
    assert advice in Rule(rule, str(root)).flaw


def test_stored_rules_mean_what_was_typed_and_a_useless_one_is_pointed_out(root):
    stored = {"name": "bo", "workspace": str(root), "deny": ["read:./hr/*", "read:a,b", "fetch:"]}
    (root.parent / ".knoot/bots.json").write_text(json.dumps({"version": 1, "bots": [stored]}))
    bot = config.load()["bo"]
    calls = [{"kind": "read", "rawInput": {"path": "hr/café.txt"}}, {"kind": "fetch"}]
    assert [judge(bot, [], use_of(call, str(root))) for call in calls] == ["deny", "deny"]
    assert "'read:a,b' needs fixing" in setup.idle_rules(bot)[0]


def test_echo_lists_no_folder_unasked(root):
    assert running(root, "echo ~/.ssh/*; ls") == "ask"
    assert running(root, "echo '* * *'; ls") == "allow"


@pytest.mark.parametrize(
    "pattern", [".js", "`src`", "\u201csrc\u201d", "{lib, src}", "*.{ts, js}", "@src/auth.js"]
)
def test_a_path_is_denied_as_it_is_pasted(root, pattern):
    assert reading(root, "src/auth.js", deny=f"read:{pattern}") == "deny"
    assert reading(root, "README.md", deny=f"read:{pattern}") == "allow"


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("git push:*", "git push origin"),
        ("git push", "git -C . --no-pager push"),
        ("/bin/rm", "rm x"),
        ("./deploy.sh", "bash deploy.sh"),
        ("rm", "ls | xargs -0 rm"),
        ("rm", "sudo -u app rm x"),
        ("curl", "timeout 5 curl x"),
        ("curl", "if true; then curl x; fi"),
        ("curl", "for x in a b; do curl $x; done"),
    ],
)
def test_a_command_is_denied_in_its_everyday_forms(root, pattern, command):
    rules = {"deny": f"execute:{pattern}", "allow": "execute"}
    assert running(root, command, **rules) == "deny"
    assert running(root, "git commit -m 'rm curl'", **rules) == "allow"


def test_a_command_is_allowed_as_claude_code_spells_it(root):
    commands = ["npm test", "npm test -- x", "npm test:unit", "npm testx", "npm test; id"]
    found = [running(root, x, allow="execute:npm test:*") for x in commands]
    assert found == ["allow", "allow", "allow", "ask", "ask"]


@pytest.mark.parametrize("side", ["allow", "deny"])
@pytest.mark.parametrize(
    ("pattern", "host"),
    [
        ("domain:example.com", "example.com"),
        (".example.com", "a.example.com"),
        ("example.com.", "example.com"),
        ("example.com:443", "example.com"),
        ("bücher.example", "xn--bcher-kva.example"),
    ],
)
def test_a_host_is_matched_however_it_is_spelled(root, side, pattern, host):
    rule = {side: f"fetch:{pattern}"}
    assert verdict(root, "WebFetch", {"url": f"https://{host}/a"}, **rule) == side
    assert verdict(root, "WebFetch", {"url": f"https://{host}.test/a"}, **rule) == "ask"


@pytest.mark.parametrize(
    "rule",
    lines("""
        read:src lib
        read:src/ other/
        read:src/* other/*
        read:src read:lib
        read::src
        read:(src)
        read:src/...
        read:$home/notes
        *:src,lib
        execute:curl|wget
        execute:{curl,wget}
        execute:git push, git pull
        execute:^rm
        fetch:a.example,b.example
        fetch:{a,b}.example
    """),
)
def test_a_list_or_another_tools_syntax_is_refused(root, rule):
    assert Rule(rule, str(root)).flaw


@pytest.mark.parametrize("rule", ["read:new docs/", "execute:cut -d, -f1", "execute:ls | wc -l"])
def test_a_space_or_a_comma_alone_makes_no_list(root, rule):
    assert not Rule(rule, str(root)).flaw
