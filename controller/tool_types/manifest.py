"""The keys that every manifest may carry, and those of every tool, its test cases among them."""

from typing import Annotated, Literal

from pydantic import Field

from controller.documents.schema import FreeForm, FreeMapping, Records, Section, Text, WarningCode, distinct
from controller.model.desired import Definition


class Manifest(Section):
    editor_schema: str | None = Field(None, alias="$schema", description="For editors; toolsync does not read it.")
    environments: list[Text] | None = Field(None, description="Only in these environments. Default: everywhere.")
    accept: list[WarningCode] = Field(default_factory=list, description="Codes of warnings that you acknowledge.")


class Extensible(Section):
    """A part of a manifest that can also carry vendor fields which toolsync does not know."""

    extra: FreeMapping = Field(
        {}, exclude=True, description="Vendor fields that toolsync does not know; sent as given."
    )


class Case(Section):
    """A case for `toolsync test`."""

    name: Text
    input: FreeMapping = Field(default_factory=dict, description="The arguments.")
    expect: FreeForm = Field(None, description="The named outputs, or else the complete output.")
    env: dict[str, str] = Field(default_factory=dict, description="For a code tool: what env.NAME gives.")
    memory: dict[str, FreeMapping] = Field(
        default_factory=dict, description="For a code tool: the memory stores at the start."
    )
    variables: FreeMapping = Field(
        default_factory=dict, description="For an api_call: values of placeholders that are no parameters."
    )
    response: FreeForm = Field(None, description="For an api_call: a sample response for responseVariables.")


class ToolManifest(Manifest, Extensible):
    """The keys of a tool that are toolsync's own. A tool type's schema adds the vendor's fields."""

    kind: Literal["Tool"] = "Tool"
    description: Text = Field(description="Tells the model what the tool does and when to call it.")
    id: Text | None = Field(None, description="Pins one remote tool.")
    external: bool = Field(False, description="Another team's tool: give only its name.")
    renamed_from: list[Text] = Field(
        default_factory=list, description="Earlier names. Where the platform can rename a tool, it keeps its id."
    )
    ignore: list[Text] = Field(
        default_factory=list, description="Fields left to the platform, such as headers.Authorization."
    )
    create_without: list[Text] = Field(
        default_factory=list, description="Entries of ignore that may be missing when the tool is created."
    )
    tests: Annotated[Records[Case], distinct("name", "case")] = Field(
        default_factory=list, description="Cases for `toolsync test`."
    )

    def definition(self) -> Definition:
        """Return the tool in the vendor's field names."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude=set(_OWN_FIELDS))


_OWN_FIELDS = ToolManifest.model_fields.keys() - {"description"}
