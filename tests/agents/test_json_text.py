import json

from hypothesis import given
from hypothesis import strategies as st

from knoot.agents.install.json_text import rewrite, without_comments

NAMES = st.sampled_from(["a", "b", "http://c", '"/*'])
VALUES = st.recursive(
    st.integers(0, 2) | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(NAMES, VALUES)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 2]), st.sampled_from(["", " // n\n", "/* n */"]))
def test_the_text_holds_the_new_value(old, new, indent, comment):
    text = json.dumps(old, indent=indent, separators=(f",{comment}", ": "))
    text = f"{text[:-1]}{comment}}}"
    assert json.loads(without_comments(rewrite(text, new))) == new
    assert rewrite(text, old) == text


def test_what_is_added_is_laid_out_like_its_neighbours():
    old = {"a": [{"b": 1}], "c": {}}
    new = {"a": [{"b": 1}, {"d": [2]}], "c": {"e": 3}, "f": {"g": 4}}
    assert rewrite(json.dumps(old, indent="\t"), new) == json.dumps(new, indent="\t")


def test_a_comment_outlives_what_it_stood_in():
    text = '{\n  "a": 1, // one\n  "b": {\n    // "off": 0,\n    "c": 2\n  }\n}'
    assert rewrite(text, {"a": 1}) == '{\n  "a": 1 // one\n  // "off": 0,\n}'
