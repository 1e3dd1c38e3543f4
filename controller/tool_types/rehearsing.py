"""What `toolsync test` needs of a vendor's own type of tool."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from controller.model.frozen import frozen
from controller.model.values import Definition


@frozen()
class Rehearsal:
    """One call of a vendor's own type of tool, in the portable terms that `toolsync test` can run."""

    definition: Definition  # of an api_call or a client_tool
    values: Mapping[str, Any] | None = None  # of its placeholders, besides the case's own
    auths: Sequence[Mapping[str, str]] = ()  # each as in `auth`; an api_key may have a `prefix` for its value


@runtime_checkable
class Rehearsable(Protocol):
    def rehearsal(
        self, definition: Definition, arguments: Mapping[str, Any], variables: Mapping[str, Any]
    ) -> Rehearsal:
        """Return the call that the platform would make."""
