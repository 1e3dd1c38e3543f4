"""The manifests of `api_call` and `client_tool`, and warnings about those that are valid but probably not meant."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from controller.documents.files import Document
from controller.documents.parsing import free_form, is_null
from controller.documents.schema import LowerCase, Records, Text, UpperCase, distinct, fault, matching
from controller.documents.variables import has_variable
from controller.model.desired import Definition, Tool
from controller.model.errors import Problem, closest
from controller.redaction.credentials import credentials_in, is_sensitive_name, reads_as_secret_name
from controller.redaction.scrubbing import quoted
from controller.tool_types.base import Extensible, SecretName, ToolManifest

_COMMON: Definition = {"type": "", "name": "", "description": "", "enabled": True}
FIELD_DEFAULTS: dict[str, Definition] = {
    "api_call": {
        **_COMMON,
        "method": "",
        "url": "",
        "timeout": 5000,
        "auth": {"type": "none"},
        "headers": {},
        "queryParams": [],
        "requestBody": "",
        "llmParameters": [],
        "responseVariables": [],
    },
    "client_tool": {**_COMMON, "timeoutMs": 1000, "expectsResponse": True, "fillerPhrases": [], "llmParameters": []},
}
EITHER_TYPES_FIELDS = frozenset({"headersArray", *FIELD_DEFAULTS["api_call"], *FIELD_DEFAULTS["client_tool"]})
AUTH_FIELDS = {
    "none": (),
    "bearer": ("token",),
    "api_key": ("name", "location", "value"),
    "basic": ("username", "password"),
}
AUTH_SECRET_FIELD = {"bearer": "token", "api_key": "value", "basic": "password"}

ToolName = Annotated[str, matching(r"\S+", "a tool's name cannot be empty or hold whitespace", "use underscores")]

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
# Each check is compared with every parameter.
_MOST_SPELLING_CHECKS = 20
_REQUEST_FIELDS = ("url", "headers", "queryParams", "requestBody")
_SYSTEM_VARIABLES = {"call_id", "user_number", "agent_number", "conversation_type", "current_date", "current_time"}


def _body_text(value: Any) -> Any:
    return json.dumps(free_form(value), ensure_ascii=False) if isinstance(value, dict | list) else value


class Parameter(Extensible):
    """An argument that the model fills in."""

    name: Text
    description: Text
    type: Annotated[Literal["text", "number", "boolean", "enum"], LowerCase]
    values: list[str] | None = Field(None, description="The choices of an enum.")
    required: bool = False

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.type == "enum" and not self.values:
            raise fault(f"the enum {quoted(self.name)} has no values", "list them under 'values'", "type")
        return self


class Pair(Extensible):
    key: Text
    value: str = ""


class ResponseVariable(Extensible):
    variable_name: Text
    json_path: Text


class Auth(Extensible):
    """How the platform signs the request. token, value and password are names of vault secrets."""

    type: Annotated[Literal["none", "bearer", "api_key", "basic"], LowerCase]
    token: SecretName | None = None
    name: Text | None = None
    location: Annotated[Literal["header", "query"], LowerCase] = "header"
    value: SecretName | None = None
    username: Text | None = None
    password: SecretName | None = None

    @model_validator(mode="after")
    def _check_scheme(self) -> Self:
        missing = [f"'{field}'" for field in AUTH_FIELDS[self.type] if getattr(self, field) is None]
        if missing:
            raise fault(f"{self.type} auth lacks {' and '.join(missing)}", "add what is missing")
        return self


class CallManifest(ToolManifest):
    """Either type takes the other's fields, with a warning, because the vendor's own samples mix them."""

    name: ToolName = Field(description="The tool's identity, and what the model calls it.")
    enabled: bool = True
    llm_parameters: Annotated[Records[Parameter], distinct("name", "parameter")] = Field(
        default_factory=list, description="The arguments that the model fills in."
    )
    method: Annotated[Literal["GET", "POST", "PUT", "DELETE", "PATCH"], UpperCase] | None = None
    url: Text | None = Field(None, description="May hold {{placeholders}} and ${variables}.")
    timeout: int = Field(5000, ge=1000, le=30000, description="For an api_call, in milliseconds.")
    headers: dict[str, str] = Field(default_factory=dict)
    headers_array: Records[Pair] = Field(default_factory=list, description="The same as headers, as a list.")
    query_params: Records[Pair] = Field(default_factory=list)
    request_body: Annotated[
        str, BeforeValidator(_body_text, json_schema_input_type=str | dict[str, Any] | list[Any])
    ] = Field("", description="JSON text, or a mapping that is sent as JSON.")
    response_variables: Annotated[Records[ResponseVariable], distinct("variable_name", "response variable")] = Field(
        default_factory=list, description="Values picked from the response for later use in the call."
    )
    auth: Auth | None = None
    timeout_ms: int = Field(1000, ge=1000, le=60000, description="For a client_tool, in milliseconds.")
    expects_response: bool = True
    filler_phrases: list[str] = Field(default_factory=list, description="What the agent says while it waits.")

    @model_validator(mode="after")
    def _join_headers(self) -> Self:
        for index, pair in enumerate(self.headers_array):
            if self.headers.setdefault(pair.key, pair.value) != pair.value:
                raise fault(
                    f"the header {quoted(pair.key)} has two different values", "keep one", "headersArray", index
                )
        for key, value in self.headers.items():
            if not key.strip():
                raise fault("a header has no name", "name it, or remove it", "headers", key)
            if ":" in key and not value:
                raise fault("a header's name and value run together", "put a space after the colon", "headers", key)
        return self

    def definition(self) -> Definition:
        given = super().definition()
        if self.auth:
            given["auth"] = {field: given["auth"][field] for field in ("type", *AUTH_FIELDS[self.auth.type])}
        return {field: given[field] for field in FIELD_DEFAULTS[given["type"]] if field in given}


class ApiCallManifest(CallManifest):
    """A tool that makes an HTTP request."""

    type: Literal["api_call"]


class ClientToolManifest(CallManifest):
    """A tool that the calling application carries out."""

    type: Literal["client_tool"]


def lint_call(tool: Tool, written: Document) -> Iterator[Problem]:
    for field, value in written.node.items():
        foreign = field in EITHER_TYPES_FIELDS and field.removesuffix("Array") not in FIELD_DEFAULTS[tool.type]
        if foreign and not is_null(value):
            cause = f"'{field}' has no effect on a tool of type {tool.type}, and is not sent"
            yield Problem(written.at(field), cause, "remove it", "field-without-effect")
    if tool.type == "api_call":
        yield from _incomplete_request(tool, written)
        yield from _literal_credentials(tool, written)
        yield from _placeholders(tool, written)
        yield from _stray_auth_fields(tool, written)
    for index, parameter in enumerate(tool.definition.get("llmParameters", ())):
        if parameter.get("values") and parameter["type"] != "enum":
            cause = f"the values of '{parameter['name']}' have no effect"
            location = written.at("llmParameters", index, "values")
            yield Problem(location, cause, "make its type enum, or remove them", "field-without-effect")


def _incomplete_request(tool: Tool, written: Document) -> Iterator[Problem]:
    missing = [field for field in ("url", "method") if field not in tool.definition and field not in tool.ignore]
    if missing:
        cause = f"'{tool.name}' has no {' or '.join(missing)}, so it cannot make a request"
        yield Problem(written.at(), cause, "add what is missing", "incomplete-request")
    if not tool.definition.get("url", "{{").lower().startswith(("https://", "http://", "{{")):
        yield Problem(written.at("url"), "the url has no scheme", "start it with https://", "incomplete-request")


def _literal_credentials(tool: Tool, written: Document) -> Iterator[Problem]:
    node = written.node
    places: list[tuple[tuple[str | int, ...], tuple[str, ...], Any]] = [
        ((field,), (field,), node[field]) for field in ("url", "requestBody") if field in node
    ]
    # Most headers are masked to be safe, but only one named like a credential is worth a warning.
    if isinstance(node.get("headers"), dict):
        places += [(("headers", key), ("", key), value) for key, value in node["headers"].items()]
    for field in ("headersArray", "queryParams"):
        if isinstance(node.get(field), list):
            pairs = enumerate(node[field])
            places += [((field, index), ("", pair.get("key", "")), pair.get("value")) for index, pair in pairs]
    for place, path, value in places:
        if any(not has_variable(found) and not found.endswith("$") for found in credentials_in(path, value)):
            name = path[-1] if is_sensitive_name(path[-1]) else place[0]
            remedy = "use 'auth' with a vault secret, or leave the field to the platform with 'ignore'"
            cause = f"the field {quoted(str(name))} seems to hold a credential"
            yield Problem(written.at(*place), cause, remedy, "literal-credential")
    secret = "".join(tool.tool_type.secrets(tool.definition))
    if re.search(r"[A-Za-z0-9]{20}", secret) and not reads_as_secret_name(secret):
        remedy = "give the name of a vault secret instead"
        yield Problem(written.at("auth"), "the field 'auth' seems to hold a credential", remedy, "literal-credential")


def _placeholders(tool: Tool, written: Document) -> Iterator[Problem]:
    definition = tool.definition
    parameters = {parameter["name"]: index for index, parameter in enumerate(definition["llmParameters"])}
    used = {name: field for field in _REQUEST_FIELDS for name in _PLACEHOLDER.findall(str(definition.get(field, "")))}
    unused = {name: index for name, index in parameters.items() if name not in used}
    known = parameters.keys() | _SYSTEM_VARIABLES
    strangers = [(name, field) for name, field in used.items() if name not in known]
    for name, field in strangers[:_MOST_SPELLING_CHECKS]:
        meant = closest(name, parameters, cutoff=0.8)
        if meant:
            unused.pop(meant, None)
            cause = f"{{{{{name}}}}} is not a parameter"
            yield Problem(written.at(field), cause, f"did you mean '{meant}'?", "misspelt-placeholder")
    if not any(path.partition(".")[0] in _REQUEST_FIELDS and "." not in path for path in tool.ignore):
        for name, index in unused.items():
            remedy = f"put {{{{{name}}}}} in the request, or remove the parameter"
            location = written.at("llmParameters", index)
            yield Problem(location, f"the parameter '{name}' is not used", remedy, "unused-parameter")


def _stray_auth_fields(tool: Tool, written: Document) -> Iterator[Problem]:
    if "auth" in tool.definition:
        scheme = tool.definition["auth"]["type"]
        given = [field for field, value in written.node.get("auth", {}).items() if not is_null(value)]
        stray = [field for field in given if field not in ("type", "extra", *AUTH_FIELDS[scheme])]
        if stray:
            cause = f"auth of type {scheme} does not use {', '.join(stray)}"
            yield Problem(written.at("auth", stray[0]), cause, "remove what it does not use", "field-without-effect")
