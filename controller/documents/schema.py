"""Building blocks for the schemas that users write against, and validation whose errors never repeat a value."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from controller.documents.parsing import (
    MappingNode,
    Wrapped,
    free_form,
    is_null,
    line_at,
    located,
    misread_number,
    walk,
)
from controller.documents.slips import invisible_in
from controller.model.codes import CODES
from controller.model.desired import MAX_PROBLEMS
from controller.model.errors import Problem, closest, did_you_mean
from controller.model.values import whole
from controller.redaction.scrubbing import quoted, quoted_path

T = TypeVar("T")

MISREAD_NUMBER = (
    "YAML reads this value as a number, which would not be sent as it is typed",
    "quote it to keep it as text, or write the number plainly: no '+', padding zeros, base or exponent",
)


def fault(cause: str, remedy: str, *at: str | int) -> PydanticCustomError:
    """Return a validation error with a cause and a remedy. `at` is the path from the value to the line to report."""
    return PydanticCustomError("fault", "fault", {"cause": cause, "remedy": remedy, "at": at})


class Section(BaseModel):
    # Building a validator costs milliseconds, so each is built only when a manifest needs it.
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _forgive_empty_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and any(map(is_null, data.values())):
            known = cls.keys()
            return {key: value for key, value in data.items() if not (is_null(value) and key in known)}
        return data

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or to_camel(name) for name, field in cls.model_fields.items()]


def visible(name: str, *at: str | int) -> str:
    if character := invisible_in(name):
        raise fault(f"this name holds {character}", "remove it", *at)
    return name


def numbers_as_typed(value: Any) -> Any:
    if (path := misread_number(value)) is not None:
        raise fault(*MISREAD_NUMBER, *path)
    return value


def matching(pattern: str, cause: str, remedy: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, visible(value)):
            raise fault(cause, remedy)
        return value

    return AfterValidator(check)


def _not_blank(value: str) -> str:
    if not value.strip():
        raise fault("this value is empty", "fill it in")
    return value


LowerCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
UpperCase = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)
Text = Annotated[str, AfterValidator(_not_blank)]
VisibleText = Annotated[Text, AfterValidator(lambda name: visible(name))]
# Validation would make it an ordinary str, and a URL that is built from it must know that it was folded.
VariableValue = Annotated[
    str, WrapValidator(lambda value, check: value if isinstance(value, Wrapped) else check(value))
]
# Each faulty record costs kilobytes of errors, which a file of empty ones would turn into gigabytes.
Records = Annotated[list[T], Field(max_length=10_000)]
FreeForm = Annotated[Any, BeforeValidator(free_form), BeforeValidator(numbers_as_typed)]
FreeMapping = Annotated[dict[str, Any], BeforeValidator(free_form), BeforeValidator(numbers_as_typed)]
SpeltMapping = Annotated[
    dict[str, Any], BeforeValidator(lambda value: free_form(numbers_as_typed(value), as_spelt=True))
]


def distinct(attribute: str, what: str) -> AfterValidator:
    def check(items: list[Any]) -> list[Any]:
        seen: set[str] = set()
        for index, item in enumerate(items):
            name = getattr(item, attribute)
            if name in seen:
                raise fault(f"the {what} {quoted(name)} is given twice", "keep one", index)
            seen.add(name)
        return items

    return AfterValidator(check)


S = TypeVar("S", bound=Section)

_EXPECTED = {
    "string": ("text", "write one value; quote it if it starts with { or ["),
    "int": ("a whole number", "write digits alone"),
    "float": ("a number", "write digits alone"),
    "finite": ("a number", "write digits alone"),
    "bool": ("true or false", "write one of the two"),
    "list": ("a list", "write it as [a, b], or one '- item' a line"),
    "dict": ("a mapping", "write 'key: value' pairs, with a space after each colon"),
    "model": ("a mapping", "write 'key: value' pairs, with a space after each colon"),
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most"}


def validate(schema: type[S], node: MappingNode, path: str, problems: list[Problem]) -> S | None:
    try:
        return schema.model_validate(node)
    except ValidationError as error:
        details = error.errors(include_url=False)[: MAX_PROBLEMS + 1]
    # A misspelt key is one fault, not an unknown key and a missing one.
    misspelt = {
        (*item["loc"][:-1], closest(str(item["loc"][-1]), _keys_at(schema, item["loc"][:-1])))
        for item in details
        if item["type"] == "extra_forbidden"
    }
    for item in details:
        if not (item["type"] == "missing" and item["loc"] in misspelt):
            place = (*item["loc"], *item.get("ctx", {}).get("at", ()))
            problems.append(Problem(located(path, line_at(node, place)), *_explain(schema, item)))
    return None


def invisible_characters(node: Any, path: str, keys: Sequence[str], code: str = "") -> Iterator[Problem]:
    """Yield a problem for each name under these keys that holds one. With a `code`, they are warnings."""
    if not isinstance(node, MappingNode):
        return
    for key in filter(node.__contains__, keys):
        for value, line, _ in walk(node[key], node.lines[key]):
            if isinstance(value, str) and (character := invisible_in(value)):
                cause, remedy = f"'{key}' holds {character}", "remove it, or type a plain space"
                yield Problem(located(path, line), cause, remedy, code, signs=(whole(value),) if key == "name" else ())


def _explain(schema: type[Section], error: ErrorDetails) -> tuple[str, str]:
    kind, place, context = error["type"], error["loc"], error.get("ctx", {})
    if kind == "fault":
        return context["cause"], context["remedy"]
    culprit = place[-1] if kind == "extra_forbidden" else error["input"]
    if isinstance(culprit, str) and kind.endswith(("forbidden", "literal_error", "parsing")) and invisible_in(culprit):
        return f"this line holds {invisible_in(culprit)}", "remove it"
    if kind == "extra_forbidden":
        keys = _keys_at(schema, place[:-1])
        remedy = f"remove it, or use one of: {', '.join(key for key in keys if key != '$schema')}"
        if error["input"] == "" and len(place) > 1:
            remedy = "remove it; if it is the rest of a text with a comma, quote that text"
        return f"unknown key {quoted(str(place[-1]))}", did_you_mean(str(place[-1]), keys, remedy)
    name = quoted_path(place)
    if kind == "missing":
        return f"{name} is missing", "add it"
    if kind == "literal_error":
        choices = [choice.strip("'") for choice in context["expected"].replace(" or ", ", ").split(", ")]
        return f"{name} must be {context['expected']}", did_you_mean(str(error["input"]), choices, "choose one of them")
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"{name} must be {words} {context[bound]:g}", "change the number"
    if kind == "too_long":
        return f"{name} has more than {context['max_length']:,} entries", "remove some"
    if kind == "too_short":
        return f"{name} is empty", "fill it in, or remove it"
    expected, remedy = _EXPECTED.get(kind.partition("_")[0], ("something else", "see the reference for this field"))
    return f"{name} must be {expected}", remedy


def _keys_at(schema: type[Section], place: Sequence[str | int]) -> list[str]:
    for step in place:
        fields = dict(zip(schema.keys(), schema.model_fields.values(), strict=True))
        if isinstance(step, str) and step in fields:
            schema = _section_in(fields[step].annotation) or schema
    return schema.keys()


def _section_in(annotation: Any) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


NamePattern = Annotated[
    Text, matching(r"!?[^!\s][\s\S]*|\s[\s\S]*", "a '!' must stand right before its pattern", 'write it as "!growth_*"')
]


def _known_code(value: Any) -> Any:
    if not isinstance(value, str):
        raise fault("a warning's code must be text", "write it as the warning shows it")
    code = visible(value).strip().lower()
    if code not in CODES:
        remedy = did_you_mean(code, sorted(CODES), "write the code that the warning shows in brackets")
        raise fault(f"no warning has the code {quoted(value)}", remedy)
    return code


_Code: Any = Literal[tuple(sorted(CODES))]
WarningCode = Annotated[str, BeforeValidator(_known_code, json_schema_input_type=_Code)]
