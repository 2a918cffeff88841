"""A relay's address, however people write it."""

import ipaddress
import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

DEFAULT_PORT = 7420
_SECURE = {"wss": True, "https": True, "ws": False, "http": False}
# What a browser shows of a relay. Any other path is a prefix, under which a proxy serves it.
_PAGE = r"/app(/.*)?|/status|/healthz|/readyz|/api(/whoami|/openapi\.json)?"
_WRAPPING = " \t\r\n\u00a0\u200b\ufeff\"'`<>\u2018\u2019\u201c\u201d"


class BadAddress(ValueError):
    pass


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _prefix_of(path: str) -> str:
    path = re.sub("^/+", "/", path).rstrip("/")
    if path.endswith("/ws"):
        return path.removesuffix("/ws").rstrip("/")
    return "" if re.fullmatch(_PAGE, path) else path


@dataclass(frozen=True)
class RelayAddress:
    """Equal for every spelling of one relay."""

    secure: bool
    host: str
    port: int
    prefix: str = ""

    @classmethod
    def parse(cls, text: str) -> "RelayAddress":
        text = text.lstrip(_WRAPPING).rstrip(f"{_WRAPPING}.,;")
        example = "Write it like wss://relay.example.com/ws."
        try:
            url = urlsplit(text if re.match(r"[^/]*://", text) else f"//{text}")
            host, port = (url.hostname or "").encode("idna").decode().removesuffix("."), url.port
        except ValueError:
            raise BadAddress(f"The relay's address is not a URL. {example}") from None
        if url.username is not None or re.search(r"(^|&)\w*(token|key)=|knt_", url.query):
            raise BadAddress("The relay's address must not hold a key. Give a key to `knoot join`.")
        prefix = _prefix_of(url.path)
        if (
            url.scheme not in (*_SECURE, "")
            or not re.fullmatch(r"[\w.:-]+", host)
            or not re.fullmatch(r"[\w./~%-]*", prefix, re.ASCII)
        ):
            raise BadAddress(f"{text!r} is not a relay's address. {example}")
        secure = _SECURE.get(url.scheme, not is_loopback(host))
        if host == "localhost" and not secure:  # under TLS the name must match the certificate
            host = "127.0.0.1"
        return cls(secure, host, port or (443 if secure else 80), prefix)

    @cached_property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def http(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self._location}"

    @cached_property
    def ws(self) -> str:
        return f"{'wss' if self.secure else 'ws'}://{self._location}/ws"

    @property
    def _location(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == (443 if self.secure else 80) else f":{self.port}"
        return f"{host}{port}{self.prefix}"

    def __str__(self) -> str:
        return self.ws


DEFAULT_RELAY = RelayAddress(secure=False, host="127.0.0.1", port=DEFAULT_PORT)
