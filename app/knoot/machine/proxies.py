"""The proxy on the way to a relay.

urllib and websockets each read the variables in a way of their own, and neither as curl does, for
which people set them. So the choice is made here, once, for both.
"""

import ipaddress
import socket
import urllib.request
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from msgspec import Struct

from knoot.core.address import RelayAddress

_PORTS = {"http": 80, "https": 443} | dict.fromkeys(
    ("socks", "socks5", "socks5h", "socks4", "socks4a"), 1080
)


class BadProxy(OSError):
    pass


class Proxy(Struct, frozen=True):
    scheme: str
    host: str
    port: int
    user: str = ""
    password: str = ""

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def url(self) -> str:
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@" * bool(self.user)
        return f"{self.scheme}://{login}{self}"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def tunnel(self, relay: RelayAddress, timeout: float | None) -> socket.socket:
        """Through SOCKS. Blocks. The proxy looks the name up, which this machine often cannot."""
        # Not python-socks: once that is installed, websockets loads it at each daemon's start.
        import socks  # type: ignore[import-untyped]

        try:
            made = socks.create_connection(
                (relay.host, relay.port),
                timeout,
                proxy_type=socks.SOCKS4 if self.scheme.startswith("socks4") else socks.SOCKS5,
                proxy_addr=self.host,
                proxy_port=self.port,
                proxy_rdns=self.scheme != "socks4",  # which takes only addresses
                proxy_username=self.user,
                proxy_password=self.password,
            )
        except socks.ProxyError as error:
            raise error.socket_err or error from None
        plain = socket.socket(fileno=made.detach())
        plain.settimeout(timeout)
        return plain


def for_relay(relay: RelayAddress) -> Proxy | None:
    """From the variables or, on a Mac that has none, the system's settings. Raises BadProxy."""
    if relay.is_loopback:
        return None
    named = urllib.request.getproxies()
    kinds = "https" if relay.secure else "http", "all", "socks"
    kind = next((kind for kind in kinds if named.get(kind, "").strip()), None)
    if kind is None or _is_exempt(relay, named.get("no", "")):
        return None
    return _parse(kind, named[kind].strip())


def _parse(kind: str, text: str) -> Proxy:
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        # Python gives a Mac's SOCKS proxy as http://host:port.
        scheme = "socks" if kind == "socks" and url.scheme == "http" else url.scheme
        is_whole = text.count("@") == url.netloc.count("@")  # else a login was taken for the host
        if scheme in _PORTS and url.hostname and is_whole:
            login = unquote(url.username or ""), unquote(url.password or "")
            return Proxy(scheme, url.hostname, url.port or _PORTS[scheme], *login)
    # Without the value, which may hold a password.
    raise BadProxy(f"{kind}_proxy is not like http://host:port or socks5://host:port")


def _is_exempt(relay: RelayAddress, no_proxy: str) -> bool:
    names = [name.removeprefix("*.").rstrip(".") for name in no_proxy.replace(",", " ").split()]
    for name in names:
        with suppress(ValueError):
            if ipaddress.ip_address(relay.host) in ipaddress.ip_network(name, strict=False):
                return True
    host = f"{relay.host}:{relay.port}"
    if not names:
        return bool(urllib.request.proxy_bypass(host))  # a Mac's own list
    return "*" in names or bool(
        urllib.request.proxy_bypass_environment(host, {"no": ",".join(names)})  # type: ignore[attr-defined]
    )
