import pytest

from tests.support.definitions import Case

BASE = {
    "shop/prices.go": """
        package shop
        const Rate = 2
        func Total(items []int, tax int) int { return 0 }
        func Label(text string) {}
        """,
    "shop/carts.go": """
        package shop
        type Cart struct{ Owner string }
        type Crate struct{}
        type Sizer interface{ Size() int }
        func NewCart() (*Cart, error) { return nil, nil }
        func (c Crate) Add(thing int) {}
        """,
    "shop/adding.go": "package shop\nfunc (c *Cart) Add(item int) {}",
    "other/other.go": "package other\nfunc Total() {}",
}
PRICES, CARTS, ADDING = "shop/prices.go", "shop/carts.go", "shop/adding.go"
RENAME = {PRICES: ("Total", "Amount")}


def calls(*lines):
    return {
        "main.go": "\n".join(['package main\nimport "example.com/m/shop"\nfunc f() {', *lines, "}"])
    }


CASES = [
    Case(
        "every way to import",
        RENAME,
        calls("shop.Total(nil, 1) // stale")
        | {
            "a/a.go": 'package a\nimport s "example.com/m/shop"\nvar x = s.Total // stale',
            "b/b.go": 'package b\nimport . "example.com/m/shop"\nvar x = Total // stale',
            "shop/new.go": "package shop\nvar x = Total(nil, 1) // stale",
        },
    ),
    Case(
        "other things of the same name",
        RENAME,
        {
            "other/new.go": "package other\nfunc f() { Total() }",
            "shop/new.go": """
                package shop
                import "example.com/m/other"
                func a(Total func()) { Total(); other.Total() } // Total()
                func b() { Total := 1; _ = T{Total: Total}; _ = "Total()" }
                func c() { Total := Total(nil, 1) } // stale
                """,
        },
    ),
    Case("a constant", {PRICES: ("Rate", "Fee")}, calls("_ = shop.Rate // stale")),
    Case("a body", {PRICES: ("return 0", "return 1")}, calls("shop.Total(nil, 1)")),
    Case(
        "more, if wanted", {PRICES: ("tax int", "tax int, b ...int")}, calls("shop.Total(nil, 1)")
    ),
    Case("one more", {PRICES: ("tax int", "tax, b int")}, calls("shop.Total(nil, 1) // stale")),
    Case("one fewer", {PRICES: (", tax int", "")}, calls("shop.Total(nil, 1) // stale")),
    Case("a parameter's name", {PRICES: ("tax", "vat")}, calls("shop.Total(nil, 1)")),
    Case("a parameter's type", {PRICES: ("string", "int")}, calls('shop.Label("a") // stale')),
    Case(
        "a move within the package",
        {PRICES: ("func Label(text string) {}", ""), CARTS: "func Label(text string) {}"},
        calls('shop.Label("a")'),
    ),
    Case("a renamed file", {}, calls("shop.Total(nil, 1)"), moves={PRICES: "shop/costs.go"}),
    Case(
        "a move to another package",
        {},
        calls("shop.Total(nil, 1) // stale"),
        moves={PRICES: "other/prices.go"},
    ),
    Case(
        "a moved package",
        {},
        calls("shop.Total(nil, 1) // stale") | {CARTS: "var a = Total(nil, 1)"},
        moves={x: x.replace("shop", "internal/shop") for x in (PRICES, CARTS, ADDING)},
    ),
    Case("a field", {CARTS: ("Owner", "Buyer")}, calls('_ = shop.Cart{Owner: "a"} // stale')),
    Case(
        "a removed file",
        {PRICES: None, ADDING: None},
        calls("shop.Total(nil, 1) // stale", "new(shop.Cart).Add(1) // stale"),
    ),
    Case(
        "a type",
        {CARTS: ("Cart ", "Basket ", "*Cart", "*Basket"), ADDING: ("Cart", "Basket")},
        calls(
            "var a shop.Cart // stale",
            "_ = &shop.Cart{} // stale",
            "c, _ := shop.NewCart()",
            "c.Add(1)",
        ),
    ),
    Case(
        "an alias left behind",
        {CARTS: ("Crate", "Box", "type Sizer", "type Crate = Box\ntype Sizer")},
        calls("shop.Crate{}.Add(1)"),
    ),
    Case(
        "a method",
        {ADDING: ("Add", "Put"), CARTS: ("Size()", "Len()")},
        calls(
            "a, err := shop.NewCart()",
            "a.Add(1) // stale",
            "b := &shop.Crate{}",
            "b.Add(1)",
            "var c []shop.Sizer",
            "for _, x := range c { x.Size() } // stale",
            "type big struct{ *shop.Cart }",
            "big{}.Add(1) // stale",
        )
        | {"shop/new.go": "package shop\nfunc (c *Cart) two() { c.Add(2) } // stale"},
    ),
    Case(
        "a method's move",
        {ADDING: None, PRICES: "func (c *Cart) Add(item int) {}"},
        calls("new(shop.Cart).Add(1)"),
    ),
]


@pytest.mark.parametrize(
    "manifest", [{}, {"go.mod": "module example.com/m"}], ids=["bare", "module"]
)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_new_use_of_the_old_form_is_stale(case, manifest):
    case.check(BASE | manifest)


def test_a_library_is_told_from_a_folder_of_its_name():
    ours = {"a/a.go": 'package a\nimport "elsewhere.org/shop"\nvar x = shop.Total'}
    case = Case("", RENAME, ours | calls("shop.Total(nil, 1) // stale"))
    case.check(BASE | {"go.mod": "module example.com/m"})
