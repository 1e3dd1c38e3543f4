"""The vendor's `tool_config` as a manifest: its keys, their types and the defaults that the server fills in."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator
from pydantic.alias_generators import to_camel

from controller.documents.parsing import Plain, Typed, free_form, is_null
from controller.documents.schema import (
    FreeForm,
    FreeMapping,
    LowerCase,
    Records,
    Section,
    Text,
    UpperCase,
    fault,
    matching,
    numbers_as_typed,
)
from controller.model.tool_shape import record_labels
from controller.model.values import Definition, FieldPath, as_mapping, as_text, comparable, records
from controller.tool_types.manifest import OWN_FIELDS, Cases, RequestCase, ToolManifest

DEFAULT_SECONDS = 20
LITERAL_TYPES = ("string", "number", "integer", "boolean")
# What the server gives an array that has no `items`.
DEFAULT_ITEMS = {"type": "string", "description": "Array element"}
OWN_KEYS = frozenset(ToolManifest.keys()) - {"description"}
# Each setting that has a deprecated switch, with that switch and the value that it stands for.
TWINS = {
    "interruption_mode": ("disable_interruptions", "disable_during_tool"),
    "pre_tool_speech": ("force_pre_tool_speech", "force"),
}


def _key(name: str) -> str:
    return to_camel(name) if name in ToolManifest.model_fields else name


class Part(Section):
    """A mapping in the vendor's own spelling. Keys that toolsync does not know are accepted."""

    model_config = ConfigDict(extra="allow", alias_generator=_key)

    @model_validator(mode="before")
    @classmethod
    def _type_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.keys()
        unknown = {key: value for key, value in data.items() if key not in known}
        return {**data, **free_form(numbers_as_typed(unknown))}

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or _key(name) for name, field in cls.model_fields.items()]

    def given(self) -> Definition:
        """Return the vendor's keys that have a value."""
        names = self.model_fields_set - OWN_FIELDS if isinstance(self, ToolManifest) else self.model_fields_set
        known = {name: getattr(self, name) for name in type(self).model_fields if name in names}
        return {key: _data(value) for key, value in {**known, **(self.model_extra or {})}.items() if value is not None}


def _data(value: Any) -> Any:
    if isinstance(value, Part):
        return value.given()
    if isinstance(value, dict):
        return {str(key): _data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_data(item) for item in value]
    return str(value) if isinstance(value, str) else value


def typed_constant(kind: Any, value: Any) -> Any:
    """Return a constant in the type of its property, if it can be read as one."""
    if kind == "string" and isinstance(value, int | float):
        return as_text(value)
    if kind in LITERAL_TYPES[1:] and isinstance(value, str):
        read = free_form(Plain(value))
        if isinstance(read, int | float) and isinstance(read, bool) == (kind == "boolean"):
            return comparable(read)
    return comparable(value)


def _property_type(value: Any) -> Any:
    kinds = (*LITERAL_TYPES, "object", "array")
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return value
    if not isinstance(value, str) or value.strip().lower() not in kinds:
        raise fault(f"'type' must be one of {', '.join(kinds)}", "choose one of them")
    return value.strip().lower()


class AllowedValues(Part):
    dynamic_variable: str = ""
    skip_if_missing: bool = False


class Constraints(Part):
    any_of: FreeForm = None
    all_of: FreeForm = None


def _sent_as_written(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Check a schema but keep its nulls and scalars, on which the digests of saved plans depend."""
    if isinstance(value, dict | list):
        check(value)
    return free_form(numbers_as_typed(value))


class Property(Part):
    """A literal, an object, an array or a union. A literal has exactly one source of its value."""

    type: Annotated[Any, BeforeValidator(_property_type, json_schema_input_type=str | list[str])] = None
    description: str = Field("", description="Tells the model what to fill in.")
    dynamic_variable: str = Field("", description="The variable that gives the value.")
    constant_value: FreeForm = Field(None, description="A value that is always sent.")
    is_system_provided: bool = False
    is_omitted: bool = False
    enum: list[str] | None = None
    allowed_values: AllowedValues | None = None
    allowed_values_dynamic_variable: str = ""
    properties: dict[str, "Property"] = Field({})
    required: list[str] = Field([])
    required_constraints: Constraints | None = None
    additional_properties: Annotated["Property | None", WrapValidator(_sent_as_written)] = None
    any_of: Annotated["list[Property] | None", WrapValidator(_sent_as_written)] = None
    discriminator: str = Field("", description="The property whose one `enum` value tells the `any_of` apart.")
    items: "Property | None" = None
    property_kind: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _type_constant(cls, data: Any) -> Any:
        value = data.get("constant_value") if isinstance(data, dict) else None
        if not isinstance(value, str) or isinstance(value, Typed) or is_null(value):
            return data
        kind = str(data.get("type")).strip().lower()
        if kind == "string":
            return {**data, "constant_value": str(value)}
        return data if isinstance(value, Plain) else {**data, "constant_value": typed_constant(kind, value)}


class Query(Part):
    properties: dict[str, Property] = Field({})
    required: list[str] = Field([])


class HeaderSource(Part):
    """Where a header's whole value comes from."""

    secret: str = Field("", description="The name of a secret in the workspace.")
    secret_id: str = Field("", description="The id of a secret, which holds in one workspace only.")
    variable_name: str = ""
    env_var_label: str = ""


def _header(value: Any) -> Any:
    if isinstance(value, dict):
        return HeaderSource.model_validate(value)
    if not isinstance(value, str) or is_null(value):
        raise fault("a header must be text or a mapping", "write its value, or {secret: NAME}")
    return value


class ResponseFilter(Part):
    mode: str = "all"
    filters: list[str] = Field([])
    content_type: str = "application/json"


class AuthConnection(Part):
    auth_connection_id: str = ""
    env_var_label: str = ""


class ApiSchema(Part):
    """The request that a webhook makes."""

    url: str = Field("", description="May hold {name} for each entry of path_params_schema.")
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], UpperCase] = "GET"
    content_type: str = "application/json"
    request_headers: dict[str, Annotated[Any, BeforeValidator(_header, json_schema_input_type=str | HeaderSource)]] = (
        Field({})
    )
    path_params_schema: dict[str, Property] = Field({})
    query_params_schema: Query | None = None
    request_body_schema: Property | None = None
    response_body_schema: Property | None = None
    response_filter: ResponseFilter | None = None
    auth_connection: AuthConnection | None = None
    auth_resolved_params: list[str] = Field([])


class Assignment(Part):
    """Sets a variable from the response."""

    dynamic_variable: Text
    value_path: str
    source: str = "response"
    sanitize: bool = False
    preserve_native_type: bool = False


class DynamicVariables(Part):
    dynamic_variable_placeholders: FreeMapping = Field({})


class LargeResults(Part):
    enabled: bool | None = None


class ToolConfig(Part, ToolManifest):
    model_config = Part.model_config

    type: str
    name: Annotated[
        str, matching(r"[a-zA-Z0-9_-]{1,64}", "ElevenLabs refuses this name", "use 1 to 64 letters, digits, _ and -")
    ]
    description: str = Field(description="Tells the model what the tool does and when to call it.")
    response_timeout_secs: int = Field(
        DEFAULT_SECONDS, description="A webhook: 5 to 300. A client tool: 1 to 120, or -1."
    )
    interruption_mode: Annotated[str, LowerCase] = "allow"
    disable_interruptions: bool = Field(False, description="Deprecated: use interruption_mode.")
    pre_tool_speech: Annotated[str, LowerCase] = "auto"
    force_pre_tool_speech: bool = Field(False, description="Deprecated: use pre_tool_speech.")
    execution_mode: Annotated[str, LowerCase] = "immediate"
    tool_error_handling_mode: Annotated[str, LowerCase] = "auto"
    tool_call_sound: str | None = None
    tool_call_sound_behavior: Annotated[str, LowerCase] = "auto"
    assignments: Records[Assignment] = Field([])
    dynamic_variables: DynamicVariables | None = None
    large_result_handling: LargeResults | None = Field(None, description="Compared only if it is given.")

    def definition(self) -> Definition:
        definition = {**self.extra, **self.given()}
        # A server may make either twin follow the other, so the two are never sent in disagreement.
        for name, (switch, meaning) in TWINS.items():
            if (value := setting(definition, name)) not in (None, defaults_of(ToolConfig)[name]):
                definition[name] = value
                if bool(definition.get(switch)) != (value == meaning):
                    definition.pop(switch, None)
        return definition


class WebhookConfig(ToolConfig):
    """An ElevenLabs tool that makes an HTTP request, in the vendor's own form."""

    type: Literal["webhook"]
    api_schema: ApiSchema | None = None
    follow_redirects: bool = False
    follow_redirects_allowed_domains: list[str] = Field([])
    tests: Cases[RequestCase] = Field(default_factory=list, description="Cases for `toolsync test`.")  # type: ignore[assignment]


class ClientConfig(ToolConfig):
    """An ElevenLabs tool that the calling application runs, in the vendor's own form."""

    type: Literal["client"]
    parameters: Property | None = None
    expects_response: bool = False


PartType = type[Part]
# By key, the parts inside a part: one, a mapping by name, a list by variable, or a list by position.
_Inner = Mapping[str, tuple[Literal["one", "named", "listed", "numbered"], PartType]]
_SHARED: _Inner = {"assignments": ("listed", Assignment), "dynamic_variables": ("one", DynamicVariables)}
INNER: Mapping[PartType, _Inner] = {
    WebhookConfig: {**_SHARED, "api_schema": ("one", ApiSchema)},
    ClientConfig: {**_SHARED, "parameters": ("one", Property)},
    ApiSchema: {
        "request_headers": ("named", HeaderSource),
        "path_params_schema": ("named", Property),
        "query_params_schema": ("one", Query),
        "request_body_schema": ("one", Property),
        "response_body_schema": ("one", Property),
        "response_filter": ("one", ResponseFilter),
        "auth_connection": ("one", AuthConnection),
    },
    Query: {"properties": ("named", Property)},
    Property: {
        "properties": ("named", Property),
        "items": ("one", Property),
        "additional_properties": ("one", Property),
        "any_of": ("numbered", Property),
        "allowed_values": ("one", AllowedValues),
        "required_constraints": ("one", Constraints),
    },
}


@cache
def defaults_of(shape: PartType) -> Definition:
    """Return the keys that toolsync knows in a part, with their defaults.

    The server keeps `large_result_handling` when an update omits it, so it is treated as an unknown key is.
    """
    skipped = {*OWN_FIELDS, "large_result_handling"} if issubclass(shape, ToolConfig) else ()
    fields = {name: field for name, field in shape.model_fields.items() if name not in skipped}
    return {name: "" if field.is_required() else field.default for name, field in fields.items()}


def setting(definition: Definition, name: str) -> Any:
    """Return a field of a tool. A deprecated switch that is on counts where its successor has the default."""
    value = definition.get(name)
    if name in TWINS and value in (None, "", defaults_of(ToolConfig)[name]) and definition.get(TWINS[name][0]):
        return TWINS[name][1]
    return value


def parts(shape: PartType, value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Definition, PartType]]:
    """Yield each mapping of a definition whose keys toolsync knows, with its path and its shape."""
    if not isinstance(value, dict):
        return
    yield path, value, shape
    for key, (how, inner) in INNER.get(shape, {}).items():
        held = value.get(key)
        if how == "one":
            yield from parts(inner, held, (*path, key))
            continue
        if how == "listed":
            rows = records(held)
            held = dict(zip(record_labels(row.get("dynamic_variable") for row in rows), rows, strict=True))
        for name, item in enumerate(records(held)) if how == "numbered" else as_mapping(held).items():
            yield from parts(inner, item, (*path, key, name))


def locate(shape: PartType, path: FieldPath) -> tuple[PartType, FieldPath, FieldPath]:
    """Return the innermost part on a path, the names that users gave to parts on the way, and the rest of the path."""
    names: FieldPath = ()
    with suppress(KeyError, IndexError):
        while True:
            how, inner = INNER[shape][str(path[0])]
            if how != "one":
                names, path = (*names, path[1]), path[1:]
            shape, path = inner, path[1:]
    return shape, names, path


def kind_of(schema: Definition) -> Any:
    is_union = schema.get("any_of") or schema.get("discriminator")
    return schema.get("type") or ("array" if schema.get("items") else "union" if is_union else "object")


SOURCES = ("description", "dynamic_variable", "constant_value", "is_system_provided", "is_omitted")


def sources_of(schema: Definition) -> list[str]:
    """Return the keys that say where a property's value comes from. A constant may well be 0, false or []."""
    return [key for key in SOURCES if (schema.get(key) not in (None, "") if key == SOURCES[2] else schema.get(key))]


def is_fixed(schema: Definition) -> bool:
    """Tell whether a property's value comes from anywhere but the model."""
    return any(source != "description" for source in sources_of(schema))
