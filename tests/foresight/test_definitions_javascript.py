import pytest

from tests.support.definitions import Case

BASE = {
    "lib/prices.js": """
        export const RATE = 2;
        export function total(items, tax = 0) { return items.length; }
        export const label = (text) => text;
        export const pages = function* (size) {};
        function hidden(a) {}
        export { hidden as shown };
        export default function price(item) {}
        """,
    "lib/carts.js": """
        export class Cart {
          constructor(owner) {}
          add(item) {}
          static empty() {}
        }
        export class Crate { add(thing) {} }
        export const api = { load(id) {} };
        """,
    "lib/index.js": "export * from './prices.js';\nexport { Cart } from './carts';",
    "lib/old.cjs": """
        function parse(text) {}
        const print = function (tree) {};
        module.exports = { parse, show: print, check(tree) {} };
        """,
    "lib/older.js": "exports.scan = function (text) {};",
    "lib/one.js": "class One { constructor(a) {} run() {} }\nmodule.exports = One;",
    "lib/other.js": "export function total(items) {}",
    "app.js": "import { total } from './lib/prices.js';\nconsole.log(total([1]));",
}
PRICES, CARTS = "lib/prices.js", "lib/carts.js"
RENAME = {PRICES: ("total", "amount"), "app.js": ("total", "amount")}


def calls(*lines, path="new.js"):
    imports = "import * as prices from './lib/prices';", "import * as carts from './lib/carts';"
    return {path: "\n".join([*imports, *lines])}


CASES = [
    Case(
        "every way to import",
        RENAME,
        calls(
            "import { total } from './lib'; // stale",
            "import { total as t } from './lib/prices.js'; // stale",
            "export { total as sum } from './lib/prices'; // stale",
            "prices.total([]); // stale",
            "t([]); // stale",
            "const { total: u } = await import('./lib/prices.js'); // stale",
        )
        | {"app.js": "total([2]); // stale", PRICES: "const all = { total }; // stale"},
    ),
    Case(
        "other things of the same name",
        RENAME,
        {
            "new.js": "import { total } from './lib/other';\ntotal([]);",
            "library.js": "import { total } from 'prices';\ntotal([]);",
            "app.js": """
                function a(total) { return total(); } // total()
                function b({ total }) { return [total, { total: 1 }, "total()"]; }
                const c = (x) => { const total = 1; return total + x.total(); };
                const d = () => total([]); // stale
                """,
        },
    ),
    Case("a use that was there", RENAME, {"app.js": ("console.log(", "alert(\n")}),
    Case("a constant", {PRICES: ("RATE", "FEE")}, calls("prices.RATE; // stale")),
    Case("a body", {PRICES: ("length", "size")}, calls("prices.total([]);")),
    Case("an optional parameter", {PRICES: ("= 0", "= 0, b = 1")}, calls("prices.total([]);")),
    Case(
        "a required parameter",
        {PRICES: ("items, ", "items, unit, ", "(text)", "(text, width)")},
        calls("prices.total([]); // stale", "prices.total([], 1);", "prices.label(a); // stale"),
    ),
    Case("a generator", {PRICES: ("(size)", "()")}, calls("prices.pages(1); // stale")),
    Case(
        "a removed parameter",
        {PRICES: (", tax = 0", "")},
        calls("prices.total([], 1); // stale", "prices.total([]);"),
    ),
    Case(
        "an export",
        {PRICES: ("export function total", "function total")},
        calls("prices.total([]); // stale") | {PRICES: "total([]);"},
    ),
    Case(
        "an alias left behind",
        {PRICES: ("export function total", "export { amount as total };\nexport function amount")},
        calls("prices.total([]);"),
    ),
    Case(
        "the name behind an export",
        {PRICES: ("hidden", "secret", "function price", "function cost")},
        calls("import price from './lib/prices';", "prices.shown(price(1));")
        | {PRICES: "hidden(1); // stale"},
    ),
    Case(
        "a default export's parameters",
        {PRICES: ("price(item)", "price(item, count)")},
        calls("import cost from './lib/prices';", "cost(1); // stale"),
    ),
    Case(
        "a default export",
        {PRICES: ("export default", "export")},
        calls("import cost from './lib/prices'; // stale"),
    ),
    Case(
        "a re-export",
        {"lib/index.js": ("export { Cart } from './carts';", "")},
        calls("import { Cart } from './lib'; // stale", "new carts.Cart(1);"),
    ),
    Case(
        "a move that the barrel hides",
        {"lib/index.js": ("prices", "costs")},
        {"new.js": "import { total } from './lib';\nimport './lib/prices'; // stale"},
        moves={PRICES: "lib/costs.js"},
    ),
    Case("a file now typed", {}, calls("prices.total([]);"), moves={PRICES: "lib/prices.ts"}),
    Case("half an edit", {PRICES: ("total(items, tax = 0) {", "(")}, calls("prices.total([]);")),
    Case(
        "a component",
        {CARTS: ("Cart ", "Basket ")},
        calls("const a = <carts.Cart />; // stale", "const b = <carts.Crate />;", path="new.jsx"),
    ),
    Case(
        "a constructor",
        {CARTS: ("owner", "owner, size")},
        calls(
            "new carts.Cart(1); // stale",
            "class A extends carts.Cart { constructor() { super(1); } } // stale",
        ),
    ),
    Case(
        "a method",
        {CARTS: ("add(item)", "put(item)", "empty", "none", "load", "get")},
        calls(
            "const held = new carts.Cart(1);",
            "held.add(1); // stale",
            "carts.Cart.empty(); // stale",
            "carts.api.load(1); // stale",
            "new carts.Crate().add(1); new Set().add(1);",
            "class A extends carts.Cart { f() { this.add(1); } } // stale",
            "class B extends carts.Cart { f() { return { g() { this.add(1); } }; } }",
        ),
    ),
    Case(
        "CommonJS",
        {"lib/old.cjs": ("parse", "read", "check", "test"), "lib/older.js": ("scan", "lex")},
        {
            "new.js": """
                const { parse } = require('./lib/old.cjs'); // stale
                const old = require('./lib/old.cjs');
                parse(''); // stale
                old.check(1); // stale
                old.show(1);
                require('./lib/older').scan(''); // stale
                """
        },
    ),
    Case(
        "CommonJS parameters",
        {"lib/old.cjs": ("(text", "(text, a", "(tree", "(tree, a"), "lib/one.js": ("(a", "(a, b")},
        {
            "new.js": """
                const { parse, show } = require('./lib/old.cjs');
                const Single = require('./lib/one');
                parse(''); // stale
                show(1); // stale
                new Single(1); // stale
                """
        },
    ),
    Case(
        "a CommonJS export",
        {"lib/old.cjs": ("{ parse, ", "{ "), "lib/one.js": ("One", "Only")},
        {
            "new.js": """
                const { parse } = require('./lib/old.cjs'); // stale
                const One = require('./lib/one');
                new One(1).run();
                """
        },
    ),
]

TYPED = {
    "src/shapes.ts": """
        export interface Shape { area(scale: number): number; }
        export type Id = string;
        export enum Colour { Red, Blue }
        export class Square implements Shape {
          constructor(private side: number) {}
          area(scale: number): number { return this.side; }
        }
        export function draw(shape: Shape, colour?: Colour): Promise<Square> {}
        export function find(id: string): void;
        export function find(id: string, all: boolean): void;
        export function find(...all: unknown[]) {}
        export const name = (id: string): string => id;
        export namespace Units { export const INCH = 1; }
        """,
    "src/index.ts": "export * from './shapes';",
}
SHAPES = "src/shapes.ts"


def typed(*lines):
    return {"src/new.tsx": "\n".join(["import * as s from './index.js';", *lines])}


TYPED_CASES = [
    Case(
        "types",
        {SHAPES: ("Shape", "Form", "Id ", "Key ", "Red", "Rose", "INCH", "FOOT")},
        typed(
            "import type { Shape } from '@/shapes'; // stale",
            "let a: Shape[]; // stale",
            "let b: s.Id; // stale",
            "function c<Shape>(x: Shape) {}",
            "s.Colour.Red; // stale",
            "s.Colour.Blue;",
            "s.Units.INCH; // stale",
        ),
    ),
    Case(
        "an export",
        {SHAPES: ("export interface", "interface")},
        typed("let a: s.Shape; // stale") | {SHAPES: "let b: Shape;"},
    ),
    Case(
        "a star export",
        {"src/index.ts": ("export * from './shapes';", "")},
        typed("let a: s.Shape; // stale", "import { Shape } from './shapes';"),
    ),
    Case(
        "a method",
        {SHAPES: ("area", "size")},
        typed(
            "function a(x: s.Shape | null) { x!.area(1); } // stale",
            "async function b() { (await s.draw(x)).area(1); } // stale",
            "class C { constructor(private x: s.Square) {} f() { this.x.area(1); } } // stale",
            "function d(xs: s.Shape[]) { for (const x of xs) x.area(1); } // stale",
            "function e(x: { area(n: number): void }) { x.area(1); }",
        ),
    ),
    Case("an optional parameter", {SHAPES: ("Colour)", "Colour, b?: Id)")}, typed("s.draw(x);")),
    Case(
        "a declared type",
        {SHAPES: ("name = (id: string)", "name: (id: string) => string = (id, more)")},
        typed("s.name('a');"),
    ),
    Case(
        "parameters",
        {
            SHAPES: (
                "colour?",
                "colour",
                "private side: number",
                "",
                "(id: string):",
                "(id: number):",
            )
        },
        typed(
            "s.draw(x); // stale",
            "s.draw(x, y);",
            "new s.Square(1); // stale",
            "s.name('a'); // stale",
        ),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_new_use_of_the_old_form_is_stale(case):
    case.check(BASE)


@pytest.mark.parametrize("case", TYPED_CASES, ids=str)
def test_typescript_adds_types(case):
    case.check(TYPED)
