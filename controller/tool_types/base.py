"""`ToolType`, which a platform subclasses, and what several types share."""

from typing import Annotated

from pydantic import AfterValidator

from controller.documents.schema import fault, visible
from controller.model.desired import is_plain_secret_name
from controller.redaction.scrubbing import is_showable
from controller.tool_types.pulling import Pullable

NO_SECRET_NAME = (
    "this is not the name of a vault secret",
    "give a name of letters, digits and underscores, and never the value itself",
)


def _secret_name(name: str) -> str:
    """People paste tokens here, so a name that only some platforms take must also read as a name."""
    if not (is_plain_secret_name(visible(name)) or (is_showable(name) and name[0].isalnum() and name == name.strip())):
        raise fault(*NO_SECRET_NAME)
    return name


SecretName = Annotated[str, AfterValidator(_secret_name)]


class ToolType(Pullable):
    """All that toolsync knows of one type of tool. Each user sees only its part: `ToolShape`, `Loadable` or `Pullable`.

    An instance of this class itself stands for a type that toolsync does not manage: it has no schema, so no manifest
    can declare it, and all of it but its name is masked. A subclass declares more.
    """
