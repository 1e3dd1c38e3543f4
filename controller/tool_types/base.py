"""`ToolType`, which a platform subclasses, and what several types share."""

from typing import Annotated

from controller.documents.schema import matching
from controller.tool_types.pulling import Pullable

SecretName = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_]+",
        "this is not the name of a vault secret",
        "give a name of letters, digits and underscores, and never the value itself",
    ),
]


class ToolType(Pullable):
    """All that toolsync knows of one type of tool. Each user sees only its part: `ToolShape`, `Loadable` or `Pullable`.

    An instance of this class itself stands for a type that toolsync does not manage: it has no schema, so no manifest
    can declare it, and all of it but its name is masked. A subclass declares more.
    """
