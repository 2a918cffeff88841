"""Which certificates vouch for a relay, and the warning for one that has no TLS.

A hook or a service manager may start the daemon without the person's SSL_CERT_FILE. So the path
of a file that has vouched for a relay is kept, and counts for that relay alone.
"""

import logging
import os
import ssl
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from knoot.core.address import RelayAddress
from knoot.core.checkup import Fault
from knoot.core.text import one_line
from knoot.git.files import read_bytes
from knoot.machine.home import home, write_private
from knoot.machine.relay_files import file_name

log = logging.getLogger(__name__)

VARIABLE = "SSL_CERT_FILE"
HOW_TO_ENCRYPT = "Put the relay behind TLS, and use its https:// address."
_NO_TLS: tuple[Fault, str] = "no_tls", "it does not speak TLS"
_NO_CERTIFICATE: tuple[Fault, str] = "no_certificate", "it offers no certificate for that name"
_ALERTS = {
    "WRONG_VERSION_NUMBER": _NO_TLS,
    "RECORD_LAYER_FAILURE": _NO_TLS,
    "TLSV1_ALERT_INTERNAL_ERROR": _NO_CERTIFICATE,  # as Caddy puts it
    "TLSV1_UNRECOGNIZED_NAME": _NO_CERTIFICATE,
}
# In what OpenSSL or the system says of a certificate. A Mac's verifier gives other codes.
_COMPLAINTS: dict[str, Fault] = {
    "expired": "expired",
    "not yet valid": "expired",
    "mismatch": "mismatch",
}


def named_file() -> str:
    path = os.environ.get(VARIABLE)
    return os.path.abspath(path) if path else ""


def kept_file(relay: RelayAddress) -> str:
    return os.fsdecode(read_bytes(str(home() / _record(relay))))


def keep_file(relay: RelayAddress, path: str) -> None:
    write_private(_record(relay), os.fsencode(path), sync=True)


def files_for(relay: RelayAddress) -> list[str]:
    return [path for path in dict.fromkeys((named_file(), kept_file(relay))) if path]


def context(files: Iterable[str]) -> ssl.SSLContext:
    """The system's store, and these files.

    Make one for each connection: it is locked during a handshake, and a new one sees new files.
    """
    import truststore  # on macOS it loads the Security framework

    made = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path in files:
        with suppress(OSError):  # `how_to_trust` names it, if the system's store is not enough
            made.load_verify_locations(path)
    return made


def diagnose(error: BaseException | str) -> tuple[Fault, str] | None:
    """Why a handshake failed. None for an error of another kind."""
    if isinstance(error, ssl.SSLCertVerificationError):
        why = one_line(getattr(error, "verify_message", None) or str(error)).removesuffix(".")
        fault = next((x for words, x in _COMPLAINTS.items() if words in why), None)
        return fault or "untrusted", f"its certificate is not trusted: {why}"
    return _ALERTS.get(getattr(error, "reason", "")) if isinstance(error, ssl.SSLError) else None


def how_to_trust(relay: RelayAddress) -> str:
    fix = (
        f"Set {VARIABLE} to the certificate of the relay's CA, or add that to the system's "
        "trust store, then run this again."
    )
    return " ".join([*filter(None, map(_flaw, files_for(relay))), fix])


def is_exposed(relay: RelayAddress) -> bool:
    return not relay.secure and not relay.is_loopback


@cache  # once in a process is enough
def warn_if_exposed(relay: RelayAddress) -> None:
    """A command shows this on stderr, and the daemon in its log."""
    if is_exposed(relay):
        log.warning(
            "Warning: %s is not encrypted, so anyone on the network can read the key. %s",
            relay,
            HOW_TO_ENCRYPT,
        )


def _flaw(path: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        return f"{path} holds no certificate in PEM form."
    except OSError as error:
        return f"{path} cannot be read ({error.strerror})."
    return ""


def _record(relay: RelayAddress) -> str:
    return f"trust/{file_name(relay)}"
