"""The framing that every client of the daemon uses.

    request   knoot/1 KIND META_SIZE BODY_SIZE \\n META BODY
    answer    SIZE \\n BYTES
    receipt   !

META is a list of fields, each ended by NUL: `D` and the working directory, `A` and an argument,
or `E` and a variable. The receipt says that the answer was printed; only then is its mail read.

The hook imports this, so only modules that are built in or loaded already may be imported here.
"""

import _socket
import os

SOCKET_NAME = "daemon.sock"
MAX_PAYLOAD_BYTES = 32 * 2**20
ABRIDGED = "KNOOT_ABRIDGED"  # set when the payload was bigger, and its long strings have been cut
DAEMON_SECONDS = 2.0
# No others, since the rest may be secrets. A hook adds those that the agents ask for.
FORWARDED = ("KNOOT_", "USER=", "LOGNAME=", "PATH=", "SHELL=")


def home_folder() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("KNOOT_HOME") or "~/.knoot"))


def connect(timeout: float | None) -> _socket.socket:
    """Raises OSError."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    connection.settimeout(timeout)
    path = os.path.join(home_folder(), SOCKET_NAME)
    try:
        if len(os.fsencode(path)) < 100:
            connection.connect(path)
        else:
            _connect_by_way_of(home_folder(), connection)
    except OSError:
        connection.close()
        raise
    return connection


def _connect_by_way_of(folder: str, connection: _socket.socket) -> None:
    """For a path that is too long to be a socket's address."""
    here = os.open(".", os.O_RDONLY)
    try:
        os.chdir(folder)
        connection.connect(SOCKET_NAME)
    finally:
        os.fchdir(here)
        os.close(here)


def frame(
    kind: str, arguments: list[str], body: bytes, more: dict[str, str] | None = None
) -> bytes:
    """`more` are variables, besides those of this process that are `FORWARDED`."""
    try:
        fields = [f"D{os.getcwd()}"]
    except OSError:
        fields = []
    fields += [f"A{argument}" for argument in arguments]
    own = {name: os.environ[name] for name in os.environ if f"{name}=".startswith(FORWARDED)}
    fields += [f"E{name}={value}" for name, value in (own | (more or {})).items()]
    meta = os.fsencode("".join(f"{field}\0" for field in fields))
    return f"knoot/1 {kind} {len(meta)} {len(body)}\n".encode() + meta + body


def exchange(
    connection: _socket.socket,
    kind: str,
    arguments: list[str],
    body: bytes,
    more: dict[str, str] | None = None,
) -> bytes:
    """Send one request and return the whole answer. Raises OSError."""
    connection.sendall(frame(kind, arguments, body, more))
    received = b""
    while chunk := connection.recv(2**20):
        received += chunk
        size, newline, answer = received.partition(b"\n")
        if newline and size == b"%d" % len(answer):
            return answer
    raise ConnectionResetError("the daemon hung up")


def ping(connection: _socket.socket) -> None:
    """Returns once the daemon has answered, as a frozen one does not. Raises OSError."""
    exchange(connection, "ping", [], b"")


def confirm(connection: _socket.socket) -> None:
    try:  # noqa: SIM105 (contextlib is too slow to import)
        connection.send(b"!")
    except OSError:
        pass  # the mail comes again, which is better than losing it
