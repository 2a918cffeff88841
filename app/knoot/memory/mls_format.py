"""The few fields of MLS messages (RFC 9420) that the library does not check or show."""

from dataclasses import dataclass

_PUBLIC_MESSAGE, _GROUP_INFO, _KEY_PACKAGE = 1, 4, 5
_MEMBER, _COMMIT, _BASIC_CREDENTIAL, _RATCHET_TREE, _LEAF = 1, 3, 1, 2, 1
_FROM_KEY_PACKAGE, _FROM_COMMIT = 1, 3


class Malformed(Exception):
    pass


@dataclass(frozen=True)
class Leaf:
    device: str  # its signature key, which is what MLS really holds it to
    identity: str  # what it calls itself

    @property
    def is_honest(self) -> bool:
        return self.device == self.identity


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def __bool__(self) -> bool:
        return self._at < len(self._content)

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._content):
            raise Malformed("the message ends early")
        self._at += size
        return self._content[self._at - size : self._at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def vector(self) -> bytes:
        """The top two bits of a length say how many bytes it has."""
        first = self.number(1)
        rest = self.take((1 << (first >> 6)) - 1)
        return self.take(int.from_bytes(bytes([first & 0x3F]) + rest))

    def skip_vectors(self, number: int) -> None:
        for _ in range(number):
            self.vector()


def is_members_commit(message: bytes) -> bool:
    """The library would also take a commit by which an outsider lets itself in."""
    reader = _open(message, _PUBLIC_MESSAGE)
    reader.vector()  # the group
    reader.take(8)  # the epoch
    if reader.number(1) != _MEMBER:
        return False
    reader.take(4)  # the sender's leaf
    reader.vector()  # authenticated data
    return reader.number(1) == _COMMIT


def leaf_of_package(message: bytes) -> Leaf:
    reader = _open(message, _KEY_PACKAGE)
    reader.take(4)  # the version and the cipher suite
    reader.vector()  # the init key
    return _leaf(reader)


def leaves_of_group(group_info: bytes) -> dict[int, Leaf]:
    """By their index."""
    reader = _open(group_info, _GROUP_INFO)
    reader.take(4)  # the version and the cipher suite
    reader.vector()  # the group
    reader.take(8)  # the epoch
    reader.skip_vectors(3)  # two hashes, and the group's extensions
    extensions = _Reader(reader.vector())
    while extensions:
        kind, content = extensions.number(2), extensions.vector()
        if kind == _RATCHET_TREE:
            return _leaves(_Reader(_Reader(content).vector()))
    raise Malformed("there is no ratchet tree")


def _leaves(nodes: _Reader) -> dict[int, Leaf]:
    leaves, position = {}, 0
    while nodes:
        is_present = nodes.number(1)
        if is_present and nodes.number(1) == _LEAF:
            leaves[position // 2] = _leaf(nodes)
        elif is_present:
            nodes.skip_vectors(3)  # a parent's key, hash and unmerged leaves
        position += 1
    return leaves


def _leaf(reader: _Reader) -> Leaf:
    reader.vector()  # the encryption key
    device = reader.vector()
    is_basic = reader.number(2) == _BASIC_CREDENTIAL
    identity = reader.vector()
    reader.skip_vectors(5)  # its capabilities
    source = reader.number(1)
    if source == _FROM_KEY_PACKAGE:
        reader.take(16)  # its lifetime
    elif source == _FROM_COMMIT:
        reader.vector()  # the parent's hash
    reader.skip_vectors(2)  # extensions, and the signature
    return Leaf(device.hex(), identity.hex() if is_basic else "")


def _open(message: bytes, wire_format: int) -> _Reader:
    reader = _Reader(message)
    if (reader.number(2), reader.number(2)) != (1, wire_format):
        raise Malformed("it is another kind of message")
    return reader
