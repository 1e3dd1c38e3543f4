"""The keys that are toolsync's own: agents, secrets, and what every tool may carry."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from controller.manifests.fields import FreeForm, FreeMapping, Records, Section, Text, distinct, fault, matching
from controller.manifests.quoting import quoted
from controller.model.definitions import known_fields
from controller.model.desired import Definition
from controller.model.wording import did_you_mean

SecretName = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_]+",
        "this is not the name of a vault secret",
        "give a name of letters, digits and underscores, and never the value itself",
    ),
]
_PARTLY_IGNORABLE = ("headers", "queryParams", "requestBody")


class Manifest(Section):
    editor_schema: str | None = Field(None, alias="$schema", description="For editors; toolsync does not read it.")
    environments: list[Text] | None = Field(None, description="Only in these environments. Default: everywhere.")


class AgentManifest(Manifest):
    """An agent that exists on the platform. toolsync manages only its references to tools."""

    kind: Literal["Agent"]
    name: Text | None = Field(None, description="The agent's name on the platform.")
    id: Text | None = Field(None, description="Pins one agent. Needed when two share a name.")
    tool_refs: list[Text] | None = Field(None, description="Names of declared tools. [] detaches all.")
    playbooks: dict[str, list[Text]] = Field(
        default_factory=dict, description="For a multi-agent: tool names by playbook id."
    )
    keep: list[Text] = Field(
        default_factory=list, description="References to tools whose names match these patterns stay as they are."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.name or self.id):
            raise fault("an agent needs a name or an id", "add 'name'")
        if self.tool_refs is None and not self.playbooks:
            raise fault("the agent has no 'toolRefs'", "list its tools, or write 'toolRefs: []' for none", "toolRefs")
        return self


class SecretManifest(Manifest):
    """A vault secret. Its value comes from TOOLSYNC_SECRET_<stored name>."""

    kind: Literal["Secret"]
    name: SecretName = Field(description="The name that tools give in their auth.")
    version: int | None = Field(None, ge=1, description="Raise it to rotate: N is stored as <name>_V<N>.")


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


class ToolManifest(Manifest):
    tool_type: ClassVar[str]

    kind: Literal["Tool"] = "Tool"
    description: Text = Field(description="Tells the model what the tool does and when to call it.")
    id: Text | None = Field(None, description="Pins one remote tool.")
    renamed_from: list[Text] = Field(
        default_factory=list, description="Earlier names. The tool is renamed in place and keeps its id."
    )
    ignore: list[Text] = Field(
        default_factory=list, description="Fields left to the platform, such as headers.Authorization."
    )
    extra: FreeMapping = Field(
        default_factory=dict, description="Vendor fields that toolsync does not know; sent as given."
    )
    tests: Annotated[Records[Case], distinct("name", "case")] = Field(
        default_factory=list, description="Cases for `toolsync test`."
    )

    @model_validator(mode="after")
    def _check_own_keys(self) -> Self:
        fields = known_fields(self.tool_type)
        for key, value in self.extra.items():
            if key in fields or key == "headersArray":
                raise fault(f"toolsync knows the field '{key}'", "move it out of 'extra'", "extra", key)
            if _holds_null(value):
                raise fault("the platform refuses null", "give a value, or leave the field out", "extra", key)
        for index, path in enumerate(self.ignore):
            field, _, part = path.partition(".")
            if field not in fields and field not in self.extra:
                remedy = did_you_mean(field, fields, f"name one of: {', '.join(list(fields)[2:])}")
                raise fault(f"a {self.tool_type} has no field {quoted(field)} to ignore", remedy, "ignore", index)
            if field == "type" or (field == "name" and not self.id):
                raise fault(f"'{field}' identifies the tool", "it cannot be ignored", "ignore", index)
            if part and field not in _PARTLY_IGNORABLE:
                raise fault(f"'{field}' can be ignored only as a whole", f"write '{field}'", "ignore", index)
        return self

    def definition(self) -> Definition:
        return self.model_dump(by_alias=True, exclude_none=True, exclude=set(_OWN_FIELDS))


_OWN_FIELDS = ToolManifest.model_fields.keys() - {"description"}


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_null, value.values() if isinstance(value, dict) else value))
    return value is None
