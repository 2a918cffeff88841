import pytest

from tests.support.definitions import Case

BASE = {
    "src/shop/Prices.java": """
        package shop;
        public class Prices {
          public static final int RATE = 2;
          public static int total(int[] items, int tax) { return 0; }
          public static void label(String text) {}
          public static void label(int number) {}
        }
        """,
    "src/shop/Cart.java": """
        package shop;
        import java.util.List;
        public class Cart extends Base implements Runnable {
          int size;
          public Cart(String owner) {}
          public void add(int item) {}
          public int size() { return size; }
          @Override public void run() {}
          public enum Colour { RED, BLUE }
        }
        class Base {}
        """,
    "src/shop/Crate.java": "package shop;\npublic record Crate(int a) { void add(int item) {} }",
    "src/other/Prices.java": "package other;\npublic class Prices { static void total() {} }",
}
PRICES, CART, CRATE = (f"src/shop/{x}.java" for x in ("Prices", "Cart", "Crate"))
RENAME = {PRICES: ("total", "amount")}


def calls(*lines):
    return {
        "test/shop/New.java": "\n".join(["package shop;\nclass New { void f() {", *lines, "} }"])
    }


CASES = [
    Case(
        "every way to import",
        RENAME,
        calls("Prices.total(a, 1); // stale", "g(Prices::total); // stale")
        | {
            "A.java": "import shop.Prices;\nclass A { int a = Prices.total(b, 1); } // stale",
            "B.java": "import shop.*;\nclass B { int a = Prices.total(b, 1); } // stale",
            "C.java": "import static shop.Prices.total; // stale\nclass C {}",
            "D.java": "import static shop.Prices.*;\nclass D { int a = total(b, 1); } // stale",
            "E.java": "class E { int a = shop.Prices.total(b, 1); } // stale",
            PRICES: ("= 2;", "= 2;\nvoid g(int total) { total(a, total); } // stale"),
        },
    ),
    Case(
        "other things of the same name",
        RENAME,
        calls('other.Prices.total(); int total = 1; g(total, "Prices.total()"); // Prices.total()')
        | {
            "src/other/A.java": "package other;\nclass A { void f() { Prices.total(); } }",
            "src/shop/B.java": "package shop;\nimport x.Prices;\nclass B {{ Prices.total(); }}",
        },
    ),
    Case("a constant", {PRICES: ("RATE", "FEE")}, calls("g(Prices.RATE); // stale")),
    Case("a body", {PRICES: ("return 0", "return 1")}, calls("Prices.total(a, 1);")),
    Case("one more", {PRICES: ("tax", "tax, int b")}, calls("Prices.total(a, 1); // stale")),
    Case("one fewer", {PRICES: (", int tax", "")}, calls("Prices.total(a, 1); // stale")),
    Case(
        "one more overload",
        {PRICES: ("= 2;", "= 2;\nstatic int total(int[] items) {}")},
        calls("Prices.total(a, 1);"),
    ),
    Case(
        "one overload fewer",
        {PRICES: ("label(String", "title(String")},
        calls('Prices.label("a"); // stale', "Prices.label(1);"),
    ),
    Case(
        "now private",
        {PRICES: ("public static int", "private static int")},
        calls("Prices.total(a, 1); // stale"),
    ),
    Case(
        "a class",
        {"src/shop/Basket.java": ("Cart", "Basket")},
        calls("Cart a; // stale", "new Crate(1);") | {"A.java": "import shop.Cart; // stale"},
        moves={CART: "src/shop/Basket.java"},
    ),
    Case("a class in its old file", {CRATE: ("Crate", "Box")}, calls("new Crate(1); // stale")),
    Case("a removed class", {CRATE: None}, calls("new Crate(1); // stale")),
    Case(
        "another package",
        {"src/other/Crate.java": ("shop", "other")},
        calls("new Crate(1); // stale"),
        moves={CRATE: "src/other/Crate.java"},
    ),
    Case("another folder", {}, calls("new Crate(1);"), moves={CRATE: "core/shop/Crate.java"}),
    Case(
        "constructors",
        {CART: ("owner", "owner, int b"), CRATE: ("int a", "int a, int b")},
        calls(
            'new Cart("a"); // stale',
            "new Crate(1); // stale",
            'class A extends Cart { A() { super("a"); } } // stale',
        ),
    ),
    Case(
        "a method",
        {CART: ("add", "put", "size()", "count()", "RED", "ROSE", "run", "go")},
        calls(
            'var a = new Cart("a");',
            "a.add(1); // stale",
            "a.size(); // stale",
            "g(a.size); a.run();",
            "for (Crate b : all) b.add(1);",
            "g(Cart.Colour.RED); // stale",
            'new Cart("a") { void g() { add(1); } }; // stale',
        ),
    ),
    Case(
        "a class's own name, beside its constructor's",
        {CART: ("add", "put")},
        {CART: ("int size;", "int size;\nvoid g(Cart other) { other.add(1); } // stale")},
    ),
    Case(
        "a method moved up",
        {CART: ("public void add(int item) {}", "", "Base {}", "Base { void add(int item) {} }")},
        calls('new Cart("a").add(1);'),
    ),
    Case(
        "a method made into a static import",
        {
            CART: (
                "public void add(int item) {}",
                "",
                "util.List;",
                "util.List;\nimport static x.Y.add;",
            )
        },
        calls('new Cart("a").add(1); // stale') | {CART: ("int size;", "int size;\n{ add(1); }")},
    ),
    Case(
        "no longer public",
        {PRICES: ("public static int", "static int")},
        calls("Prices.total(a, 1);")
        | {"A.java": "class A {{ shop.Prices.total(a, 1); }} // stale"},
    ),
    Case(
        "imports made into a star",
        {CART: ("util.List", "util.*")},
        {CART: ("int size;", "int size;\nList<Cart> all;")},
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_new_use_of_the_old_form_is_stale(case):
    case.check(BASE)
