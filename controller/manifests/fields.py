"""The building blocks of every schema that users write against."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from controller.manifests.nodes import free_form, is_null
from controller.manifests.quoting import quoted

T = TypeVar("T")


def fault(cause: str, remedy: str, *at: str | int) -> PydanticCustomError:
    """An error in the user's own terms; `at` leads from the validated value to the line to report."""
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


def _folded(fold: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: fold(value.strip()) if isinstance(value, str) else value)


def matching(pattern: str, cause: str, remedy: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise fault(cause, remedy)
        return value

    return AfterValidator(check)


def _not_blank(value: str) -> str:
    if not value.strip():
        raise fault("this value is empty", "fill it in")
    return value


LowerCase = _folded(str.lower)
UpperCase = _folded(str.upper)
Text = Annotated[str, AfterValidator(_not_blank)]
# Each faulty record costs kilobytes of errors, which a file of empty ones would turn into gigabytes.
Records = Annotated[list[T], Field(max_length=10_000)]
FreeForm = Annotated[Any, BeforeValidator(free_form)]
FreeMapping = Annotated[dict[str, Any], BeforeValidator(free_form)]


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
