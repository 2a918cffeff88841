import pytest

from tests.support.definitions import Case

BASE = {
    "src/lib.rs": "pub mod carts;\npub mod other;\npub mod prices;\npub use prices::label;",
    "src/prices.rs": """
        pub const RATE: u32 = 2;
        pub fn total(items: &[u32], tax: u32) -> u32 { 0 }
        pub fn label(text: &str) {}
        """,
    "src/carts/mod.rs": """
        pub struct Cart { size: u32 }
        pub struct Crate(u32);
        pub enum Colour { Red, Blue }
        pub trait Weigh { fn weight(&self) -> u32; }
        impl Cart {
            pub fn new() -> Self { Cart { size: 0 } }
            pub fn load() -> Result<Cart, ()> { todo!() }
            pub fn add(&mut self, item: u32) {}
            pub fn size(&self) -> u32 { self.size }
        }
        impl Crate { pub fn add(&mut self, thing: u32) {} }
        """,
    "src/other.rs": "pub fn total() {}",
}
LIB, PRICES, CARTS = "src/lib.rs", "src/prices.rs", "src/carts/mod.rs"
RENAME = {PRICES: ("total", "amount")}


def calls(*lines):
    return {"src/new.rs": "\n".join(["use crate::{carts::*, prices};\nfn f() {", *lines, "}"])}


CASES = [
    Case(
        "every way to import",
        RENAME,
        {
            "src/new.rs": """
                use crate::prices::total; // stale
                use super::{other, prices::{self, total as t}}; // stale
                fn f() {
                    crate::prices::total(&[], 1); // stale
                    prices::total(&[], 1); // stale
                    t(&[], 1); // stale
                    assert_eq!(total(&[], 1), 0); // stale
                    check!(crate::prices::total(&[], 1) => 0); // stale
                    println!("{:?}", vec![prices::total(&[], 1)]); // stale
                }
                """,
            "src/carts/deep.rs": "use super::super::prices::total; // stale",
            "tests/it.rs": "use my_shop::prices::total; // stale",
            "src/main.rs": "mod prices;\nfn main() { prices::total(&[], 1); } // stale",
            PRICES: "mod tests { use super::*; fn t() { total(&[], 1); } } // stale",
        },
    ),
    Case(
        "other things of the same name",
        RENAME,
        calls("crate::other::total(); library::prices::total();")
        | {
            PRICES: """
                fn a(total: fn()) { total(); } // total()
                fn b(x: X) { let total = x.total(); println!("total() {}", total); }
                fn c() { let total = total(&[], 1); } // stale
                """
        },
    ),
    Case("a constant", {PRICES: ("RATE", "FEE")}, calls("prices::RATE; // stale")),
    Case("a body", {PRICES: ("{ 0 }", "{ 1 }")}, calls("prices::total(&[], 1);")),
    Case("one more", {PRICES: ("tax:", "b: u8, tax:")}, calls("prices::total(&[], 1); // stale")),
    Case("one fewer", {PRICES: (", tax: u32", "")}, calls("prices::total(&[], 1); // stale")),
    Case(
        "an export",
        {PRICES: ("pub fn total", "fn total")},
        calls("prices::total(&[], 1); // stale") | {PRICES: "fn g() { total(&[], 1); }"},
    ),
    Case(
        "now for the crate only",
        {PRICES: ("pub fn total", "pub(crate) fn total")},
        calls("prices::total(&[], 1);") | {"tests/it.rs": "use my_shop::prices::total; // stale"},
    ),
    Case(
        "a re-export",
        {LIB: ("pub use prices::label;", "")},
        calls('crate::label(""); // stale', 'prices::label("");'),
    ),
    Case(
        "an alias left behind",
        {PRICES: ("pub fn total", "pub use self::amount as total;\npub fn amount")},
        calls("prices::total(&[], 1);"),
    ),
    Case(
        "a moved file",
        {LIB: ("prices", "costs")},
        {"src/new.rs": "use crate::prices::total; // stale\nuse crate::label;"},
        moves={PRICES: "src/costs.rs"},
    ),
    Case(
        "types",
        {CARTS: ("Cart", "Basket", "Red", "Rose", "Crate(u32", "Crate(u32, u32")},
        calls(
            "let a: Vec<Cart>; // stale",
            "Cart::new(); // stale",
            "match c { Colour::Red => 1, // stale",
            "          Colour::Blue => 2 };",
            "Crate(1); // stale",
        ),
    ),
    Case(
        "a method",
        {
            CARTS: (
                "add(&mut self, item",
                "put(&mut self, item",
                "fn size",
                "fn len",
                "weight",
                "mass",
            )
        },
        calls(
            "let mut a = Cart::new();",
            "a.add(1); // stale",
            "Cart::load()?.add(1); // stale",
            "assert!(a.size() > 0); // stale",
            "a.size;",
            "let a = Crate(1);",
            "a.add(1);",
            "fn g(x: &dyn Weigh) { x.weight(); } // stale",
        )
        | {"src/more.rs": "impl crate::carts::Cart { fn g(&self) { self.add(1) } } // stale"},
    ),
    Case(
        "a method's parameters",
        {CARTS: ("new()", "new(size: u32)", "item: u32", "")},
        calls("Cart::new(); // stale", "Cart::add(&mut a, 1); // stale", "Cart::load();"),
    ),
    Case(
        "a method's move",
        {
            CARTS: ("pub fn add(&mut self, item: u32) {}", ""),
            "src/carts/adding.rs": "impl super::Cart { pub fn add(&mut self, item: u32) {} }",
        },
        calls("Cart::new().add(1);"),
    ),
]
MANIFEST = {"Cargo.toml": '[package]\nname = "my-shop"'}


@pytest.mark.parametrize("manifest", [{}, MANIFEST], ids=["bare", "crate"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_new_use_of_the_old_form_is_stale(case, manifest):
    case.check(BASE | manifest)
