"""A queued message that the relay refuses goes back to its sender, and no further."""

from datetime import UTC, datetime

from knoot.core.commands import Send
from knoot.daemon.sync.mirror import Mirror, Pending

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def test_a_message_bounces_whatever_it_says_and_a_bounce_does_not():
    message = Send(name="ana", to="bo", text="Not delivered yet, sorry")
    bounce = Mirror().bounce(Pending("1", NOW, message), "Nobody is called bo.")
    assert bounce.text == f"Not delivered to bo. Nobody is called bo. It said: {message.text}"
    assert Mirror().bounce(Pending("2", NOW, bounce, is_bounce=True), "The box is full.") is None
