"""What all requests have in common, and how a call and its answer look on the socket."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar, cast, get_args

from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

R = TypeVar("R", bound=Struct)
T = TypeVar("T")

KIND = "call"  # of its frame; see `knoot.shim.pipe`
PAUSED = "knoot is paused on this machine", "Run `knoot on`."
OTHER_RELEASE = (
    "The daemon is newer or older than this command",
    "Run `knoot down`, then try again.",
)


class Request(Struct, Generic[R]):
    """`class Who(Request[Overview])` declares an operation that answers with an `Overview`."""

    SECONDS: ClassVar[float | None] = 0

    @property
    def duration(self) -> float | None:
        """How long the daemon may take on purpose. None is without end."""
        return self.SECONDS

    @classmethod
    def result_type(cls) -> type[R]:
        return cast(type[R], get_args(cls.__orig_bases__[0])[0])  # type: ignore[attr-defined]


class Act(Request[R]):
    """One that the relay decides. Its text loses control characters and, from a bot, secrets."""

    SECONDS = 12  # the daemon waits this long for a relay that is restarting


class Done(Struct):
    """The result of an operation that has nothing to tell."""


class Origin(Struct, frozen=True):
    """What a client knows of where it runs."""

    agent_sessions: tuple[str, ...] = ()  # the ids that agent CLIs have given it
    has_terminal: bool = False  # a person's
    is_in_agent: bool = False  # by its variables, though they may name no session
    own_session: str = ""  # for a program that is no person, if it turns out to be in no session
    is_bot_host: bool = False


class Envelope(Struct):
    operation: str  # the name of the request's class
    request: Raw
    origin: Origin = Origin()


class Failure(Struct):
    cause: str
    fix: str = ""
    is_forbidden: bool = False  # to this kind of caller, whatever it asks


class Answer(Struct, omit_defaults=True):
    """It has neither field if it comes from a release that does not speak this API."""

    result: Raw = Raw()
    failure: Failure | None = None


def map_text(value: T, change: Callable[[str, str], str], field: str = "") -> T:
    """A request with `change(field, text)` in place of each string, however deep it lies."""
    if isinstance(value, Struct):
        return replace(value, **{k: map_text(v, change, k) for k, v in asdict(value).items()})
    if isinstance(value, list):
        return cast(T, [map_text(item, change, field) for item in value])
    return cast(T, change(field, value)) if isinstance(value, str) else value
