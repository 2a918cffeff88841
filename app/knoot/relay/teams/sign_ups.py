"""Sign-ups that wait for the link that was mailed. Until it is opened, they hold nothing."""

from datetime import timedelta

from sqlmodel import Session, col, delete

from knoot.relay.errors import Denied
from knoot.relay.tables import SignUp, now
from knoot.relay.teams import accounts, lifecycle
from knoot.relay.teams.accounts import LINK_IS_DEAD, Proof
from knoot.relay.teams.tokens import digest, new_secret

LIFETIME = timedelta(days=1)


def begin(db: Session, team: str, proof: Proof, browser: str) -> str:
    """Returns the link's secret. `browser` is one that only the asking browser has."""
    db.exec(delete(SignUp).where(col(SignUp.expires) < now()))
    link = new_secret()
    db.add(
        SignUp(
            digest=digest(link),
            email=proof.email,
            team=team,
            password_hash=proof.password_hash,
            seal=digest(link + browser),
            expires=now() + LIFETIME,
        )
    )
    return link


def look_up(db: Session, link: str) -> SignUp:
    found = db.get(SignUp, digest(link))
    if found is None or found.expires <= now():
        raise Denied(404, f"{LINK_IS_DEAD} Sign in, or sign up again for a new one.")
    return found


def proof_for(waiting: SignUp, link: str, browser: str) -> Proof | None:
    """None in any other browser: whoever chose the password may not be who got the mail."""
    is_same = waiting.seal == digest(link + browser)
    return Proof(waiting.email, waiting.password_hash, is_new=True) if is_same else None


def finish(db: Session, link: str, mode: str, team: str, proof: Proof) -> str:
    """Returns a session."""
    lifecycle.check_registrant(db, mode, set_up_link="", is_operator=False)
    db.delete(look_up(db, link))
    return accounts.sign_up(db, mode, team, proof)
