"""The manifest of a `code_tool`, and the check that a value fits one of its parameters."""

import keyword
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from controller.documents.schema import FreeForm, LowerCase, Records, Section, Text, distinct, fault, matching
from controller.model.values import Definition
from controller.tool_types.manifest import Case, Cases, Extensible, Method, ToolManifest

_MOST_PARAMETERS = 20
_MOST_LEVELS = 5

Name = Annotated[str, matching(r"[A-Za-z0-9_]+", "a name takes only letters, digits and underscores", "rename it")]

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "text": ((str,), "text"),
    "string": ((str,), "text"),
    "enum": ((str,), "text"),
    "number": ((int, float), "a number"),
    "integer": ((int,), "a whole number"),
    "date": ((str,), "a date, such as 2026-03-01"),
    "array": ((list,), "a list"),
    "boolean": ((bool,), "true or false"),
    "object": ((dict,), "an object"),
}


def _form_type(value: Any) -> Any:
    """The vendor's form calls an enum a "list of values"."""
    word = value.strip().lower() if isinstance(value, str) else value
    return "enum" if word in ("list of values", "list_of_values") else word


def _flag_or_names(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return value
    if str(value).lower() not in ("true", "false"):
        raise fault("'required' must be true, false or a list of field names", "write one of them")
    return str(value).lower() == "true"


_ValueTypes = Literal[
    "string", "number", "boolean", "date", "enum", "object", "string[]", "number[]", "boolean[]", "date[]", "object[]"
]
ValueType = Annotated[_ValueTypes, BeforeValidator(_form_type)]
# Inside a schema, JSON Schema's own words are at home too.
FieldType = Annotated[Literal[_ValueTypes, "array", "integer"], BeforeValidator(_form_type)]


class FieldSchema(Section):
    """An object, or one of its fields."""

    type: FieldType
    description: str | None = None
    format: Literal["date"] | None = Field(None, description="For a string: the same as the type date.")
    items: "FieldSchema | None" = Field(None, description="What an array holds.")
    properties: "dict[str, FieldSchema] | None" = Field(None, description="An object's fields.")
    required: Annotated[bool | list[str] | None, BeforeValidator(_flag_or_names)] = Field(
        None, description="The names of an object's mandatory fields, or true if this field is mandatory."
    )
    values: list[str] | None = Field(None, description="The choices of an enum.")
    enum: list[str] | None = Field(None, description="The same as values.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.type == "array") != bool(self.items):
            raise fault("'type: array' and 'items' go together", "give both, or write a type such as string[]", "type")
        if self.type == "object" and not self.properties:
            raise fault("an object needs 'properties'", "list its fields there", "type")
        if self.type not in ("object", "object[]") and self.properties:
            raise fault("only an object has 'properties'", "write 'type: object'", "type")
        if self.type == "enum" and not (self.values or self.enum):
            raise fault("an enum needs 'values'", "list its choices there", "type")
        if isinstance(self.required, list):
            for index, name in enumerate(self.required):
                if name not in (self.properties or ()):
                    raise fault("'required' names a field that 'properties' lacks", "add it there", "required", index)
        return self

    def levels(self) -> int:
        if self.items:
            return self.items.levels()
        return 1 + max(field.levels() for field in self.properties.values()) if self.properties else 0


class CodeParameter(Extensible):
    """An argument that the agent fills in."""

    name: Name
    type: ValueType
    description: str = ""
    required: bool | None = Field(None, description="Default: false.")
    is_mandatory: bool | None = Field(None, description="The same as required.")
    default: FreeForm = Field(None, description="Used when the input lacks the value.")
    values: list[str] | None = Field(None, description="The choices of an enum.")
    shape: FieldSchema | None = Field(
        None, alias="schema", description="The fields of an object, or of each in a list."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if None not in (self.required, self.is_mandatory) and self.required != self.is_mandatory:
            raise fault("'required' and 'isMandatory' disagree", "keep one", "isMandatory")
        for owner, key, given in (("enum", "values", self.values), ("object", "schema", self.shape)):
            if self.type == owner and not given:
                raise fault(f"the {owner} '{self.name}' has no '{key}'", "add it", "type")
            if self.type.removesuffix("[]") != owner and given:
                raise fault(f"only an {owner} has '{key}'", f"write 'type: {owner}', or remove it", key)
        described = (self.type == "object[]" and self.shape and self.shape.items) or self.shape
        if described and described.type != "object":
            raise fault("a schema describes an object", "write 'type: object'", "schema", "type")
        if self.shape and self.shape.levels() > _MOST_LEVELS:
            raise fault(f"objects nest at most {_MOST_LEVELS} levels", "flatten it", "schema")
        if self.default is not None and (misfit := next(misfits(self.record(), self.default, self.name), None)):
            raise fault(f"the default does not fit: {misfit}", "change it, or quote it if it is text", "default")
        return self

    def record(self) -> Definition:
        given = self.model_dump(by_alias=True, exclude_none=True, exclude={"is_mandatory"})
        return {**given, "required": bool(self.required or self.is_mandatory)}


class Output(Section):
    """A value picked from the tool's result."""

    name: Text
    type: Annotated[Literal["string", "number", "boolean", "object", "array"], LowerCase]
    path: Annotated[
        str,
        matching(
            r"tool\.output(?:\.[^.\[\]]+|\[[0-9]{1,9}\])*",
            "this is not a path into the result",
            "write it as tool.output.status.message or tool.output.items[0]",
        ),
    ]
    routing: Annotated[Literal["agent", "artifacts", "both"], LowerCase] = "agent"


_HeaderName = Annotated[
    str, matching(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", "this is no header's name", "remove its spaces and colons")
]
_HeaderValue = Annotated[str, matching(r"[\t -~]*", "a header holds one line of ASCII", "remove the other characters")]


class Answer(Section):
    """A canned answer to a call that the code makes."""

    method: Method | None = Field(None, description="Answers only this method. Default: any.")
    status: int = Field(200, ge=200, le=599)
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict)
    body: FreeForm = Field(None, description="Text is sent as it is, and anything else as JSON.")


_Answers = Annotated[
    Records[Answer],
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value or {}], json_schema_input_type=Answer | list[Answer]
    ),
]


class CodeCase(Case):
    """A case for a code tool."""

    http: dict[str, _Answers] | None = Field(
        None, description="Canned answers by URL. With this key, a call to any other URL fails the case."
    )

    @model_validator(mode="after")
    def _answer_whole_urls(self) -> Self:
        for url, answers in (self.http or {}).items():
            if not re.fullmatch(r"(?i)https?://[^\s/?#]+.*", url):
                raise fault("a key of 'http' must be a whole URL", "start it with https://", "http", url)
            methods = [answer.method for answer in answers]
            if None in methods[:-1] or len(set(methods)) < len(methods):
                raise fault("one of this URL's answers would never be given", "give each its own 'method'", "http", url)
        return self


class CodeToolManifest(ToolManifest):
    """A Python or JavaScript function body, for Kore.ai."""

    type: Literal["code_tool"]
    name: Name = Field(description="The tool's identity, and what the agent calls it.")
    language: Annotated[Literal["python", "javascript"], LowerCase]
    code: Text | None = Field(None, description="A function body: a top-level return gives the result.")
    code_file: Text | None = Field(None, description="A file with the code, relative to this manifest.")
    timeout: int = Field(5000, ge=1, le=180_000, description="In milliseconds.")
    memory_mb: int = Field(128, ge=1, le=65_536)
    parameters: Annotated[list[CodeParameter], Field(max_length=_MOST_PARAMETERS), distinct("name", "parameter")] = []
    outputs: Annotated[list[Output], distinct("name", "output")] = Field(
        [], description="Leave out for the complete output."
    )
    include_in_artifacts: bool = Field(False, description="Without outputs: also put the result in artifacts.")
    tests: Cases[CodeCase] = Field(default_factory=list, description="Cases for `toolsync test`.")  # type: ignore[assignment]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.code is None) == (self.code_file is None):
            raise fault("a code tool needs either 'code' or 'codeFile'", "give exactly one", "codeFile")
        if self.outputs and self.include_in_artifacts:
            remedy = "remove it, and give each output its routing"
            raise fault("'includeInArtifacts' is for the complete output", remedy, "includeInArtifacts")
        for index, parameter in enumerate(self.parameters):
            if self.language == "python" and (not parameter.name.isidentifier() or keyword.iskeyword(parameter.name)):
                raise fault(f"'{parameter.name}' cannot be a Python variable", "rename it", "parameters", index, "name")
        return self

    def definition(self) -> Definition:
        given = super().definition()
        given.pop("codeFile", None)
        return {**given, "parameters": [parameter.record() for parameter in self.parameters]}


def misfits(shape: Mapping[str, Any], value: Any, name: str) -> Iterator[str]:
    """Yield each way in which a value does not fit a parameter, or a field of one. No message repeats the value."""
    kind = "date" if (shape["type"], shape.get("format")) == ("string", "date") else shape["type"]
    python_types, words = _TYPES["array" if kind.endswith("[]") else kind]
    choices = shape.get("values") or shape.get("enum")
    if type(value) not in python_types or (kind == "date" and not _is_date(value)):
        yield f"'{name}' must be {words}"
    elif choices and shape["type"] in ("enum", "string") and value not in choices:
        yield f"'{name}' must be one of {', '.join(choices)}"
    elif isinstance(value, list):
        schema = shape.get("schema", shape)
        item = schema.get("items") or {**schema, "type": kind.removesuffix("[]")}
        for index, each in enumerate(value):
            yield from misfits(item, each, f"{name}[{index}]")
    elif isinstance(value, dict) and "properties" in (schema := shape.get("schema", shape)):
        fields = schema["properties"]
        yield from (f"'{name}' has no field '{key}'" for key in value if key not in fields)
        listed = schema["required"] if isinstance(schema.get("required"), list) else ()
        for key, field in fields.items():
            if value.get(key) is not None:
                yield from misfits(field, value[key], f"{name}.{key}")
            elif key in listed or field.get("required") is True:
                yield f"'{name}.{key}' is required"


def _is_date(text: str) -> bool:
    try:
        # Python also reads forms such as 20260301, which JavaScript does not.
        return text.startswith(datetime.fromisoformat(text).date().isoformat())
    except ValueError:
        return False
