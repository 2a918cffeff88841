"""How the relay says no."""


class Denied(Exception):
    """Becomes an HTTP status and a JSON body."""

    def __init__(self, status: int, sentence: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(sentence)
        self.status = status
        self.headers = headers
        self.body = {"error": sentence}


class NotNow(Denied):
    """The same request may succeed later, so nobody should take it for a loss of access."""


class Busy(NotNow):
    def __init__(self, sentence: str) -> None:
        super().__init__(429, sentence, {"Retry-After": "1"})


class Unavailable(NotNow):
    """The database is away, busy or full. Only the operator is told which."""

    def __init__(self, cause: str) -> None:
        sentence = "The relay cannot use its database just now. Try again in a moment."
        super().__init__(503, sentence, {"Retry-After": "1"})
        self.cause = cause


class Trouble(Exception):
    """For the operator. The message names the cause and the fix."""
