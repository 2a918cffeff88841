"""Where the grammar joins two lines, the guard still reads them apart."""

import itertools
import os
import random

import pytest

from knoot.shell import exact, syntax
from knoot.shell import tree as t
from tests.shell.commands import each
from tests.shell.test_reading import HELD, Tree

SEED = int(os.environ.get("TESTS_SEED", "1"))
FIRST_LINES = r"""
true
echo a | cat
echo a | cat | cat
echo a | cat | cat | sort -u
echo a |& cat |& cat
echo a |⏎cat |⏎cat
echo a | cat | cat 2>&1
echo a | cat | cat >/dev/null
echo a | cat | cat <<< b
echo a | cat | echo \\
echo a | cat | echo "b⏎c"
echo a | cat | echo $(true)
echo a | cat | echo b \⏎ c
echo a | cat | X=1
echo a | cat | X=
echo a | cat | X=1 Y=2
echo a | cat | export X
echo a | cat | export X=1
echo a | cat | unset X
echo a | cat | { cat; }
echo a | cat | (cat)
echo a | cat | [ -n a ]
echo a | cat | while read x; do true; done
true && echo a | cat | cat
! echo a | cat | cat
echo a | cat | rm -f docs/none
X=
X=1 Y=2
X= Y=
"""
LINE_ENDS = ["\n", "\n\n", " \n\t", " # and then\n", " # no more \\\n", "\n# so\n", "\n\\\n"]
SECOND_LINES = r"""
rm @
rm @ && true
rm @ || true
rm @ 2>/dev/null
rm @ | cat
\rm @
\rm @ && true
"rm" @ && true
echo new > @
> @
> @ && true
X=1 rm @ && true
X=@ && rm $X
(rm @) && true
{ rm @; } && true
! rm @ && true
[ -f @ ] && rm @
[[ -f @ ]] && rm @
cat @ && true
true⏎rm @ && true
echo a | cat | cat⏎rm @ && true
cat <<E > @⏎new⏎E
cat > @ <<E⏎new⏎E
cat <<'E' > @⏎\new⏎E
cat <<'E'⏎\rm @⏎E
if true⏎then⏎rm @ && true⏎fi
for x in 1⏎do⏎\rm @ && true⏎done
case a in⏎a) rm @ && true;;⏎esac
time rm @ && true
"""
SURROUNDINGS = r"""
@
(⏎@⏎)
{⏎@⏎} 2>&1
if true; then⏎@⏎fi && true
for i in 1⏎do⏎@⏎done >/dev/null
f() {⏎@⏎}⏎f
echo "$(@⏎)"
cat <<E⏎text⏎E⏎@
"""


def scripts(chance):
    """Every two lines: as they may be typed, and with a semicolon that nothing can miss."""
    for first, second in itertools.product(each(FIRST_LINES), each(SECOND_LINES)):
        second = second.replace("@", chance.choice([HELD, HELD, "docs/auth.js"]))
        for around in ("@", chance.choice(each(SURROUNDINGS))):
            end = chance.choice(LINE_ENDS)
            yield (
                around.replace("@", first + end + second),
                around.replace("@", f"{first}; {second}"),
            )


def test_the_end_of_a_line_is_read_as_a_semicolon_is():
    pairs = scripts(random.Random(SEED))
    assert [typed for typed, plain in pairs if syntax.parse(typed) != syntax.parse(plain)] == []


@pytest.mark.slow
def test_two_lines_are_said_to_change_a_file_exactly_when_bash_does(tmp_path):
    tree, chance = Tree(tmp_path.resolve() / "tree"), random.Random(SEED)
    some = chance.sample([typed for typed, _ in scripts(chance)], 400)
    said = {script: tree.verdict(script) for script in some}
    done = {x: "changes" if tree.is_harmed_by("bash", "-c", x) else "spares" for x in some}
    assert {*done.values()} == {"changes", "spares"}
    assert {script: verdict for script, verdict in said.items() if verdict != done[script]} == {}


def test_lines_are_apart_however_many_there_are_and_before_an_error(tmp_path):
    tree, joined = Tree(tmp_path.resolve() / "tree"), "echo a | cat | cat\ntrue && true\n" * 200
    assert tree.verdict(f"{joined}echo a | cat | cat\nrm {HELD} && true") == "changes"
    assert tree.verdict(f"{joined}echo a | cat | cat\ncat {HELD} && true") == "spares"
    assert tree.verdict(f"echo a | cat | cat\nrm {HELD} && true\necho 'open") == "changes"
    assert t.Unreadable() not in exact.parse(joined).statements
