import pytest

from knoot.core.redact import MASK, mask_secrets
from tests.core.fuzz_redact import PIECES

CODE = """
token = request.headers["x"]
token = request.headers.get("Authorization", "").removeprefix("Bearer ")
const token = await getToken(user);
const apiKey = process.env.API_KEY;
api_key = os.environ["API_KEY"]
api_key = os.getenv("API_KEY", "")
password = getpass("Password: ")
password = input("Enter your password: ")
password = form.cleaned_data["password1"]
password = password1_field
self.password = hash_password(password)
user = authenticate(username=username, password=password)
connect(host=host, password=pw, token=token)
client = Client(api_key=settings.API_KEY)
SECRET_KEY = config("SECRET_KEY")
SECRET_KEY=os.environ["SECRET_KEY"]
def login(user: str, password: str) -> Token:
password: string;
password: SecretStr
password: z.string().min(8),
password: req.body.password,
password: ${{ secrets.DB_PASSWORD }}
password: "Password is required",
type={hidden ? "password" : "text"}
<input type="password" name="password" />
token := r.Header.Get("X-Token")
let token: Option<String> = None;
let secret = Secret::new(value);
token = tokens[i + 1]
token = None
if token == "EOF":
if token == "(":
token_type = "bearer"
max_tokens = 4096
MAX_TOKENS=4096
TOKEN_URL=https://example.com/oauth/token
PORT=8080
key = "user:%d" % user.id
cache_key = f"user:{user.id}"
sorted(rows, key=lambda row: row.id)
auth = HTTPBasicAuth(user, password)
secret = secrets.token_hex(32)
secret = get_secret("billing")
headers = {"Authorization": f"Bearer {token}"}
curl -H "Authorization: Bearer $TOKEN" -u "$USER:$PASSWORD" https://example.com
export API_KEY=$STRIPE_KEY
API_KEY=<your key>
url = f"postgres://{user}:{password}@{host}/app"
git clone ssh://git@example.com/app.git
from huggingface_hub import hf_hub_download
echo $npm_package_version
passed = passes + bypass
$password = $_POST['password'];
UPDATE users SET password = $1 WHERE id = $2
Fixed in 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b, for 123e4567-e89b-12d3-a456-426614174000.
The password is hashed. The password is wrong. The token is valid for 3600 seconds.
Use basic authentication, with the --password flag.
The password is checked in src/components/UserProfileSettings2FA/index.tsx
password: str = Field(min_length=8)
password = Column(String(128))
password = password2
password VARCHAR(255) NOT NULL,
token = Token(kind=1, text="x")
secret = Fernet(key1)
token: Uint8Array
password: !vault |
password: 'required|min:8'
showPassword: "Show"
fetch(url, { credentials: "include" })
"jsonwebtoken": "^9.0.2",
const API_KEY = "x-api-key";
SORT_KEY=name
class="sk-circle-loader"
http://localhost:3000?email=a@example.com
The token is base64url-encoded.
<password>${env.DB_PASSWORD}</password>
requests.get(url, auth=(user, password))
const secret = process.env.JWT_SECRET || "";
name = token or "anonymous"
- `password`: required
**Password:** at least 8 characters
`token`: the caller's token
Set `password` to `None`.
""".strip().splitlines()


@pytest.mark.parametrize("line", CODE)
def test_code_survives(line):
    assert mask_secrets(line) == line


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Use {} for it", "sk-ant-api03-" + "abcdefghijklmnop"),
        ("Use {} for it", "ghp_" + "a" * 36),
        ("Use {} for it", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("Use {} for it", "knt_" + "0123456789abcdef"),
        ("Use {} for it", "xoxb-" + "1234567890-abcdef"),
        ("Use {} for it", "eyJhbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl"),
        ("Use {} for it", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        ("{}\nThat is all", "-----BEGIN RSA PRIVATE KEY-----\nabcd\n-----END RSA PRIVATE KEY-----"),
        ("postgres://app:{}@db/prod", "hunter"),
        ("postgres://app:{}@db/prod", "p@ss.word"),
        ("redis://:{}@cache", "hunter"),
        ("Server=db;Password={};Port=1", "sunshine"),
        ('password = "{}"', "correct horse"),
        ('password: str = "{}"', "hunter"),
        ("const dbPassword = '{}';", "hunter"),
        ('{{"user": "ana", "password": "{}"}}', "hunter"),
        ('env["DB_PASS"] = "{}"', "hunter"),
        ('if password == "{}":', "hunter"),
        ("'password' => '{}',", "hunter"),
        ('user.setPassword("{}")', "hunter"),
        ('os.getenv("DB_PASSWORD", "{}")', "hunter"),
        ('connect(token=token, password="{}")', "hunter"),
        ('api_key = "{}"', "abcdef"),
        ('SECRET_KEY = b"{}"', "not very random"),
        ('token := "{}"', "t0k3n-x"),
        ("token = {}", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
        ("PORT=80\nDB_PASSWORD={}\nDEBUG=1", "sunshine"),
        ("export STRIPE_KEY={}", "abc"),
        ('JWT_SECRET="{}"', "keyboard cat"),
        ("SECRET_KEY_BASE={}", "hunter"),
        ("PGPASSWORD={} psql", "hunter"),
        ("db:\n  password: {}\n  port: 1", "sunshine"),
        ("The password is {}.", "sunshine"),
        ("The password is `{}` there", "sunshine"),
        ("The password for staging is {} now", "Tr0ub4dor&3"),
        ("Log in with password {} first", "hunter2"),
        ("deploy --token {} now", "hunter2"),
        ("curl -u admin:{} host", "hunter"),
        ("mysql -u root -p{}", "hunter"),
        ("Authorization: Bearer {}", "abc123def456"),
        ("**Password:** {}", "hunter2"),
        ("- **Password**: `{}`", "sunshine"),
        ("`API_KEY`: `{}`", "abc123"),
        ("`DB_PASSWORD` is set to `{}`", "sunshine"),
        ("<password>{}</password>", "hunter"),
        ('<add key="ApiKey" value="{}" />', "abc123"),
        ("- name: DB_PASSWORD\n  value: {}", "hunter2"),
        ("ENV API_TOKEN {}", "f00dbabe1234"),
        ('STRIPE_KEY = "{}"', "abc123"),
        ('process.env.JWT_SECRET || "{}"', "keyboard cat"),
        ('password = r"{}"', "hunter"),
        ('password = """{}"""', "hunter"),
        ("auth: {{ user: 'ana', pass: '{}' }}", "hunter"),
        ('get(url, auth=("ana", "{}"))', "hunter"),
        ("CREATE USER app IDENTIFIED BY '{}';", "hunter"),
        ("redis-cli -h cache -a {} ping", "hunter"),
        ("requirepass {}", "hunter"),
        ("app:{}@tcp(db:3306)/app", "hunter"),
        ("AccountName=x;AccountKey={};", "abc123=="),
    ],
)
def test_a_literal_secret_is_masked_and_nothing_else(template, secret):
    assert mask_secrets(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize("piece", PIECES)
def test_a_secret_is_found_after_any_amount_of_what_only_starts_like_one(piece):
    """`make fuzz` times the same at four times the length."""
    assert mask_secrets(f"{piece * (8_000 // len(piece))}\n\nDB_PASS=hunter").endswith(f"={MASK}")
