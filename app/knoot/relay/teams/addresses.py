"""Mail addresses, however they are typed.

A new one is stored in its tidy form. One that is stored is never rewritten or judged again,
because logs and machines know a person by it.
"""

from contextlib import suppress

import email_validator
from email_validator import EmailNotValidError, ValidatedEmail
from sqlmodel import Session, col, or_, select

from knoot.core.text import mail_address
from knoot.relay.errors import Denied
from knoot.relay.tables import Account, Invitation, Member

MAX_CHARS = 254
_MAYBE_UNTIDY = r"[^ -~]|xn--|\.$"

# A relay on a private network has people at corp.local or localhost.
email_validator.SPECIAL_USE_DOMAIN_NAMES.clear()


def tidy(typed: str) -> str:
    """Equal for every spelling of one address. It takes any text."""
    plain = mail_address(typed.strip()[:MAX_CHARS])
    with suppress(EmailNotValidError):
        return _parse(plain).normalized.lower()
    return plain


def for_mail(address: str) -> str:
    """In ASCII where it can be, since not every mail server takes more."""
    with suppress(EmailNotValidError):
        return _parse(address.rstrip(".")).ascii_email or address
    return address


def spellings(
    db: Session, table: type[Account | Invitation | Member], typed: str, **where: object
) -> list[str]:
    """Those under which the table has this address, nearest to what was typed first."""
    exact, wanted, email = typed.strip().lower(), tidy(typed), col(table.email)
    is_candidate = or_(email == wanted, email.regexp_match(_MAYBE_UNTIDY))
    stored = db.exec(select(email).filter_by(**where).where(is_candidate).distinct())
    found = [x for x in stored if tidy(x) == wanted]
    return sorted(found, key=lambda x: (x != exact, x != wanted, x))


def for_storing(db: Session, typed: str) -> str:
    """The tidy form. Raises Denied unless it is an address, or someone here goes by it."""
    address = tidy(typed)
    try:
        if "/" in _parse(address).local_part:  # it could not be named in a URL's path
            raise EmailNotValidError("It cannot hold a slash.")
    except EmailNotValidError as error:
        if not any(spellings(db, table, typed) for table in (Member, Account, Invitation)):
            sentence = f"`email` is not an address such as ana@example.com. {error}"
            raise Denied(400, sentence) from None
    return address


def _parse(text: str) -> ValidatedEmail:
    return email_validator.validate_email(
        text, check_deliverability=False, globally_deliverable=False
    )
