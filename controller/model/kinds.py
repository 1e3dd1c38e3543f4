"""The kinds of thing that a platform's library holds."""

from controller.model.frozen import frozen
from controller.model.public import Verb
from controller.model.tool_shape import ToolShape


@frozen()
class Kind:
    """What toolsync may do with one kind. Its calls are in the client's `Store` of the same name."""

    shape: ToolShape
    """How its items are compared and masked. Each type of tool has a shape of its own."""
    verbs: tuple[Verb, ...] = ()
    """With none, its items are only looked up by name. Only tools are pruned, so elsewhere a delete is of a copy."""
    id_key: str = ""
    """The key under which the platform takes one of its ids, where it does not take the id alone."""
