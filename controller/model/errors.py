"""Every error that toolsync raises on purpose. Each message is written for the user.

ToolsyncError
├── InvalidInput
├── SetupError
├── SourceError
│   └── SourceTimeout
├── Interrupted
└── PlatformError
    ├── Unauthorized
    ├── Rejected
    ├── Blocked
    ├── ScanFailed
    ├── UnexpectedAnswer
    └── Unavailable
        ├── Deferred
        └── UnknownOutcome
"""

from collections.abc import Sequence

from controller.model.problems import Problem


class ToolsyncError(Exception):
    """The base of the tree."""


class InvalidInput(ToolsyncError):
    """Manifests or configuration that cannot be used."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


class SetupError(ToolsyncError):
    """Something around the run is wrong: a flag, a key, an address, a lock."""


class SourceError(ToolsyncError):
    """A file or a repository could not be read."""


class SourceTimeout(SourceError):
    """git did not end in time."""


class Interrupted(ToolsyncError):
    """The run was told to stop."""


class PlatformError(ToolsyncError):
    """The platform did not do what was asked."""


class Unauthorized(PlatformError):
    """The key was refused, so no later call can succeed."""


class Rejected(PlatformError):
    """The platform understood the request and said no."""

    def __init__(self, message: str, *, status: int, error_type: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.error_type = error_type


class Blocked(PlatformError):
    """Going on would ship or destroy someone else's work."""


class ScanFailed(PlatformError):
    """The vendor's security scan refused a publish. The same publish would fail again."""


class UnexpectedAnswer(PlatformError):
    """An answer does not fit the vendor's contract, or does not show the write."""


class Unavailable(PlatformError):
    """The platform is down or overloaded."""


class Deferred(Unavailable):
    """The request certainly had no effect, and may work later."""


class UnknownOutcome(Unavailable):
    """The request may or may not have taken effect."""
