"""The keys that every manifest may carry, and those of every tool, its test cases among them."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from controller.documents.schema import (
    FreeForm,
    FreeMapping,
    LowerCase,
    Records,
    Section,
    SpeltMapping,
    Text,
    UpperCase,
    WarningCode,
    distinct,
    fault,
    matching,
)
from controller.model.values import Definition


class Manifest(Section):
    editor_schema: str | None = Field(None, alias="$schema", description="For editors; toolsync does not read it.")
    environments: list[Text] | None = Field(None, description="Only in these environments. Default: everywhere.")
    # These two are merged away before validation. They are here for editors, and for "did you mean".
    extends: str | list[str] | None = Field(None, description="Templates to inherit from. A later one wins.")
    overrides: dict[str, Any] | None = Field(None, description="By environment: the values that differ there.")
    accept: list[WarningCode] = Field(default_factory=list, description="Codes of warnings that you acknowledge.")


class Extensible(Section):
    """A part of a manifest that can also carry vendor fields which toolsync does not know."""

    extra: FreeMapping = Field(
        default_factory=dict, exclude=True, description="Vendor fields that toolsync does not know; sent as given."
    )


class Case(Section):
    """A case for `toolsync test`."""

    name: Text
    input: FreeMapping = Field(default_factory=dict, description="The arguments.")
    expect: FreeForm = Field(None, description="The named outputs, or else the complete output.")
    expect_error: Text | None = Field(None, description="The run must fail, with this text in its message.")
    env: dict[str, str] = Field(default_factory=dict, description="For a code tool: what env.NAME gives.")
    memory: dict[str, FreeMapping] = Field(
        default_factory=dict, description="For a code tool: the memory stores at the start."
    )
    variables: FreeMapping = Field(
        default_factory=dict, description="For an api_call: values of placeholders that are no parameters."
    )
    response: FreeForm = Field(None, description="For an api_call: a sample response for responseVariables.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_keys_of_other_types(cls, data: Any) -> Any:
        known = cls.keys()
        for key, tools in (("expectRequest", "a tool that is an HTTP request"), ("http", "a code tool")):
            if isinstance(data, dict) and key in data and key not in known:
                raise fault(f"'{key}' applies only to {tools}", "remove it", key)
        return data

    @model_validator(mode="after")
    def _expect_one_ending(self) -> Self:
        if self.expect_error and "expect" in self.model_fields_set:
            raise fault("a run that fails has no output for 'expect'", "keep 'expect' or 'expectError'", "expectError")
        return self


C = TypeVar("C", bound=Case)
Cases = Annotated[Records[C], distinct("name", "case")]
Method = Annotated[str, UpperCase, matching("[A-Z]+", "this is no HTTP method", "write one such as GET or POST")]


class ExpectedRequest(Section):
    """Part of the rendered request. What is left out is not compared."""

    method: Method | None = None
    url: Text | None = Field(None, description="Without a '?', the request's query is not compared.")
    query: FreeMapping = Field({}, description="Some parameters, decoded. null means that one is absent.")
    headers: FreeMapping = Field({}, description="Some headers, in any letter case. null means that one is absent.")
    body: FreeForm = Field(None, description="Some fields of a JSON or form body, or the whole text.")


class RequestCase(Case):
    """A case for a tool that is an HTTP request."""

    expect_request: ExpectedRequest | None = Field(None, description="Part of the rendered request.")

    @model_validator(mode="after")
    def _expect_something(self) -> Self:
        part = self.expect_request
        if part and not (part.method or part.url or part.query or part.headers or part.body is not None):
            raise fault(
                "'expectRequest' expects nothing", "give a method, url, query, headers or body", "expectRequest"
            )
        return self


class FromSpec(Section):
    """An operation in an OpenAPI or Swagger file, from which the tool takes every key that it does not give."""

    openapi: Text = Field(description="The spec: a file in the project, relative to this one.")
    operation: Text = Field(description="An operationId, or a method and path such as POST /orders.")
    server: Text | None = Field(None, description="The base URL. Default: the spec's first server.")
    inputs: list[Text] = Field(default_factory=list, description="Optional inputs to ask of the model.")
    fixed: SpeltMapping = Field({}, description="By input: a constant or a {{variable}}, never asked of the model.")


class Derivation(Section):
    """The keys that are read before the spec is."""

    source: FromSpec = Field(alias="from")
    type: Annotated[str, LowerCase] | None = None


class ToolManifest(Manifest, Extensible):
    """The keys of a tool that are toolsync's own. A tool type's schema adds the vendor's fields."""

    kind: Literal["Tool"] = "Tool"
    description: Text = Field(description="Tells the model what the tool does and when to call it.")
    # This is merged away before validation too.
    from_spec: FromSpec | None = Field(None, alias="from", description="Derives an api_call from an OpenAPI spec.")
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
    tests: Cases[Case] = Field(default_factory=list, description="Cases for `toolsync test`.")

    def definition(self) -> Definition:
        """Return the tool in the vendor's field names."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude=OWN_FIELDS)


OWN_FIELDS = ToolManifest.model_fields.keys() - {"description"}
