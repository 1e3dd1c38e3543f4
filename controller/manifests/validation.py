"""Checks a node against a schema, and words pydantic's errors without ever repeating a value."""

from collections.abc import Sequence
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from controller.manifests.fields import Section
from controller.manifests.nodes import MappingNode, line_at
from controller.manifests.quoting import quoted, quoted_path
from controller.model.limits import MAX_PROBLEMS
from controller.model.problems import Location, Problem
from controller.model.wording import closest, did_you_mean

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
            problems.append(Problem(Location(path, line_at(node, place)), *_explain(schema, item)))
    return None


def _explain(schema: type[Section], error: ErrorDetails) -> tuple[str, str]:
    kind, place, context = error["type"], error["loc"], error.get("ctx", {})
    if kind == "fault":
        return context["cause"], context["remedy"]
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
