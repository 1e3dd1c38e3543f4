"""Finds the credentials in a vendor's own settings, and lets a kind of the library be passed through as those are."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

from controller.model.links import Link
from controller.model.settings import Places, SettingsShape, is_key
from controller.model.shapes import Replace
from controller.model.values import EMPTY, Definition, FieldPath, comparable, dotted, is_blank
from controller.redaction.credentials import (
    credentials_in,
    evident_credentials,
    in_data,
    in_everything,
    is_harmless,
    is_value_field,
    label_of,
)
from controller.redaction.names import ID_NAME, is_sensitive_name
from controller.redaction.platform_masks import is_mask
from controller.redaction.prose import credentials_in_prose, masked_prose
from controller.redaction.spans import RandomLooking
from controller.tool_types.base import ToolType


class Settings(SettingsShape):
    """Any value is masked by its own name and its look. A platform adds where to be more careful."""

    requests: ClassVar[Places] = Places()
    """What is sent on as a request's data, such as headers and variables. There every name that leads to it counts."""
    secret: ClassVar[Places] = Places()
    """What is masked whole."""
    names: ClassVar[Places] = Places()
    """Where a request's data gives the name of a variable, and not its value."""
    outline: ClassVar[Definition] = {}
    """The mappings and lists that a body is built of, nested as they are there. The key * stands for any other."""

    def faults(self, declared: Definition) -> Iterator[tuple[FieldPath, str, str]]:
        return _misshapen(declared, self.outline, ())

    def stays_whole(self, path: FieldPath, value: Definition) -> bool:
        return bool(self.requests.around(path) and label_of(value))

    def replace_credentials(
        self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()
    ) -> Any:
        return self._replaced(path, value, lambda text: text if is_harmless(text, self.harmless) else replace(text))

    def _replaced(self, path: FieldPath, value: Any, replace: Replace) -> Any:
        if isinstance(value, Link) or value is None or value == "" or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self._replaced((*path, index), item, replace) for index, item in enumerate(value)]
        if isinstance(value, dict) and not self.stays_whole(path, value):
            return {key: self._replaced((*path, key), item, replace) for key, item in value.items()}
        request = self.requests.around(path)
        key = str(next(filter(is_key, reversed(path)), ""))
        if path in self.ids or (ID_NAME.search(key) and not request):
            return in_data((), value, lambda text: text if isinstance(text, RandomLooking) else replace(text))
        if path in self.names:
            return in_data((), value, replace)
        if self.secret.around(path):
            return in_everything(path[-1:], value, replace)
        if request:
            return self._in_request(path[len(request) - 1 :], value, replace)
        if not isinstance(value, str):
            return value
        if " " not in value.strip():
            return in_data(("url",) if "://" in value else (key,), value, replace)
        if is_sensitive_name(key) and len(value.split(maxsplit=2)) <= 2:
            return replace(value)
        return masked_prose(value, credentials_in_prose(value, (), self.harmless), replace)

    def _in_request(self, path: FieldPath, value: Any, replace: Replace) -> Any:
        rule = partial(in_data, replace=replace, plain=self.harmless.headers)
        if path == ("body",) and isinstance(value, str):
            return rule(("requestBody",), value)
        if not str(path[0]).endswith("headers"):
            return rule(path, value)
        if isinstance(value, dict) and not is_key(path[-1]) and (label := label_of(value)):
            # In a list of headers, only a record's value is sent as one.
            header = ("headers", value[label])
            return {key: rule(header if is_value_field(key) else (), item) for key, item in value.items()}
        return rule(("headers", *path[1:]), value)

    def credentials(self, value: Any, path: FieldPath = (), secret_names: Collection[str] = ()) -> list[str]:
        return credentials_in(path, value, self.replace_credentials)

    def holds_mask(self, value: Any, path: FieldPath) -> bool:
        return any(map(is_mask, self.credentials(value, path)))

    def is_evident(self, value: Any, path: FieldPath) -> bool:
        return bool(evident_credentials(path, value, self.replace_credentials))


class PassedThrough(ToolType):
    """An item whose body is the vendor's own. As with an agent's settings, what is not written is left alone."""

    body: ClassVar[Settings]

    @property
    def is_managed(self) -> bool:
        return True

    def canonical(self, definition: Definition, extra: Collection[FieldPath] = ()) -> Definition:
        return dict(comparable(_without_blanks(definition)))

    def unknown_fields(self, definition: Definition) -> dict[FieldPath, Any]:
        return {}

    def with_fields(self, definition: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        return dict(definition)

    def stays_whole(self, path: FieldPath, value: Definition) -> bool:
        return isinstance(value, Link) or super().stays_whole(path, value)

    def over(self, definition: Definition, remote: Definition) -> Definition:
        return self.body.overlaid(definition, remote)[0]

    def replace_credentials(
        self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()
    ) -> Any:
        shown = self.body.showing(self.harmless).replace_credentials(path, value, replace)
        return shown | {"name": value["name"]} if not path and "name" in value else shown


def _misshapen(value: Any, form: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str, str]]:
    if value in EMPTY:
        return
    if not isinstance(value, type(form)):
        noun = "mapping" if isinstance(form, dict) else "list"
        yield path, f"'{dotted(path)}' must be a {noun}", "write it as one, or remove it"
    elif form:
        for key, item in value.items():
            if (inner := form.get(key, form.get("*"))) is not None:
                yield from _misshapen(item, inner, (*path, key))


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict) and not isinstance(value, Link):
        return {key: _without_blanks(item) for key, item in value.items() if not is_blank(item)}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value
