"""Every error that toolsync raises on purpose, and the phrases that their messages share.

Each message is written for the user. Code branches on an error's type, never on its words.

ToolsyncError
├── InvalidInput
├── SetupError
├── SourceError
│   └── SourceTimeout
├── SourceChanged
│   └── Superseded
├── PlanChanged
├── Interrupted
└── PlatformError
    ├── Unauthorized
    ├── Rejected
    ├── Blocked
    ├── ScanFailed
    ├── LongPause
    ├── UnexpectedAnswer
    └── Unavailable
        ├── Deferred
        │   ├── RateLimited
        │   ├── UntrustedCertificate
        │   └── Busy
        └── UnknownOutcome
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from difflib import get_close_matches
from itertools import islice
from typing import Any, NoReturn

from controller.model.frozen import frozen

# Past this many names, a suggestion for each of many errors would take time that grows with the square of the input.
_MOST_CANDIDATES = 300


class ToolsyncError(Exception):
    """The base class of every error that toolsync raises on purpose."""


class InvalidInput(ToolsyncError):
    """Manifests or configuration that cannot be used."""

    def __init__(self, problems: Sequence["Problem"]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


class TooLarge(InvalidInput):
    """A file past its size limit. `start` reads as much of it as a spec may have, to tell what it is."""

    def __init__(self, problem: "Problem", start: Callable[[], bytes]) -> None:
        super().__init__([problem])
        self.start = start


class SetupError(ToolsyncError):
    """Something around the run is wrong: a flag, a key, an address, a lock."""


class SourceError(ToolsyncError):
    """A file or a repository could not be read."""


class SourceTimeout(SourceError):
    """git did not end in time."""


class SourceChanged(ToolsyncError):
    """The manifests are no longer those that the plan was made from."""


class Superseded(SourceChanged):
    """A newer commit has arrived, and its own run will deploy it."""


class Interrupted(ToolsyncError):
    """The run was told to stop."""


class PlatformError(ToolsyncError):
    """The platform did not do what was asked.

    The message may hold ids, addresses and the vendor's own words. `public` gives the cause without any of those.
    """

    def __init__(self, message: str, *, public: str | None = None) -> None:
        super().__init__(message)
        self.public = public or f"no usable answer ({type(self).__name__})"


class Unauthorized(PlatformError):
    """The key was refused, so no later call can succeed."""


class Rejected(PlatformError):
    """The platform understood the request and said no. `body` is its answer, which must not be shown."""

    def __init__(self, message: str, *, status: int, body: Any = None, public: str | None = None) -> None:
        super().__init__(message, public=public or f"the platform answered {status}")
        self.status = status
        self.body = body


class Blocked(PlatformError):
    """Going on would ship or destroy someone else's work."""


class NoPass(Blocked):
    """An agent's tests were run, and not all of them passed."""


class ScanFailed(PlatformError):
    """The vendor's security scan refused a publish. The same publish would fail again."""


class LongPause(PlatformError):
    """The platform asked for a longer pause than a run waits out. The message says when to try again."""


class UnexpectedAnswer(PlatformError):
    """An answer does not fit the vendor's contract, or does not show the write."""


class NotShown(UnexpectedAnswer):
    """An agent does not show what was written, so the same write would fail again. It is now at `revision_id`."""

    def __init__(self, message: str, revision_id: str) -> None:
        super().__init__(message)
        self.revision_id = revision_id


class Unavailable(PlatformError):
    """The platform is down or overloaded."""

    retried = False  # the request has had its tries, so a caller further up must not start them over


class Deferred(Unavailable):
    """The request certainly had no effect, and may work later."""


class PartlyWritten(Deferred):
    """The rest of a write had no effect, and the client knows another way to send it."""


class RateLimited(Deferred):
    """The platform asked for a pause. The limiter holds that pause, so the caller need not sleep."""


class UntrustedCertificate(Deferred):
    """The server's certificate could not be verified, which no second try would change."""

    retried = True


class Busy(Deferred):
    """Someone else's long operation is in the way, and may take minutes to end."""


class UnknownOutcome(Unavailable):
    """The request may or may not have taken effect."""


@frozen(order=True, slots=True)
class Location:
    path: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@frozen(order=True, slots=True)
class Problem:
    location: Location
    cause: str
    remedy: str
    warning_code: str = ""  # empty for an error
    missing_variable: str = ""  # the ${name} whose value would mend it
    # For a warning that can block: texts by which its value shows in an action. They may hold a credential.
    signs: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}; {self.remedy}"


def refuse(location: Location, cause: str, remedy: str) -> NoReturn:
    """Raise InvalidInput for one problem."""
    raise InvalidInput([Problem(location, cause, remedy)]) from None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def closest(word: str, candidates: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_folded = {name.casefold()[:100]: name for name in islice(candidates, _MOST_CANDIDATES)}
    found = get_close_matches(word.casefold()[:100], by_folded, n=1, cutoff=cutoff)
    return by_folded[found[0]] if found else None


def did_you_mean(word: str, candidates: Iterable[str], otherwise: str) -> str:
    guess = closest(word, candidates)
    return f"did you mean '{guess}'?" if guess else otherwise
