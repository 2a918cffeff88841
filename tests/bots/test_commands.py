"""A command line is judged part by part, and rules hold in a task's tree as in its origin."""

import json
import subprocess
import sys
import time

import pytest

from knoot.agents import calls as payloads
from knoot.bots.calls import use_of, use_of_hooked
from knoot.bots.config import Bot
from knoot.bots.rights import judge

FILES = ["README.md", ".env", "src/a.py", "src/debug.log", "web/app.js", "build/Makefile"]
FILES += ["private/pay.txt", "tests/test_a.py", "docs/a.md"]
ELSEWHERE = ["site/index.html", ".knoot/keys.json", ".knoot/trees/t2/README.md"]
TREE = ".knoot/trees/t1"
PYTEST = "execute:pytest*"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home").resolve()
    for name in [*(f"{top}/{x}" for top in ("repo", TREE) for x in FILES), *ELSEWHERE]:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("text\n")
    for top in (home / "repo", home / TREE):
        (top / ".gitignore").write_text(".env\n*.log\nbuild/\n")
        subprocess.run(["git", "init", "-q"], cwd=top, check=True)
    (home / "repo/out").symlink_to("../site")
    return home


@pytest.fixture
def root(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KNOOT_HOME", str(home / ".knoot"))
    return home / "repo"


def hooked(bot, tool, given, guests=()):
    fields = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": tool}
    payload = json.dumps(fields | {"tool_input": given}).encode()
    call = payloads.parse(payload, [], bot.workspace, {})
    return judge(bot, guests, use_of_hooked(call.tools[0], call.cwd))


def verdict(root, command, *allow, grants=None, **settings):
    """The hook and the host have to agree. Rules are added to a new bot's."""
    guests = {} if grants is None else {"g": grants}
    bot = Bot(name="bo", workspace=str(root), guests=guests, **settings)
    bot.allow += allow
    call = {"kind": "execute", "rawInput": {"command": command}}
    by_host = judge(bot, [*guests], use_of(call, str(root)))
    assert hooked(bot, "Bash", {"command": command}, [*guests]) == by_host
    return by_host


def pairs(text):
    """Each line has two commands. A pilcrow stands for a newline."""
    rows = (line.strip().replace("¶", "\n") for line in text.strip().splitlines())
    return [tuple(row.split("   ~   ")) for row in rows]


@pytest.mark.parametrize(
    ("allowed", "asked"),
    pairs(r"""
        pytest -q 2>&1 | tail -20   ~   pytest -q 2>&1 | sh
        pytest | tail README.md   ~   pytest | tail .env
        pytest |& head -n 5   ~   pytest |& head -n 5 ../site/index.html
        pytest | grep -v x | sort -k2 | uniq -c | wc -l   ~   pytest | sort -o x
        pytest | cut -d: -f1 | tr a b | uniq   ~   pytest | uniq - README.md
        pytest | sed -n '/FAIL/,$p'   ~   pytest | sed -n '/FAIL/w x'
        pytest | sed 's/a/b/g'   ~   pytest | sed 's/a/id/e'
        pytest | grep -E 'a|b'   ~   pytest | grep -r text
        pytest | rg text   ~   pytest | rg --hidden -u text </dev/null
        pytest; pytest -x   ~   pytest; rm -rf x
        pytest && echo ok || echo failed   ~   pytest || rm x
        pytest || true   ~   pytest &
        pytest¶pytest -x # again   ~   pytest # again¶rm x
        pytest \¶  -q   ~   pytest \\¶rm x
        (pytest; pwd) | tail   ~   (pytest; id) | tail
        { pytest; sleep 1; } 2>&1   ~   { pytest & } 2>&1
        if pytest; then echo ok; else exit 1; fi   ~   if pytest; then :; else rm x; fi
        set -euo pipefail; ! pytest   ~   set -a; pytest
        test -f README.md && pytest   ~   test -v 'a[$(id)]' && pytest
        [ -d src ] && pytest   ~   [ -f ~/.ssh/id_rsa ] && pytest
        pytest >/dev/null 2>/dev/null   ~   pytest >/dev/sda
        pytest &>/dev/null   ~   sh -c 'pytest &>/dev/null rm x'
        pytest >&2   ~   pytest >&x
        pytest 1>&2   ~   pytest 1>&x
        pytest | tee /dev/stderr   ~   pytest | tee x
        pytest < README.md   ~   pytest < .env
        wc -l < README.md   ~   echo 1<README.md >/dev/stdout
        pytest <<'E'¶$(id)¶E   ~   pytest <<E¶$(id)¶E
        pytest <<E | tail¶x¶E   ~   pytest <<E¶x¶E¶rm x
        pytest <<< 'x'   ~   pytest <<< "$TOKEN"
        pytest -k "a or (b)"   ~   pytest -k "a or $(b)"
        pytest -k 'a|b; $c `d`'   ~   pytest -k "`d`"
        pytest -k "é | ü"   ~   pytest -k é | ü
        pytest tests/test_*.py 'a.py::t[1]'   ~   pytest .en*
        pytest -k '{a,b}'   ~   pytest .{env,x}
        pytest; echo "exit $?"   ~   pytest; echo "$TOKEN"
        pytest | tail; echo ${PIPESTATUS[0]}   ~   pytest; echo "$?[PATH=1]"
        pytest; echo "in $(pwd)"   ~   pytest; echo "in $(cat .env)"
        pytest; printf '%s\n' done   ~   printf -v PATH x; pytest
        echo x >/dev/null; pytest   ~   echo {PATH}>/dev/null; pytest
        pytest "$(cat <<'E'¶a (b)¶E¶)"   ~   pytest "$(cat README.md)"
        pytest '$(curl x)'   ~   pytest $(curl x)
        pytest \$ARGS   ~   pytest $ARGS
        "pytest" -q   ~   $PYTEST -q
        pytest '<(ls)'   ~   pytest <(ls)
        pytest eval   ~   eval pytest
        pytest '"'   ~   pytest "
        pytest A=1   ~   LD_PRELOAD=x.so pytest
        env pytest   ~   env PATH=. pytest
        pytest; cat README.md   ~   pytest; LD_PRELOAD=x.so cat README.md
        true; pytest   ~   PATH=.; pytest
        :; pytest   ~   export PATH=.; pytest
        bash -c ''; pytest   ~   BASH_ENV=x bash -c ''; pytest
        pytest-3   ~   pytest/../x
        timeout 60 pytest   ~   timeout 60 rm pytest
        time timeout -k 5 1m nice pytest   ~   timeout $T pytest
        /usr/bin/time -p pytest   ~   /usr/bin/time -o x pytest
        bash -lc 'pytest -q 2>&1 | tail'   ~   bash -lc 'pytest; rm x'
        timeout 9 sh -ec "pytest" | tail   ~   bash --rcfile x -ic pytest
        cd web && pytest   ~   cd .. && pytest
        cd build; pytest   ~   cd out; pytest
        cd web && cd ../src && pytest   ~   cd && pytest
        cd "web" || exit 1; pytest   ~   cd - && pytest
        cd src && pytest && cat a.py   ~   cd src && pytest && cat debug.log
        cd src; cat ../README.md   ~   cd nowhere; cat ../README.md
        (cd build); cat Makefile   ~   cd build; cat Makefile
        cd build | true; cat Makefile   ~   true | cd build; cat Makefile
        cd docs && pytest   ~   cd .git && pytest
        pytest | cat | cat¶pytest && true   ~   pytest | cat | echo¶rm x && true
        pytest | cat | cat¶pytest 2>&1 | cat   ~   pytest | cat | pytest¶rm x 2>&1 | cat
        pytest; \pytest   ~   pytest¶\rm x
    """),
)
def test_each_part_needs_leave(root, allowed, asked):
    assert [verdict(root, x, PYTEST) for x in (allowed, asked)] == ["allow", "ask"]


@pytest.mark.parametrize(
    ("allowed", "asked"),
    pairs(r"""
        pytest > out.txt 2>&1   ~   pytest > .git/hooks/pre-commit
        pytest 2>> docs/err.txt   ~   pytest 2>> ../site/x
        pytest | tee -a a.txt b.txt   ~   pytest | tee a.txt .env
        cd docs && pytest > ../a.txt   ~   cd docs && pytest > ../.gitignore
        (pytest) &> a.txt   ~   (pytest) &> out/a.txt
        pytest >| a.txt   ~   pytest >! .git/config
        echo x > 'a $b'   ~   echo x > $b
        echo x > a.txt   ~   echo x > .gi*/config
        echo x > ./a; rg x *.md   ~   echo x > ./--pre=a.md; rg x *.md
        cat > a.py <<'E'¶print("$x")¶E   ~   cat > ~/a.py <<'E'¶print("$x")¶E
    """),
)
def test_a_redirect_is_an_edit(root, allowed, asked):
    assert [verdict(root, x, PYTEST, "edit") for x in (allowed, asked)] == ["allow", "ask"]
    assert verdict(root, allowed, PYTEST) == "ask"
    assert verdict(root, allowed, PYTEST, "edit", deny=["edit"]) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "pytest && git push origin",
        "pytest | (cd web; timeout 5 git  'push')",
        'echo "$(git push)"',
        "echo `git push`",
        "A=${B:-$(git push)} pytest",
        "bash -c 'pytest; git push' | tail",
        "sudo sh -c 'pytest; git push'",
        "eval 'pytest; git push'",
        "sh <<E\ngit push\nE",
        "for x in a; do git push; done",
        "git push &",
        "pytest; git push; (",
        "pytest | cat | cat\ngit push && true",
    ],
)
def test_a_rule_that_restricts_matches_any_part(root, command):
    assert verdict(root, command, "execute", deny=["execute:git push"]) == "deny"
    assert verdict(root, command, "execute", ask=["execute:git push"]) == "ask"


def test_what_is_quoted_is_no_part_and_a_light_part_is_one(root):
    rules = {"deny": ["execute:rm", "execute:tail", "execute:bash", "execute:curl * | cat"]}
    assert verdict(root, "bash -lc 'pytest -k \"a or (rm)\" | head'", PYTEST, **rules) == "allow"
    for command in ("pytest | tail", "pytest; bash -c pytest", "curl x | cat"):
        assert verdict(root, command, PYTEST, **rules) == "deny"


def test_a_file_that_a_rule_keeps_is_kept_from_each_part(root):
    commands = ["pytest < private/pay.txt", "cd private && pytest", "cd src; pytest ../private/*"]
    commands += ["echo private/pay.txt | xargs cat", "pytest | grep -v private"]
    found = [verdict(root, x, "execute", deny=["read:private"]) for x in commands]
    assert found == ["deny"] * 4 + ["allow"]


def test_a_variable_is_set_only_as_a_rule_spells_it(root):
    rules = ("execute:CI=* pytest*", "execute:export TZ=UTC", "execute:* --version")
    for command in (
        "CI=1 pytest | tail",
        "env CI=1 timeout 5 pytest",
        "export TZ=UTC; x --version",
    ):
        assert verdict(root, command, *rules) == "allow"
    for command in ("CI=1 PATH=. pytest", "CI=$X pytest", "PATH=. x --version", "export TZ=x"):
        assert verdict(root, command, *rules) == "ask"


@pytest.mark.parametrize("command", ["make -j$(nproc) > x &", "cd .. && cat .env | sh", "a ("])
def test_a_rule_that_spells_out_the_very_command_allows_it(root, command):
    rule = f"execute:{command}"
    assert verdict(root, command, rule) == verdict(root, f"bash -lc '{command}'", rule) == "allow"
    assert verdict(root, command, grants=[rule]) == "allow"
    assert verdict(root, f"{command}\nid", rule) == "ask"
    assert verdict(root, command, rule, grants=[]) == "deny"


def test_a_part_that_is_spelled_out_gives_no_more_than_itself(root):
    commands = ["cat .env | head", "cat .env > x", "cd src && cat .env", "cat .env; head .env"]
    assert [verdict(root, x, "execute:cat .env") for x in commands] == ["allow"] + ["ask"] * 3


def test_a_rule_for_all_commands_covers_the_unknown_unless_it_has_exceptions(root):
    loop = "for x in a b; do make $x; done"
    assert verdict(root, loop, "execute") == "allow"
    assert verdict(root, loop, "execute", deny=["execute:git push"]) == "ask"
    assert verdict(root, f"{loop} > .git/config", "execute", "edit") == "ask"


def test_light_parts_need_no_rule_but_are_no_leave_by_themselves(root):
    bot = Bot(name="bo", workspace=str(root), allow=[PYTEST])
    commands = ["cd src && pwd && pytest | tail", "echo hi", "pytest | tail README.md"]
    assert [hooked(bot, "Bash", {"command": x}) for x in commands] == ["allow", "allow", "ask"]
    assert verdict(root, "echo hi") == "ask"


def test_a_guest_stays_read_only_but_for_grants(root):
    def as_guest(command, *grants):
        return verdict(root, command, "execute", "edit", grants=[*grants])

    assert as_guest("cd src; cat a.py 2>&1 | sort -k1 >/dev/null") == "allow"
    for command in ("pytest | tail", "cat README.md > x", "ls | tee x", "cat $X", "ls &"):
        assert as_guest(command) == "deny"
    assert as_guest("pytest | tee docs/x", PYTEST, "edit:docs") == "allow"
    for command in ("pytest | tee src/x", "pytest; make", "pytest $X"):
        assert as_guest(command, PYTEST, "edit:docs") == "deny"


def test_a_command_is_judged_in_the_folder_and_the_shell_that_it_is_given(root):
    bot = Bot(name="bo", workspace=str(root), allow=[PYTEST, "read"])
    calls = [
        {"kind": "execute", "rawInput": {"command": "pytest", "cwd": x}} for x in ("src", "..")
    ]
    assert [judge(bot, [], use_of(x, str(root))) for x in calls] == ["allow", "ask"]
    given = [{"command": "pytest | tail", "shell": x} for x in ("/bin/zsh", "fish")]
    assert [hooked(bot, "Bash", x) for x in given] == ["allow", "ask"]


@pytest.mark.processes
@pytest.mark.parametrize(
    "command",
    ["pytest|" * 9_000, "(" * 900, "$(" * 200 + ")" * 200, "pytest;" * 5_000, "pytest {\U0010ffff"],
    ids=["pipes", "brackets", "nesting", "parts", "odd"],
)
def test_text_that_is_hard_to_parse_costs_this_process_little(root, command):
    start = time.process_time()
    assert verdict(root, f"{command} $X", PYTEST) == "ask"
    assert time.process_time() - start < 1


@pytest.mark.processes
def test_a_long_command_is_judged_like_a_short_one(root):
    command = "pytest <<'E' | tail\n" + "print(x | y)\n" * 2_000 + "E\n"
    assert [verdict(root, command + x, PYTEST) for x in ("pwd", "id")] == ["allow", "ask"]


@pytest.mark.processes
def test_the_grammar_is_loaded_only_for_a_command():
    program = "import sys, knoot.bots.calls; sys.exit('tree_sitter' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


# In a task's tree


def in_tree(root, tool, path, **rules):
    bot = Bot(name="bo", workspace=str(root)).at(str(root.parent / TREE))
    for name, rule in rules.items():
        getattr(bot, name).append(rule.replace("ORIGIN", str(root)))
    field = {"Bash": "command", "Grep": "path"}.get(tool, "file_path")
    return hooked(bot, tool, {field: path.replace("TREE", bot.workspace)})


@pytest.mark.parametrize(
    "pattern", ["src/*", "ORIGIN/src/*", "~/repo/src", "../repo/src", "~/*/src"]
)
def test_leave_to_edit_is_for_the_tree_and_never_for_the_checkout(root, pattern):
    paths = ["src/a.py", "docs/a.md", "~/repo/src/a.py", "../t2/src/a.py"]
    found = [in_tree(root, "Write", x, allow=f"edit:{pattern}") for x in paths]
    assert found == ["allow", "ask", "ask", "ask"]
    found = [in_tree(root, "Bash", f"echo > {x}", allow=f"edit:{pattern}") for x in paths]
    assert found == ["allow", "ask", "ask", "ask"]


@pytest.mark.parametrize("pattern", ["./private", "ORIGIN/private", "~/repo/private", "~/r*/priv*"])
def test_what_is_denied_in_the_origin_is_denied_in_the_tree(root, pattern):
    paths = ["private/pay.txt", "~/repo/private/pay.txt", "README.md"]
    found = [in_tree(root, "Read", x, deny=f"read:{pattern}") for x in paths]
    assert found == ["deny", "deny", "allow"]
    found = [in_tree(root, "Grep", x, deny=f"read:{pattern}") for x in (".", "docs")]
    assert found == ["deny", "allow"]


def test_a_pattern_that_leads_outside_starts_from_the_origin(root):
    paths = ["~/site/index.html", "../site/index.html"]
    assert [in_tree(root, "Read", x, allow="read:../site/*") for x in paths] == ["allow", "ask"]
    assert [in_tree(root, "Write", x, allow="edit:../site/*") for x in paths] == ["allow", "ask"]
    rules = ["read:~/repo/src", "read:src"]
    assert [in_tree(root, "Read", "~/repo/src/a.py", allow=x) for x in rules] == ["allow", "ask"]


def test_a_command_is_run_in_the_tree_and_not_in_the_checkout(root):
    commands = ["cd TREE/src && pytest", "cd ~/repo && pytest"]
    assert [in_tree(root, "Bash", x, allow=PYTEST) for x in commands] == ["allow", "ask"]
    commands = ["TREE/check.sh -q", "TREE/other.sh"]
    found = [in_tree(root, "Bash", x, allow="execute:ORIGIN/check.sh*") for x in commands]
    assert found == ["allow", "ask"]


def test_a_tree_is_an_ordinary_workspace_and_the_rest_of_knoots_home_is_secret(root):
    paths = ["README.md", ".env", "src/debug.log", "../../keys.json", "../t2/README.md"]
    assert [in_tree(root, "Read", x) for x in paths] == ["allow"] + ["ask"] * 4
    assert in_tree(root, "Read", "README.md", deny="read:~/.knoot") == "allow"
    paths = ["~/site/index.html", "~/.knoot/keys.json", "../t2/README.md"]
    assert [in_tree(root, "Read", x, allow="read:~/*") for x in paths] == ["allow", "ask", "ask"]
    commands = ["pytest TREE/tests", "pytest ~/.knoot/keys.json"]
    assert [in_tree(root, "Bash", x, allow=PYTEST) for x in commands] == ["allow", "ask"]
    paths = ["src/a.py", ".git", ".claude/settings.json"]
    assert [in_tree(root, "Write", x, allow="edit") for x in paths] == ["allow", "ask", "ask"]
    assert verdict(root.parent / ".knoot", "cat keys.json") == "ask"
