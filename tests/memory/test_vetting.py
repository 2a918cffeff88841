import pytest

from knoot.memory.vetting import credential_in, is_secret_file


@pytest.mark.parametrize(
    "text",
    [
        "password=hunter2",
        *("DB_PASS=s3cr3tValue99", "DB_PASSWORD=SUPERSECRET", "password=12345678"),
        *("password=$uperS3cret!", "password: Pa(ss)w0rd!", "password: correcthorse"),
        *("API_KEY=abcdefghijklmnopqrstuvwx", "postgres://u:12345678@h/db"),
        *("Authorization: Bearer abcdefghijklmnopqrstuvwxyz", "curl -u admin:hunter2pass host"),
        *("mysql -pS3cretPw1", "The password for staging is Xk9!mP2q"),
        "The staging password is Tr0ub4dor&3",
        'api_key: "f3k9s0d8f7g6h5j4"',
        "export AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEKEY",
        "use AKIAIOSFODNN7EXAMPLE",
        "ghp_" + "a1B2" * 9,
        "knt_" + "0f" * 24,
        "postgres://app:s3cr3t@db.internal/app",
        "Authorization: Bearer abcdef0123456789abcdef",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXk",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln",
        "token = 9f86d081884c7d659a2feaa0c55ad015",
    ],
)
def test_a_credential_is_recognised(text):
    assert credential_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "The token expires after 3600 seconds",
        *("The token is base64-encoded", "The access token is RS256-signed"),
        *("the password is argon2id hashed", "token: sha256 of the body", "mysql -p asks for it"),
        *("The API key is S3_API_KEY in the env", "Authorization: Bearer $ACCESS_TOKEN_VALUE"),
        "https://docs.google.com/document/d/1aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5z/edit",
        "Passwords are hashed with argon2id",
        "The API key is in the vault, under payments/stripe",
        "Set API_KEY=$STRIPE_KEY before running",
        "postgres://user:password@localhost/app is the form",
        "token = request.headers.get('x')",
        "Broken since 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "Tenant 123e4567-e89b-12d3-a456-426614174000 is the demo",
        "See src/components/UserProfileSettings2FA/index.tsx",
        "The secret is rotated every 90 days",
        "Use task-runner-configuration, and risk-assessment-module",
    ],
)
def test_talk_about_credentials_is_not_one(text):
    assert credential_in(text) == ""


def test_secret_files_are_known_by_their_names():
    secret = [".env", "api/.env.production", "tls/site.PEM", ".ssh/config", "k8s/secrets.yaml"]
    plain = [".env.example", "id_rsa.pub", "src/secrets.py", "src/keyboard.ts", "src/env.js"]
    plain += ["src/secrets/manager.py", "src/id_rsa_parser.py"]
    assert [path for path in secret + plain if is_secret_file(path)] == secret
