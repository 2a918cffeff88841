"""Mail, as `--json` gives it."""

from knoot.api.mail import Mail
from knoot.wording.mail import text

_WRITTEN = ("message", "mention", "question", "ticket", "reply", "answer")


def document(mail: Mail) -> dict[str, object]:
    letter = mail.letter
    return {
        "kind": letter.kind,
        "ts": letter.at,
        "from": letter.other.handle,
        "path": letter.path or None,
        "text": letter.text if letter.kind in _WRITTEN else None,
        "id": letter.about or None,
        "thread": letter.thread or None,
        "summary": text(mail).rstrip(),
    }
