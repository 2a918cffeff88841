import pytest
from hypothesis import given
from hypothesis import strategies as st

from knoot.agents.intent import intent_of


@pytest.mark.parametrize(
    "prompt",
    [
        "Add token refresh to the login flow",
        "refactor",
        "Fix `parse_args()` in src/cli/main.py",
        "Reset the password form's layout",
        "Rename AbstractSingletonProxyFactoryBean2 to something shorter",
        "Move docs/architecture/decisions/0042-use-sqlite.md to the wiki",
        "the token is expired too early, find out why",
        "yes, and also rename the logger",
        "fix auth: users cannot sign in",
        "Fix the login bug; add tests;",
        "set retries = 3 in the client",
        "Make login() return early (see issue 12)",
        "import the CSV data from the billing export",
        "use postgres",
        "#123 is the issue to fix",
        "<Button> does not render on mobile, fix it",
        "--force flag should skip the prompt",
        "if the build fails, fix it",
        "the password is required on this form",
        "Handle GET /users/{id}",
        "TODO: cleanup",
        "Rotate the API key handling in config/v2",
        "修复登录页面的错误",
        "/review the open pull request",
    ],
)
def test_prose_is_kept(prompt):
    assert intent_of(prompt) == prompt


@pytest.mark.parametrize(
    "prompt",
    [
        *("yes", "Yes.", "y", "OK, go ahead!", "continue", "do it", "thanks", "2", "👍", "", " \n"),
        "<task-notification>\n<summary>Agent finished the job</summary>\n</task-notification>",
        "<system-reminder>Stop hook blocking error</system-reminder>",
        "Your task is to generate a very short title for a conversation.\n\nUser: fix the bug",
        "```python\nprint('the secret formula')\n```",
        "def total(items):\n    # add up all the prices\n    return sum(items)",
        "import os\nprint(os.environ)",
        "const total = items.reduce((a, b) => a + b);",
        '{\n  "name": "value"\n}',
    ],
)
def test_nothing_new_is_no_intent(prompt):
    assert intent_of(prompt) == ""


@pytest.mark.parametrize(
    ("prompt", "intent"),
    [
        ("Fix this:\n```js\nlet x = 1\n```\nand that", "Fix this"),
        ("```\ncode here, in a fence\n```\nWhy does it crash?", "Why does it crash?"),
        ("~~~\ncode\n~~~\nExplain it", "Explain it"),
        ("Fix this ```x = compute()``` please", "Fix this"),
        ("Fix this\n```\nnever closed", "Fix this"),
        ("def f(x):\n    return x\n\nSpeed this up", "Speed this up"),
        ("    indented(code)\n    more code here\nSpeed this up", "Speed this up"),
        ("Replace `if (a) { b(); }` with a guard", "Replace … with a guard"),
        ("Speed up this: def f(x): return x * 2", "Speed up this …"),
        (
            "if user.is_admin and not user.banned:\n    go()\nWhy is this false?",
            "Why is this false?",
        ),
        ("for item in items:\n    go()\n\nSpeed it up", "Speed it up"),
        ("public class Foo extends Bar\n{\n}\nAdd a getter here", "Add a getter here"),
        ("SELECT id, salary\nFROM staff of ours\n\nIndex this", "Index this"),
        ("ok\nNow split the parser", "Now split the parser"),
        ("<ide_selection>\nsome selected words here\n</ide_selection>\nTidy it", "Tidy it"),
        ("## Goal: ship\tthe \x1b[31mfix\r\nmore", "Goal: ship the fix"),
        ("Look at [Pasted text #1 +40 lines] today", "Look at today"),
    ],
)
def test_code_and_pastes_are_left_out(prompt, intent):
    assert intent_of(prompt) == intent


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("deploy with {}", "sk-ant-api03-" + "abcdefghijklmnop"),
        ("deploy with {}", "ghp_" + "a" * 36),
        ("deploy with {}", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("deploy with {}", "knt_" + "0123456789abcdef"),
        ("deploy with {}", "xoxb-" + "1234567890-abcdef"),
        ("deploy with {}", "eyJhbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl"),
        ("deploy with {}", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
        ("deploy with {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        ("deploy to postgres://app:{}@db/prod", "hunter"),
        ("deploy with DB_PASSWORD={} set", "hunter"),
        ("deploy with password: {}", "hunter"),
        ("deploy, the password is {}", "hunter2"),
        ('deploy, the password is "{}"', "correct horse"),
        ("deploy with --token {}", "hunter"),
        ("deploy with SECRET_KEY_BASE={}", "hunter"),
        ("deploy by curl -u admin:{} now", "hunter"),
        ("deploy by mysql -u root -p{}", "hunter"),
        ("deploy with token: {}", "abcdefghijklmnop"),
        ("deploy, the password is {}", "correcthorsebattery"),
        ("deploy with Authorization: Bearer {}", "abc123def456"),
        ("deploy " + "word " * 28 + "{}", "ghp_" + "b" * 36),
    ],
)
def test_secrets_are_masked(template, secret):
    intent = intent_of(template.format(secret))
    assert intent.startswith("deploy")
    assert secret[:6] not in intent
    assert secret[-6:] not in intent


def test_a_private_key_is_skipped():
    pem = "-----BEGIN RSA PRIVATE KEY-----\nabcdefgh\nijklmnop\n-----END RSA PRIVATE KEY-----"
    assert intent_of(f"{pem}\nInstall this key") == "Install this key"


@given(st.text(max_size=600))
def test_any_prompt_gives_one_short_line(prompt):
    intent = intent_of(prompt)
    assert len(intent) <= 160
    assert len(intent.splitlines()) <= 1
