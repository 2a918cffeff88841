"""Two new files that take one place in a sequence."""

import shlex

import pytest

from tests.support.two_sides import TwoSides

pytestmark = pytest.mark.slow

BASE = [
    "shop/migrations/0001_initial.py",
    "blog/migrations/0001_initial.py",
    "alembic/versions/aaa_start.py",
    "db/migrate/20240101120000_create_users.rb",
    "sql/V1__start.sql",
    "sql/V1_1__more.sql",
    "docs/adr/0001-record-decisions.md",
    "docs/decisions/ADR-9-queues.md",
    "steps/11_tidy.sh",
    "posts/2024-01-04-hello.md",
    "conf.d/10-base.conf",
    "news/1233.bugfix.rst",
]


def django(*dependencies):
    listed = "".join(f"        {x!r},\n" for x in dependencies)
    return f"class Migration:\n\n    dependencies = [\n{listed}    ]\n\n    operations = []\n"


def alembic(parent, more=""):
    return (
        f'revision = "x"\n# down_revision = "old"\ndown_revision: str | None = {parent!r}\n{more}'
    )


FIRST, OF_BLOG = ("shop", "0001_initial"), ("blog", "0001_initial")
SHOP, VERSIONS = "shop/migrations", "alembic/versions"
# Each side's new file, with its text if that matters.
CLASHING = {
    "django, one number": (f"{SHOP}/0002_a.py", f"{SHOP}/0002_b.py"),
    "django, one parent": (
        (f"{SHOP}/0002_a.py", django(OF_BLOG, FIRST)),
        (f"{SHOP}/0007_b.py", django(FIRST)),
    ),
    "django, as Windows saves it": (
        (f"{SHOP}/a.py", "\N{BYTE ORDER MARK}" + django(FIRST).replace("\n", "\r\n")),
        (f"{SHOP}/b.py", django(FIRST).replace("'", '"')),
    ),
    "alembic": ((f"{VERSIONS}/b1_a.py", alembic("aaa")), (f"{VERSIONS}/c2_b.py", alembic("aaa"))),
    "alembic, a merge": (
        (f"{VERSIONS}/b1_a.py", alembic(("z", "aaa"))),
        (f"{VERSIONS}/c2_b.py", alembic("aaa")),
    ),
    "alembic, two first ones": (
        (f"{VERSIONS}/b1_a.py", alembic(None)),
        (f"{VERSIONS}/c2_b.py", alembic(None)),
    ),
    "rails": ("db/migrate/20240202120000_a.rb", "db/migrate/20240202120000_b.rb"),
    "flyway": ("sql/V2__a.sql", "sql/V2__b.sql"),
    "flyway, two spellings": ("sql/V1.2__a.sql", "sql/V1_2__b.sql"),
    "decision records": ("docs/adr/0002-a.md", "docs/adr/0002-b.md"),
    "decision records with a prefix": ("docs/decisions/ADR-10-a.md", "docs/decisions/ADR-10-b.md"),
    "flyway, a zero at the end": ("sql/V2__a.sql", "sql/V2.0__b.sql"),
    "django, a label of its own": (
        (f"{SHOP}/0002_a.py", django(("store", "0001_initial"))),
        (f"{SHOP}/0003_b.py", django(("store", "0001_initial"))),
    ),
    "a first script": ("db/1_a.sql", "db/1_b.sql"),
    "any next number": ("steps/12_a.sh", "steps/12_b.sh"),
    "a folder each": ("migrations/0001_a/up.sql", "migrations/0001_b/up.sql"),
}
APART = {
    "django, two apps": (
        (f"{SHOP}/0002_a.py", django(FIRST)),
        ("blog/migrations/0002_b.py", django(OF_BLOG, FIRST)),
    ),
    "django, another app's parent": (
        (f"{SHOP}/0002_a.py", django(FIRST, OF_BLOG)),
        (f"{SHOP}/0003_b.py", django(("shop", "0002_a"), OF_BLOG)),
    ),
    "alembic, in turn": (
        (f"{VERSIONS}/b1_a.py", alembic("aaa")),
        (f"{VERSIONS}/c2_b.py", alembic("b1")),
    ),
    "alembic, a branch on purpose": (
        (f"{VERSIONS}/b1_a.py", alembic("aaa")),
        (f"{VERSIONS}/c2_b.py", alembic("aaa", "branch_labels = ('extra',)\n")),
    ),
    "rails, two moments": ("db/migrate/20240202120000_a.rb", "db/migrate/20240202120001_b.rb"),
    "flyway, two versions": ("sql/V2__a.sql", "sql/V2_1__b.sql"),
    "one file": ((f"{SHOP}/0002_a.py", django(FIRST)), (f"{SHOP}/0002_a.py", django(FIRST))),
    "halves of one migration": ("sql/0002_a.up.sql", "sql/0002_a.down.sql"),
    "a record's picture": ("docs/adr/0002-a.md", "docs/adr/0002-a-diagram.png"),
    "pictures": ("img/1_red.png", "img/1_blue.png"),
    "dates": ("posts/2024-01-05-a.md", "posts/2024-01-05-b.md"),
    "priorities": ("conf.d/10-a.conf", "conf.d/10-b.conf"),
    "tickets": ("news/1234.bugfix.rst", "news/1234.doc.rst"),
    "a number that follows none": ("steps/404_a.html", "steps/404_b.html"),
}


@pytest.mark.parametrize("name", [*CLASHING, *APART])
def test_only_a_shared_place_is_a_clash(world, name):
    sides = TwoSides(world)
    sides.commit(dict.fromkeys(BASE, "#\n"))
    files = [(x, x) if isinstance(x, str) else x for x in (CLASHING | APART)[name]]
    commands = [f"mkdir -p $(dirname {x}); printf %s {shlex.quote(text)} >{x}" for x, text in files]
    conflicts, near, far = sides.verdicts(*commands)
    wanted = [("sequence", files[0][0], files[1][0])] * (name in CLASHING)
    assert not conflicts
    assert [(x.kind, x.path, x.other_path) for x in near] == wanted
    assert far == near
