import pytest
from hypothesis import given
from hypothesis import strategies as st

from knoot.agents import intent

TRACKED = {"src", "src/auth.js", "src/cli", "config/v2", "docs/0042-zanzibar.md", "xq_7.c"}
PIECES = 'the key is as for dot at ( " ` - = . 12 Street in log to use 密码 a.b() /'


def intent_of(prompt):
    return intent.intent_of(prompt, TRACKED.__contains__)


@pytest.mark.parametrize(
    "prompt",
    [
        "Add token refresh to the login flow in src/auth.js",
        "refactor",
        "minimize images",
        "Check product.is_active, since the token is never refreshed",
        "Fix `parse_args()` in src/cli/main.py",
        "Reset the password form's layout",
        "Rename UserService to AccountService",
        "Move docs/0042-zanzibar.md and xq_7.c to the wiki",
        "the token is expired too early",
        "yes, and also rename the logger",
        "fix auth: users cannot sign in",
        "Fix the login bug; add tests;",
        "Add a foreign key from invoices to customers",
        "Store the API keys in the vault instead of the config file",
        "Make login() return early",
        "import the CSV data from the billing export",
        "use postgres",
        "Pass the logger in, and make the tests pass",
        "The login page is blank on Safari, find out why",
        "Fix The Broken Search On The Home Page",
        "Исправь ошибку в форме входа",
        "<Button> does not render on mobile, fix it",
        "--force flag should skip the prompt",
        "if the build fails, fix it",
        "the password is required on this form",
        "Handle GET /users/{id}",
        "TODO: cleanup",
        "Add OAuth login with Google",
        "Hash passwords with bcrypt",
        "Connect to Redis with TLS",
        "Make sure the password field gets focus",
        "Rotate the API key handling in config/v2",
        "修复登录页面的错误",
        "/review the open pull request",
    ],
)
def test_plain_words_and_tracked_paths_are_kept(prompt):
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
    ("prompt", "sent"),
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
def test_code_and_pastes_are_left_out(prompt, sent):
    assert intent_of(prompt) == sent


@pytest.mark.parametrize(
    ("prompt", "sent"),
    [
        ("Deploy to staging, the password is sunshine", "Deploy to staging, the password …"),
        ("Check the report, log in with admin and hunter", "Check the report, log in …"),
        ("Connect to the database, window is the password", "Connect to the database …"),
        ("Deploy with ghp_" + "a" * 36 + " today", "Deploy with … today"),
        ("Deploy to postgres://app:hunter@db/prod", "Deploy to …"),
        ("Call me on +44 20 7946 0958 when it is done", "Call me on … when it is done"),
        ("Set the limit to four thousand and deploy it", "Set the limit to … and deploy it"),
        ("Refund the order for jane.doe@example.com", "Refund the order for …"),
        ("Send the invoice to mark at example dot com", "Send the invoice to …"),
        ("Ship the order to 12 market street", "Ship the order to …"),
        ("Fix the address for twelve Park Place", "Fix the address for …"),
        ("The depot moved to Unit 7, Enterprise Way", "The depot moved to …"),
        ("Deliver it to 5 green view, flat 3", "Deliver it to …"),
        ("Open the console (user ops, pass window)", "Open the console (user …"),
        ("The backup is table river signal ladder", "The backup …"),
        ("Update the record for Mark Price", "Update the record for …"),
        ("Ping db.internal.example.com from the worker", "Ping … from the worker"),
        ("Read /home/mark/notes.md and private/notes.md first", "Read … and … first"),
        ("Summarize src/okafor-payslip.md for me", "Summarize … for me"),
        ("Fix src/auth.js:42 and add src/retry.js", "Fix src/auth.js and add src/retry.js"),
        ('Rename the "Okafor account" tab', "Rename the … tab"),
        ("Acesse com root e linux e atualize o arquivo", "… atualize o arquivo"),
        ("Napraw błąd w src/auth.js, wpisz window", "… src/auth.js …"),
        ("修复错误 密码是测试", "修复错误 …"),
        ("password:\nopen the window now", ""),
    ],
)
def test_whatever_is_not_known_to_be_harmless_leaves_a_gap(prompt, sent):
    assert intent_of(prompt) == sent


CUED = """
Check the dashboard, log in with admin and {}
Log in as admin / {} and check the report
Sign in to the console. Use demo and {}.
Test the login form with admin and {}
Connect to the database, {} is the password
Use {} as the password and run the migration
use {} to unlock the vault
use {} for the password
Run the import ({} is my password)
{}, that's the password
open table {} paper
{}
it is {}
try {}
Decrypt the backup with open table {} paper
Restore the dump, pasword {}
Restore the dump, pw {}
Restore the dump with user admin pass {}
Restore the dump with user admin {}
Restore the dump with creds admin {}
Restore the dump as root, {}
Restore the dump, DB_PASSWORD="open the {}"
Restore the dump with DB_PASSWORD {}
Restore the dump with --password {}
Restore the dump with mysql -u root -p{}
Restore the dump with mysql -u root -p {}
Restore the dump with sshpass -p {}
Restore the dump with admin:{}
Restore the dump with admin/{}
Set the password field to {}
Change the admin password to {}
The password for the staging box is {}
The password is wrong, use {}
Use {} to get in
Get into the db using {}
The db user is app and its password, {}, expired
Password {}. Fix the build
Fix the build (password {})
Fix the build [pw: {}]
Fix the build, password - {}
Fix the build, password -> {}
Fix the build, "password": "{}"
Fix the build, **password**: {}
Fix the build; the admin's password's {}
Fix the build with `password` {}
Fix the build with `--password {}`
Fix the build with `PASS {}`
Fix the build with `-p {}`
pass {}, fix the build
pin {}, fix the build
Fix the build with secret {}
Fix the build with code {}
Fix the build, the code: {}
Fix the build with the phrase open {} table
The magic word is {}
The thing you need to type at the login is {}
Type {} when asked for the password
Type {} into the password field
Enter {} in the password box
Fill in {} as password
{} works as the password
{} should be the password
Fix the build, {} = password
Try {}, it might be the password
The new password will be {}
The password field should contain {}
The token for the bot reads {}
Keys are {} and table
Passwords for staging and prod: {}, table
Authorize with {}
The admin login uses {}
The root account uses {}
Hit the API as admin with {}
u: admin p: {}
user/pass admin {}
Connect using {}
Open the vault with {}
The safe combination is {}
Check that my password {} works
Update the seed so the password hash matches {}
login robot {}, start the build
They live at the lower {}, correct the account
The password is never {} alone
Run the job as root with {}
Run the job as user okafor with {}
The password's {}, fix the login
The api key is {}
Call the service with token {}
Call the service with the token for staging, {}
the door code is {}
Fix the build. The secret word is {}
The answer to the security question is {}
My mother's maiden name is {}
Das Passwort ist {}, bitte den Fehler beheben
Fix the login, das Passwort ist {}
La contraseña es {}, corrige el error
Corrige le bug, le mot de passe est {}
Исправь ошибку, пароль {}
修复登录页面的错误,密码是{}
パスワードは {} です、バグを修正して
Fix the build, p a s s w o r d {}
Fix the build, parola {}
ssh into the box, when it asks type {}
Use the key "{}" for the request
Add the header Authorization: Bearer {}
The wifi is {}
login: admin {}
the login for staging is admin {}
Rotate the key to {}
Run the tests against staging (admin / {})
Run the tests against staging with account demo, {}
Fix the job; 2fa code {}
Check the seed phrase open table {} paper
Reset the user's password to {}
Get into the admin panel with {}
Access the staging site with {}
The zip is encrypted with {}
the password, {}, is not accepted
Why is the password {} rejected?
I tried {} but the password was rejected
Put {} in the password field
make {} the admin password
Replace {} with another in the password fixture
{}: the root password
Update the fixture so the default is {} for the password
The password reset page accepts {} as the new one
Log on with {}
Type {} at the sudo prompt
Enter {} when prompted
Run the query with -W {}
The router uses admin {}
Log in with github and {}
Log in with github {}
Test the restore with audit bridge {} draft about engine filter gate hybrid image label network
Send the package to 12 {} view
""".strip().splitlines()


@pytest.mark.parametrize("template", CUED)
def test_a_password_that_is_a_plain_word_stays_home(template):
    for password in ("window", "table", "marketing"):
        assert password in intent_of(f"Fix the {password} layout")
        assert password not in intent_of(template.format(password))


def test_few_paths_are_looked_up():
    asked = []
    intent.intent_of("Fix the tests and the docs", asked.append)
    assert asked == []
    intent.intent_of("Fix " + " ".join(f"x/y{n}.js" for n in range(100)), asked.append)
    assert 0 < len(asked) <= 6


def test_a_private_key_is_skipped():
    pem = "-----BEGIN RSA PRIVATE KEY-----\nabcdefgh\nijklmnop\n-----END RSA PRIVATE KEY-----"
    assert intent_of(f"{pem}\nInstall this key") == "Install this key"


@given(st.text(max_size=600) | st.lists(st.sampled_from(PIECES.split())).map(" ".join))
def test_any_prompt_gives_one_short_line(prompt):
    sent = intent_of(prompt)
    assert len(sent) <= 160
    assert len(sent.splitlines()) <= 1
