"""What must not be remembered: credentials, and anything about the files that hold them.

Unlike `core.redact`, this refuses, so it has to leave talk about tokens and commit ids alone.
"""

import fnmatch
import re

from knoot.core import redact

_SECRET_FILES = """
    .env .env.* *.env .envrc *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx *.ppk *.tfstate
    *.tfvars id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc .npmrc .pypirc .pgpass .htpasswd
    .git-credentials kubeconfig credentials secrets .secrets .ssh .aws .gnupg service-account*.json
    .env-* .env_* .env~ *.env.* .dev.vars *.p8 *.keytab *.secret *.tfstate.* *.tfvars.json _netrc
    .kube .dockercfg .vault-token .s3cfg .boto .my.cnf
"""
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_FILES.split())))
_SECRET_DATA = re.compile(
    r"(.*[._-])?(credentials?|secrets?)([._-].*)?\.(json|ya?ml|toml|ini|txt|xml)"
)
_SAMPLE = re.compile(r".*\.(example|sample|template|dist|pub)")

_CODE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift|exs?|md|rst)")

_PASSWORD = r"pass(?:word|wd|phrase)|(?<=_)pass|pwd"
_NAME = rf"(?:{_PASSWORD}|secret|token|(?:api|access|secret|private|signing)[ _-]?key)"
_NAMED_VALUE = re.compile(
    rf"""(?P<name>{_NAME})(?:[_-](?:key|id|value))?["']?"""
    r"""(?P<joint>\s*[=:]\s*|(?:\s+(?:for|of|on)(?:\s+\S+){1,3}?)?\s+(?:is|to)\s+|\s+)"""
    r"""(?P<quote>["']?)(?P<value>[^\s"'`,;]{6,})(?P<is_last>(?=[ \t]*(?:\n|\Z)))?""",
    re.IGNORECASE,
)
# A variable, a gap to fill in, a path, or code that fetches the value.
_PLACEHOLDER = re.compile(
    r"\$\{?[A-Z_]\w*\}?$|\$[({]|[<{%\[(*]|[xX.*]+$|(?i:your[_-]|changeme|(pass(word)?|secret)$)"
    r"|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$|[a-z0-9_.~-]*/|[a-z_][\w.]*[(\[]|\w+(\.[a-z_]\w*)+$",
    re.ASCII,
)
# In prose: an algorithm, a format or an amount.
_DESCRIPTION = re.compile(
    r"(?i:base\d\d|argon2\w*|sha-?\d+|[ehpr]s\d{3}|aes-?\d*|rsa-?\d*|ed25519|x\.?509|oauth2|utf-?8"
    r"|pbkdf2|hmac|uuid\w*|pkcs#?\d+)(-[\w-]+)?$|\d{1,4}-?[a-z-]+$"
)
_IN_URL = re.compile(r"://[^/\s:@]*:(?P<value>[^/\s@]+)@")
_IN_COMMAND = re.compile(
    r"(?:\bcurl\b[^\n]{0,200}?\s(?:-u|--user)\s*[^\s:]+:|\b(?:mysql\w*|mariadb)\b[^\n]{0,200}?\s-p)"
    r"(?P<value>[^\s`'\"]+)"
)
_BEARER = re.compile(
    r"(?:authorization:\s*\w+\s+|\b(?:bearer|basic)\s+(?=\S*[\d=]))(?P<value>[\w.~+/=-]{16,})", re.I
)
_DOCUMENT_LINK = re.compile(
    r"https://(?:docs|drive)\.google\.com/\S+|https://(?:www\.)?(?:figma\.com|notion\.so)/\S+"
)
_HARMLESS_RUN = re.compile(r"[0-9a-f]{7,64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|sha\d+-.*")


def credential_in(text: str) -> str:
    """What it looks like, without repeating it. Empty if there is none."""
    if found := redact.KNOWN_FORMS.search(text):
        return "a private key" if found[0].startswith("-") else "an API key or token"
    places = {
        "a password in a URL": _IN_URL,
        "a password in a command": _IN_COMMAND,
        "an authorization header": _BEARER,
    }
    for what, pattern in places.items():
        if any(not _PLACEHOLDER.match(found["value"]) for found in pattern.finditer(text)):
            return what
    if any(map(_is_secret, _NAMED_VALUE.finditer(text))):
        return "a password or key with its value"
    runs = [run for run in redact.LONG_RUN.findall(_DOCUMENT_LINK.sub("", text)) if len(run) >= 28]
    if any(
        redact.looks_random(x) and not _HARMLESS_RUN.fullmatch(x.rpartition("/")[2]) for x in runs
    ):
        return "a long random key"
    return ""


def is_secret_file(path: str) -> bool:
    parts = path.lower().split("/")
    if _SAMPLE.fullmatch(parts[-1]) or _CODE.fullmatch(parts[-1]):
        return False
    named = [parts[-1], *(part for part in parts if part.startswith(".") or part == "secrets")]
    return any(map(_SECRET_NAME.match, named)) or bool(_SECRET_DATA.fullmatch(parts[-1]))


def _is_secret(found: re.Match[str]) -> bool:
    """In prose, a value is told from the next word by its digits, symbols or quotes."""
    value, joint = found["value"].rstrip(".:?"), found["joint"].strip()
    if _PLACEHOLDER.match(value) or _DESCRIPTION.match(value) or (not joint and len(value) < 16):
        return False
    is_password = re.fullmatch(_PASSWORD.replace("(?<=_)", ""), found["name"], re.IGNORECASE)
    is_set = joint == "=" or (joint == ":" and found["is_last"] is not None)
    is_odd = re.search(r"[\d!@#$%^&*+]", value.rstrip("!"))
    return bool(found["quote"] or is_odd or (is_set and (is_password or len(value) >= 16)))
