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
from knoot.core.text import one_line
from knoot.machine.home import file_name, home, write_private

log = logging.getLogger(__name__)

VARIABLE = "SSL_CERT_FILE"
HOW_TO_ENCRYPT = "Put the relay behind TLS, and use its https:// address."
_UNTRUSTED = "its certificate is not trusted"
_NO_TLS = "it does not speak TLS"
_NO_CERTIFICATE = "it offers no certificate for that name"
_ALERTS = {
    "WRONG_VERSION_NUMBER": _NO_TLS,
    "RECORD_LAYER_FAILURE": _NO_TLS,
    "TLSV1_ALERT_INTERNAL_ERROR": _NO_CERTIFICATE,  # as Caddy puts it
    "TLSV1_UNRECOGNIZED_NAME": _NO_CERTIFICATE,
}
_USE_ITS_NAME = "Address the relay by the name that its certificate is for."


def named_file() -> str:
    path = os.environ.get(VARIABLE)
    return os.path.abspath(path) if path else ""


def kept_file(relay: RelayAddress) -> str:
    try:
        return os.fsdecode((home() / _record(relay)).read_bytes())
    except OSError:
        return ""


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
        with suppress(OSError):  # `remedy` names it, if the system's store is not enough
            made.load_verify_locations(path)
    return made


def reason(error: BaseException | str) -> str:
    """Why a handshake failed. Empty for an error of another kind."""
    if isinstance(error, ssl.SSLCertVerificationError):
        why = one_line(getattr(error, "verify_message", None) or str(error))
        return f"{_UNTRUSTED}: {why.removesuffix('.')}"
    return _ALERTS.get(getattr(error, "reason", ""), "") if isinstance(error, ssl.SSLError) else ""


def remedy(relay: RelayAddress, why: str) -> str:
    """The fix for what `reason` gave, perhaps in another process. Empty for any other failure."""
    if why == _NO_TLS:
        return "Check the port, or write http:// before the address of a relay without TLS."
    if why == _NO_CERTIFICATE:
        return f"{_USE_ITS_NAME} If you did, its operator should read the proxy's log."
    if not why.startswith(_UNTRUSTED):
        return ""
    if "expired" in why or "not yet valid" in why:
        return "Check this machine's clock, or ask the relay's operator to renew it."
    if "mismatch" in why:
        return _USE_ITS_NAME
    fix = (
        f"Set {VARIABLE} to the certificate of the relay's CA, or add that to the system's "
        "trust store, then run this again."
    )
    return " ".join([*filter(None, map(_fault, files_for(relay))), fix])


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


def _fault(path: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        return f"{path} holds no certificate in PEM form."
    except OSError as error:
        return f"{path} cannot be read ({error.strerror})."
    return ""


def _record(relay: RelayAddress) -> str:
    return f"trust/{file_name(relay)}"
