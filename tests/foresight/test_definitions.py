"""What holds for every language."""

import asyncio
import pickle
import subprocess
import sys

import msgspec
import pytest

from bench.definitions import trees
from knoot.core.breaks import Break, Parameter
from knoot.foresight.definitions import is_source, recall
from knoot.foresight.definitions.parsing import outline
from knoot.foresight.definitions.stale import stale_uses
from tests.support.definitions import Case, edited

SAMPLES = {
    "lib.py": ("# caf?\ndef total(price): ...", "total(1)  # stale"),
    "lib.js": ("// caf?\nexport function total(price) {}", "total(1); // stale"),
    "lib.ts": ("// caf?\nexport function total(price: number) {}", "total(1); // stale"),
    "lib.go": ("package lib // caf?\nfunc total(price int) {}", "var a = total(1) // stale"),
    "lib.rs": ("// caf?\nfn total(price: u8) {}", "fn f() { total(1) } // stale"),
    "Lib.java": (
        "class A { void total(int price) {} } // caf?",
        "class B extends A {{ total(1); }} // stale",
    ),
}
SPOILS = {
    "CRLF": lambda content: content.replace(b"\n", b"\r\n"),
    "BOM": lambda content: b"\xef\xbb\xbf" + content,
    "Latin-1": lambda content: content.replace(b"?", b"\xe9"),
    "UTF-8": lambda content: content.replace(b"?", "é".encode()),
}
LIBRARY = b"def total(price, *, discount: int = 0): ...\n"


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("path", SAMPLES)
def test_the_encoding_makes_no_difference(path, spoil):
    base, use = SAMPLES[path]
    Case("", {path: ("total", "amount")}, {path: use}).check({path: base}, SPOILS[spoil])


@pytest.mark.parametrize("path", SAMPLES)
def test_half_an_edit_breaks_nothing(path):
    base = edited({}, {path: SAMPLES[path][0]})
    assert trees.broken(base, edited(base, {path: ("total(", "amount(")}))
    assert not trees.broken(base, edited(base, {path: ("total(", "amount((")}))


def test_a_break_has_no_word_of_the_code_and_no_digest_that_another_file_would_give():
    def sent(content):
        changed = content.replace(b"price", b"price, currency")
        return trees.broken({"a.py": content}, {"a.py": changed})["a.py"]

    encoded = msgspec.json.encode(sent(LIBRARY))
    assert not [x for x in (b"total", b"price", b"currency", b"discount", b"int") if x in encoded]
    here, there = ({x.name for x in sent(y)[0].forms[0]} for y in (LIBRARY, LIBRARY + b"\n"))
    assert len(here) == 3
    assert here.isdisjoint(there)


def test_a_break_that_fits_nothing_is_dropped():
    nonsense = [
        Break(2**30),
        Break(5),
        Break(LIBRARY.index(b"price")),
        Break(4, fate="reshaped"),
        Break(4, ((Parameter(),),), "gone"),
    ]
    lost = recall("a.py", LIBRARY, outline("a.py", LIBRARY), [*nonsense, Break(4)])
    assert [(x.path, x.name, x.line, x.position, x.is_gone) for x in lost] == [
        ("a.py", "total", 1, 4, True)
    ]


def test_a_tree_is_not_listed_unless_a_new_line_has_a_lost_name():
    class Unlisted(trees.Tree):
        async def paths(self):
            raise LookupError

    def look(line):
        tree = Unlisted({"a.py": LIBRARY, "b.py": line})
        lost = recall("a.py", LIBRARY, outline("a.py", LIBRARY), [Break(4)])
        return asyncio.run(stale_uses(Unlisted({}), tree, {"b.py": [(0, 1)]}, lost))

    assert look(b"other()") == []
    with pytest.raises(LookupError):
        look(b"total()")


def test_circles_come_to_an_end():
    stars = "".join(f"from m{x} import *\n" for x in range(15))
    base = {f"m{x}.py": stars for x in range(15)} | {"lib.py": LIBRARY.decode()}
    use = f"{stars}class A(A): ...\na = b\nb = a\na.total(), A().total(), total()"
    ours = {"app.py": use, "new.py": "from lib import total  # stale"}
    Case("", {"lib.py": ("total", "amount")}, ours).check(base)


def test_an_outline_does_not_depend_on_the_path_and_survives_pickling():
    assert pickle.loads(pickle.dumps(outline("a.py", LIBRARY))) == outline("b/c.py", LIBRARY)


def test_other_files_have_no_outline():
    assert [is_source(x) for x in ("a.tsx", "a.md", "py")] == [True, False, False]
    assert outline("a.md", LIBRARY) is None


@pytest.mark.processes
def test_the_daemon_does_not_load_the_parser():
    program = "import sys, knoot.daemon.foresight.outliner; sys.exit('tree_sitter' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
