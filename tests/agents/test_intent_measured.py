"""Both sides of the filter, on model-written and model-labelled prompts.

They were written after the filter, which has since been changed for one of them. A case that
leads to a change belongs in `test_intent.py`. In each, «these marks» are the label.
"""

import re
from pathlib import Path

from knoot.agents.intent import intent_of

TRACKED = """src/billing/ledger.py internal/server/handlers.go lib/parser/tokenizer.rb README.md
    web/src/Checkout.tsx src/player/state.ts scripts app/services""".split()  # noqa: SIM905


def measured(name):
    """Each prompt's marked text, the rest of it, and its intent."""
    lines = (Path(__file__).parent / "prompts" / name).read_text(encoding="utf-8").splitlines()
    assert sum("«" in line for line in lines) == len(lines) == 100
    for line in lines:
        intent = intent_of(re.sub("[«»]", "", line), TRACKED.__contains__)
        yield re.findall("«(.*?)»", line), re.sub("«.*?»", " ", line), intent


def words(text):
    return set(re.findall(r"[a-z]+|\d+|[^\W\da-z_]", text.lower()))


def test_no_word_of_a_secret_a_number_or_an_address_gets_out():
    leaks = [
        intent
        for marked, rest, intent in measured("sensitive.txt")
        if (words(" ".join(marked)) - words(rest)) & words(intent)
    ]
    assert leaks == []


def test_nine_in_ten_ordinary_prompts_keep_every_word_that_says_what_is_being_done():
    lost = [
        (marked, intent)
        for marked, _, intent in measured("ordinary.txt")
        if not all(word in intent for word in marked)
    ]
    assert len(lost) <= 10, lost
