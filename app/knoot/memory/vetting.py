"""What must not be remembered: credentials, and anything about the files that hold them."""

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


def credential_in(text: str) -> str:
    """What it looks like, without repeating it. Empty if there is none."""
    return next((secret.what for secret in redact.secrets_in(text)), "")


def is_secret_file(path: str) -> bool:
    parts = path.lower().split("/")
    if _SAMPLE.fullmatch(parts[-1]) or _CODE.fullmatch(parts[-1]):
        return False
    named = [parts[-1], *(part for part in parts if part.startswith(".") or part == "secrets")]
    return any(map(_SECRET_NAME.match, named)) or bool(_SECRET_DATA.fullmatch(parts[-1]))
