"""What a platform declares: its facts, and how it reads and translates manifests. Its calls are in its `Client`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from controller.documents.files import Document
from controller.documents.schema import Section
from controller.model.desired import Tool
from controller.model.errors import Problem
from controller.model.frozen import frozen
from controller.model.kinds import Kind
from controller.model.observed import RemoteTool
from controller.model.target import Target
from controller.model.values import Definition
from controller.platforms.files import Exported, Index, Wrapper
from controller.tool_types.base import ToolType

# Each type of tool has a shape of its own.
TOOL = Kind(ToolType(""), ("create", "update", "delete"))
# A secret's value can be neither read nor changed, so all that is compared is its name.
SECRET = Kind(ToolType("secret"), ("create",))
LOOKED_UP = Kind(ToolType(""))


@frozen()
class Translation:
    """A portable tool in a platform's own terms."""

    manifest: Definition
    """The vendor's fields, as a manifest of one of the platform's `tool_types` would give them."""
    ignore: Mapping[str, tuple[str, ...]]
    """For each entry of `ignore`, the entries that mean the same, with the one that holds the value first."""


class Platform(Target):
    """One vendor: the facts that a plan needs, and what it takes to load its manifests and connect to it."""

    base_url: ClassVar[str]
    rate_limit: ClassVar[float] = 1
    rate_note: ClassVar[str | None] = None
    """What the vendor allows, for the comment that `init` writes beside `rateLimit`."""
    lists_without_effect: ClassVar[bool] = False
    """Whether listing the tools starts nothing on the platform, so that a run may begin it and then walk away."""
    kinds: ClassVar[Mapping[str, Kind]] = {"tool": TOOL}
    tool_types: ClassVar[Mapping[str, ToolType]]

    settings: ClassVar[type[Section]] = Section
    """The keys that it adds to an environment."""
    wrappers: ClassVar[tuple[Wrapper, ...]] = ()
    """What the vendor puts around a definition that a user may paste into a manifest, the outermost first."""
    indexes: ClassVar[tuple[Index, ...]] = ()
    """The files of the vendor's CLI that may stand among the manifests and declare nothing."""

    nests: ClassVar[bool] = False
    """Whether `translate` takes the arrays, objects and unions in a document's `derived`."""

    export_title: ClassVar[str] = "a platform's export"
    """What to call a file that `exported_tools` knows."""
    export_keys: ClassVar[frozenset[str]] = frozenset()
    """Keys that only such a file has, by which it is known even when it is too large to parse."""

    example_type: ClassVar[Literal["api_call", "code_tool"] | None] = None
    """The type of the example tool that `init` writes."""
    example_settings: ClassVar[str] = ""
    """A line of YAML for the block of its example agent."""
    client: ClassVar[str]
    """Its `Client`, as `module:Class`, so that a command which only reads manifests does not pay for the import."""
    doctor: ClassVar[str]
    """The `Examination` behind `toolsync doctor`, as `module:function`."""
    stand_in: ClassVar[str | None] = None
    """Its stand-in for the sandbox, as `module:Class`."""

    def translate(self, tool: Tool, written: Document, problems: list[Problem]) -> Translation:
        """Return a portable tool in the vendor's terms. Needed only on a platform that declares `translates`.

        Add an error to `problems` for what cannot be translated faithfully, and `not-carried-over` for what is lost.
        """
        raise NotImplementedError

    def portable(self, manifest: Definition, like: Mapping[str, Any]) -> Definition | None:
        """Return the portable manifest nearest to one of the platform's own types, if it translates portable tools.

        `like` is the manifest that the tool has so far, if any, for the names that the platform does not keep.
        The result need not be exact: `pull` writes only what translates back to the remote tool.
        """
        return None

    def exported_tools(self, data: Any) -> Sequence[Definition] | None:
        """Return the definitions in a file that this platform wrote, for `import`, or None if it is no such file."""
        return None

    def export_fault(self, definition: Definition) -> str | None:
        """Return why a definition that `exported_tools` gave could not be converted, with the remedy."""
        return None

    def other_form(self, entry: Definition) -> str | None:
        """Return what to call a tool in a form that `exported_tools` reads, but that no manifest may have."""
        return None

    def exported(self, kind: str, data: Any) -> Exported | None:
        """Return the item in a file of the vendor's CLI, for `import`, or None if it holds none of this kind."""
        return None

    @classmethod
    def type_of(cls, definition: Definition) -> ToolType:
        """Return the type of a remote tool. One that the platform has not declared is masked and never written."""
        name = str(definition.get("type") or "")
        return cls.tool_types.get(name) or ToolType(name)

    @classmethod
    def item(cls, kind: str, item_id: str, definition: Definition) -> RemoteTool:
        """Return a remote item of any kind but a tool."""
        return RemoteTool(cls.kinds[kind].shape, item_id, definition, kind=kind)
