"""Checks on what daemons send."""

import base64
import re

from knoot.relay.errors import Denied


def must_be_ids(*texts: str) -> None:
    if not all(re.fullmatch(r"[\w-]{0,64}", text, re.ASCII) for text in texts):
        raise Denied(400, "An id is at most 64 letters and digits. Upgrade knoot on this machine.")


def decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise Denied(400, "A binary field is not valid base64. Encode it again.") from None


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
