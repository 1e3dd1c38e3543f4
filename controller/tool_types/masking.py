"""Finds the credentials in a tool by the rule that its type gives each field, and the masks that a platform left."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, ClassVar
from urllib.parse import unquote

from controller.model.shapes import Replace
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, FieldPath, leaves
from controller.redaction.credentials import (
    Rule,
    credential_label,
    credentials_in,
    evident_credentials,
    in_data,
    in_everything,
    in_pairs,
    in_secret_name,
    in_unknown_field,
    is_harmless,
    label_of,
)
from controller.redaction.names import holds_headers
from controller.redaction.platform_masks import holds_mask, is_mask


class Masking(ToolShape):
    credential_rules: ClassVar[Mapping[str, Rule]] = {}
    """By field, where credentials can be in it. A field of `defaults` that has no rule is masked whole."""

    def replace_credentials(
        self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()
    ) -> Any:
        def unless_harmless(text: str) -> str:
            return text if is_harmless(text, self.harmless) else replace(text)

        return self._replaced(path, value, unless_harmless, secret_names)

    def _replaced(self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str]) -> Any:
        if not path:
            return {key: self._replaced((key,), item, replace, secret_names) for key, item in value.items()}
        name = str(path[0])
        if name in ("type", "name"):
            return value
        is_opaque = self.is_managed and name not in self.defaults
        rule = self.credential_rules.get(name, in_unknown_field if is_opaque else in_everything)
        if holds_headers(name) and rule in (in_data, in_pairs, in_unknown_field):
            rule = partial(in_data, shows_labels=rule is in_pairs, plain=self.harmless.headers)
        if name in self.secret_fields:
            return rule(path, value, partial(in_secret_name, replace=replace, known=secret_names))
        return rule(path, value, replace)

    def credentials(self, value: Any, path: FieldPath = (), secret_names: Collection[str] = ()) -> list[str]:
        return credentials_in(path, value, partial(self.replace_credentials, secret_names=secret_names))

    def evident_credentials(self, path: FieldPath, value: Any) -> list[str]:
        return evident_credentials(path, value, self.replace_credentials) if value is not None else []

    def stays_whole(self, path: FieldPath, value: Definition) -> bool:
        if len(path) == 1 and self.has_entries(path):
            return bool(credential_label(value))
        return bool(label_of(value)) and not (len(path) == 1 and path[0] in self.nested)

    def masked_parts(self, name: str, value: Any) -> dict[tuple[str, ...], bool]:
        """Return the parts of a field that show a platform's mask, each with whether it is in a credential's place."""
        # The choices of an enum may well be stars.
        texts = ((path, leaf) for path, leaf in leaves(value) if isinstance(leaf, str) and holds_mask(leaf))
        found = [(path, text) for path, text in texts if path[-2:-1] not in (("values",), ("enum",))]
        if not found or name in ("type", "name"):
            return {}
        hidden = set(filter(is_mask, self.credentials(value, (name,))))
        parts: dict[tuple[str, ...], bool] = {}
        for path, text in found:
            is_credential = text in hidden or any(each in text or each in unquote(text) for each in hidden)
            # Two words allow for "Bearer ****", and leave a sentence about "the card ****1234" alone.
            if is_credential or (len(text.split(maxsplit=2)) <= 2 and is_mask(text)):
                part = self.part_at(name, value, path)
                parts[part] = parts.get(part, False) or is_credential
        return parts

    def masked_fields(self, definition: Definition) -> dict[str, bool]:
        form = self.canonical(definition, self.unknown_fields(definition))
        return {
            ".".join((name, *part)): is_credential or name not in self.defaults
            for name, value in form.items()
            for part, is_credential in self.masked_parts(name, value).items()
        }

    def part_at(self, name: str, value: Any, path: FieldPath) -> tuple[str, ...]:
        """Return the narrowest part of a field that `ignore` can name to cover this path in it. () is all of it."""
        return ()
