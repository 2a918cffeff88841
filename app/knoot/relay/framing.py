"""The one kind of WebSocket frame that is common: a whole message. See RFC 6455, section 5.2."""

from websockets import frames

_WHOLE_TEXT, _WHOLE_BINARY = 0x81, 0x82  # FIN, no reserved bit, and the opcode
_MASKED = 0x80
_MASK_BYTES = 4
_TWO_BYTE_LENGTH, _EIGHT_BYTE_LENGTH = 126, 127

_unmask = frames.apply_mask  # type: ignore[attr-defined]  # in C, where that was built


def measure(received: bytearray) -> tuple[int, int]:
    """The sizes of the first frame's header and of its payload.

    It needs two bytes. The payload's size is 0 until the whole header has come.
    """
    length, mask = received[1] & ~_MASKED, _MASK_BYTES if received[1] & _MASKED else 0
    if length < _TWO_BYTE_LENGTH:
        return 2 + mask, length
    end = 4 if length == _TWO_BYTE_LENGTH else 10
    return end + mask, int.from_bytes(received[2:end]) if len(received) >= end else 0


def message_in(frame: bytearray, header: int) -> bytes | None:
    """None unless it is a whole message, masked as a client's must be."""
    if frame[0] in (_WHOLE_TEXT, _WHOLE_BINARY) and frame[1] & _MASKED:
        return _unmask(frame[header:], frame[header - _MASK_BYTES : header])
    return None


def text_frame(message: bytes) -> bytes:
    if (size := len(message)) < _TWO_BYTE_LENGTH:
        return b"%c%c%b" % (_WHOLE_TEXT, size, message)
    code, width = (_TWO_BYTE_LENGTH, 2) if size < 2**16 else (_EIGHT_BYTE_LENGTH, 8)
    return b"%c%c%b%b" % (_WHOLE_TEXT, code, size.to_bytes(width), message)
