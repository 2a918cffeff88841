import pytest

from tests.support.definitions import Case

BASE = {
    "src/shop/__init__.py": "from .prices import total",
    "src/shop/prices.py": """
        import math
        RATE = 2
        def total(items, tax=0):
            return sum(items)
        def label(text: str):
            return text
        """,
    "src/shop/carts.py": """
        from dataclasses import dataclass
        class Base:
            pass
        class Cart(Base):
            def __init__(self, owner):
                self.owner = owner
            def add(self, item):
                return item
        class Crate:
            def add(self, item):
                return item
        class Shelf(dict):
            def fill(self): ...
        def new_cart() -> "Cart": ...
        @dataclass
        class Line:
            item: str
        """,
    "src/shop/other.py": "def total(items): ...",
    "app.py": """
        from shop.prices import total
        print(total([1]))
        """,
}
PRICES, CARTS, INIT = (f"src/shop/{x}.py" for x in ("prices", "carts", "__init__"))
RENAME = {PRICES: ("total", "amount"), INIT: ("total", "amount"), "app.py": ("total", "amount")}


def calls(*lines):
    return {"new.py": "\n".join(["from shop import carts, prices", *lines])}


CASES = [
    Case(
        "an argument that still fits, and lands on another parameter",
        {PRICES: ("items, tax=0", "items, currency=None, tax=0")},
        calls("prices.total([], 5)  # stale", "prices.total([])", "prices.total([], tax=5)"),
    ),
    Case(
        "every way to import",
        RENAME,
        {
            "new.py": """
                import shop.prices
                import shop.prices as p
                from shop import prices
                from shop import total as exported  # stale
                from shop.prices import total as t  # stale
                shop.prices.total([])  # stale
                p.total([])  # stale
                prices.total([])  # stale
                t([])  # stale
                """,
            "src/shop/deep/new.py": "from ..prices import total  # stale",
            "star.py": "from shop.prices import *\ntotal([])  # stale",
            "app.py": "total([2])  # stale",
            PRICES: "total([3])  # stale",
        },
    ),
    Case(
        "other things of the same name",
        RENAME,
        {
            "new.py": """
                import numpy
                from shop.other import total
                total([]), numpy.total([]), "prices.total()"  # prices.total()
                """,
            "app.py": """
                def a(total): return total()
                def b():
                    total = 1
                    return total, dict(total=1), [total for total in ()]
                def c(thing): return thing.total(), total([])  # stale
                """,
        },
    ),
    Case("a use that was there", RENAME, {"app.py": ("print(total([1]))", "x = total(\n[1])")}),
    Case("the same rename", RENAME, RENAME | calls("prices.amount([])")),
    Case("a constant", {PRICES: ("RATE", "FEE")}, calls("prices.RATE  # stale")),
    Case("an import", {PRICES: ("import math", "")}, {PRICES: "math.pi  # stale"}),
    Case("a body", {PRICES: ("sum(", "max(")}, calls("prices.total([])")),
    Case("an optional parameter", {PRICES: ("=0", "=0, b=1")}, calls("prices.total([], 1)")),
    Case(
        "a required parameter",
        {PRICES: ("items, ", "items, unit, ")},
        calls("prices.total([])  # stale", "prices.total([], 1, 2)", "prices.total(*[])"),
    ),
    Case(
        "a removed parameter",
        {PRICES: (", tax=0", "")},
        calls("prices.total([], 1)  # stale", "prices.total([])", "f = prices.total"),
    ),
    Case(
        "a renamed parameter",
        {PRICES: ("tax", "vat")},
        calls("prices.total([], tax=1)  # stale", "prices.total([], 1)"),
    ),
    Case(
        "a new argument to an old call",
        {PRICES: (", tax=0", "")},
        {"app.py": ("[1]))", "[1],  # stale\n  tax=2))")},
    ),
    Case(
        "a parameter's type",
        {PRICES: ("str", "int")},
        calls("prices.label('a')  # stale", "prices.label(x)"),
    ),
    Case(
        "an alias left behind",
        {PRICES: ("def total", "def amount", "def label", "total = amount\ndef label")},
        calls("prices.total([])"),
    ),
    Case(
        "a move that the package hides",
        {
            PRICES: ("def total", "def unrelated"),
            "src/shop/sums.py": "def total(items, tax=0): ...",
            INIT: ("prices", "sums"),
            "app.py": ("prices", "sums"),
        },
        calls("from shop import total", "prices.total([])  # stale") | {"app.py": "total([2])"},
    ),
    Case(
        "half an edit", {PRICES: ("def total(items, tax=0):", "def (")}, calls("prices.total([])")
    ),
    Case("a removed file", {PRICES: None}, {"new.py": "import shop.prices  # stale"}),
    Case(
        "a moved file",
        {},
        {"new.py": "from shop.prices import label  # stale", PRICES: "label('')"},
        moves={PRICES: "src/shop/costs.py"},
    ),
    Case(
        "a file that became a package",
        {},
        calls("prices.total([])"),
        moves={PRICES: "src/shop/prices/__init__.py"},
    ),
    Case(
        "a class",
        {CARTS: ("Cart", "Basket")},
        calls("class A(carts.Cart): ...  # stale", "carts.new_cart().add(1)"),
    ),
    Case(
        "a constructor",
        {CARTS: ("self, owner", "self, owner, size")},
        calls(
            "carts.Cart(1)  # stale",
            "carts.Cart(1, 2)  ",
            "class A(carts.Cart):",
            "    def __init__(self): super().__init__(1)  # stale",
            "class B(carts.Cart): ...",
            "B(1)  # stale",
        ),
    ),
    Case(
        "a first constructor",
        {CARTS: ("Crate:", "Crate:\n    def __init__(self, size): ...")},
        calls("carts.Crate()  # stale"),
    ),
    Case(
        "a data class",
        {CARTS: ("item: str", "item: str\n    count: int")},
        calls("carts.Line('a')  # stale"),
    ),
    Case(
        "a method",
        {CARTS: ("owner\n    def add", "owner\n    def put")},
        calls(
            "carts.Cart(1).add(1)  # stale",
            "carts.new_cart().add(1)  # stale",
            "carts.Crate().add(1), set().add(1)",
            "def a(x: carts.Cart | None): x.add(1)  # stale",
            "def b(xs: list[carts.Cart]): [x.add(1) for x in xs]  # stale",
            "def c(cart): cart.add(1)  # maybe",
            "def d(seen): seen.add(1)",
            "class A(carts.Cart):",
            "    def f(self): self.add(1)  # stale",
            "class B:",
            "    def __init__(self): self.held = carts.Cart(1)",
            "    def f(self): self.held.add(1)  # stale",
        ),
    ),
    Case(
        "a method's parameters",
        {CARTS: ("self, item", "self, item, count")},
        calls("carts.Crate().add(1)  # stale", "carts.Crate.add(x, 1)  # stale"),
    ),
    Case(
        "a method moved up",
        {CARTS: ("owner\n    def add", "owner\n    def put", "pass", "def add(self, item): ...")},
        calls("carts.Cart(1).add(1)"),
    ),
    Case("a library's subclass", {CARTS: ("fill", "load")}, calls("carts.Shelf().fill()  # maybe")),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_new_use_of_the_old_form_is_stale(case):
    case.check(BASE)
