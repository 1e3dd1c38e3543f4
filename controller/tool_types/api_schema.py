"""The manifests of `api_call` and `client_tool`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from controller.documents.parsing import Wrapped, free_form
from controller.documents.schema import (
    LowerCase,
    Records,
    Text,
    UpperCase,
    VisibleText,
    distinct,
    fault,
    matching,
    numbers_as_typed,
    visible,
)
from controller.model.values import Definition
from controller.redaction.scrubbing import quoted
from controller.tool_types.api_body import PLACEHOLDER, body_text
from controller.tool_types.base import SecretName
from controller.tool_types.manifest import Cases, Extensible, RequestCase, ToolManifest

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


def _body_text(value: Any) -> Any:
    return body_text(free_form(numbers_as_typed(value), as_spelt=True)) if isinstance(value, dict | list) else value


def _unfolded(url: Any) -> Any:
    if not isinstance(url, Wrapped):
        return url
    if re.search(r"\s", PLACEHOLDER.sub("", url.strip())):
        cause = "the url, or a variable in it, is folded over lines, which puts a space or a line break in it"
        raise fault(cause, "write it on one line, or in double quotes with a \\ at the end of each line")
    return url.strip()


def runs_together(name: str) -> bool:
    """Tell whether the name of a header or a query parameter seems to hold its value too."""
    return bool(re.search(r"[\s:=]", PLACEHOLDER.sub("", name.strip())))


def _check_header(name: str, remedy: str, *at: str | int) -> None:
    if runs_together(visible(name, *at)):
        raise fault("a header's name and value run together", remedy, *at)


class Parameter(Extensible):
    """An argument that the model fills in."""

    name: VisibleText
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
    key: VisibleText
    value: str = ""


class ResponseVariable(Extensible):
    variable_name: VisibleText
    json_path: Text


class Auth(Extensible):
    """How the platform signs the request. token, value and password are names of vault secrets."""

    type: Annotated[Literal["none", "bearer", "api_key", "basic"], LowerCase]
    token: SecretName | None = None
    name: VisibleText | None = None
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
    url: Annotated[Text | None, BeforeValidator(_unfolded)] = Field(
        None, description="May hold {{placeholders}} and ${variables}."
    )
    timeout: int = Field(5000, ge=1000, le=30000, description="For an api_call, in milliseconds.")
    headers: dict[str, str] = Field(default_factory=dict)
    headers_array: Records[Pair] = Field(default_factory=list, description="The same as headers, as a list.")
    query_params: Records[Pair] = Field(default_factory=list)
    request_body: Annotated[
        str, BeforeValidator(_body_text, json_schema_input_type=str | dict[str, Any] | list[Any])
    ] = Field("", description="JSON text, or a mapping that is sent as JSON. An unquoted {{x}} is sent unquoted.")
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
            _check_header(pair.key, "write {key: Name, value: …}", "headersArray", index)
            if self.headers.setdefault(pair.key, pair.value) != pair.value:
                raise fault(
                    f"the header {quoted(pair.key)} has two different values", "keep one", "headersArray", index
                )
        for key in self.headers:
            if not key.strip():
                raise fault("a header has no name", "name it, or remove it", "headers", key)
            remedy = "put a space after the colon" if ":" in key else "write it as 'Name: value'"
            _check_header(key, remedy, "headers", key)
        return self

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        for index, pair in enumerate(self.query_params):
            # Unlike a header's, a query parameter's name may hold any character.
            if not pair.value and runs_together(pair.key):
                cause = "a query parameter's name and value run together"
                raise fault(cause, "write {key: name, value: …}", "queryParams", index)
        return self

    def definition(self) -> Definition:
        given = super().definition()
        if self.auth:
            given["auth"] = {field: given["auth"][field] for field in ("type", *AUTH_FIELDS[self.auth.type])}
        return {field: given[field] for field in FIELD_DEFAULTS[given["type"]] if field in given}


class ApiCallManifest(CallManifest):
    """A tool that makes an HTTP request."""

    type: Literal["api_call"]
    tests: Cases[RequestCase] = Field(default_factory=list, description="Cases for `toolsync test`.")  # type: ignore[assignment]


class ClientToolManifest(CallManifest):
    """A tool that the calling application carries out."""

    type: Literal["client_tool"]
