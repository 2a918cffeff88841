"""Two branches at work, and what `knoot conflicts` says of them."""

from dataclasses import dataclass

from tests.support.world import Repo, eventually


def numbered(name, count=40):
    return "".join(f"{name} has a line with the number {x}\n" for x in range(1, count + 1))


BASE = {
    "notes.txt": numbered("notes"),
    "more/list.txt": numbered("list"),
    "shop/prices.py": "import math\n\n\ndef total_price(basket):\n    return math.fsum(basket)\n",
    "shop/report.py": "def report(basket):\n    return len(basket)\n",
    "shop/migrations/0001_initial.py": "class Migration:\n    dependencies = []\n",
}


def set_line(repo, number, text, path="notes.txt"):
    lines = (repo.root / path).read_text().splitlines(keepends=True)
    lines[number - 1] = f"{text}\n"
    repo.write(path, "".join(lines))


def replace_text(repo, path, old, new):
    text = (repo.root / path).read_text()
    assert old in text
    repo.write(path, text.replace(old, new))


def rename_total_price(repo):
    replace_text(repo, "shop/prices.py", "total_price", "basket_total")


def use_total_price(repo):
    repo.write("shop/till.py", "from shop import prices\n\nprint(prices.total_price([1]))\n")


def gist(repo, *options):
    return sorted((x["kind"], x["path"], x["branch"]) for x in repo.report("conflicts", *options))


def heard(session, **fields):
    """The notice of a clash, which comes with no command asking for it."""
    return eventually(lambda: session.step(**fields).clash)


@dataclass
class Pair:
    one: Repo
    two: Repo
    main: Repo  # on the first one's machine

    def settle(self):
        """Each machine has seen the other's footprint, and then its verdict."""
        for repo in (self.one, self.two, self.one):
            repo.knoot("conflicts")

    def gists(self):
        self.settle()
        return gist(self.one), gist(self.two)
