"""Keeps credentials out of drafted manifests: as ${variables}, and as `Secret` manifests for names in the vault."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from controller.documents.variables import STAND_IN, stand_in
from controller.documents.writing import file_stem, is_writable
from controller.model.desired import Secret, StoredName
from controller.model.errors import some
from controller.model.observed import RemoteTool
from controller.model.regex import regex
from controller.model.shapes import Shape
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, FieldPath, map_scalars
from controller.redaction.credentials import is_value_field, label_of
from controller.redaction.names import is_sensitive_name
from controller.redaction.platform_masks import holds_mask, is_mask
from controller.redaction.spans import RandomLooking
from controller.tool_types.api_call import joined_headers

_SCHEME = regex(r"(?:(?:bearer|basic|token) +(?=\S))?", re.IGNORECASE)
# The name in "name=value" or "name": "value", at the end of a text.
_LABEL = regex(r"""([A-Za-z][\w-]*)["']?\s*[=:]\s*["']?\Z""")

# The name of a manifest, and the shape and the content of its block.
Block = tuple[str, Shape, Definition]


class CredentialVariables:
    """A variable for each credential of some tools and blocks. Equal credentials share one."""

    def __init__(
        self,
        tools: Iterable[RemoteTool],
        vault: Collection[str],
        given: Mapping[str, str],
        taken: Collection[str],
        blocks: Iterable[Block] = (),
    ) -> None:
        """A variable in `given` is reused if it has a credential's value. No new one gets a name in `taken`."""
        uses: dict[str, list[tuple[str, str]]] = defaultdict(list)
        managed = (each for each in tools if each.tool_type.is_managed)
        forms = [(each.name, each.tool_type, each.tool_type.canonical(each.definition)) for each in managed]
        for owner, shape, form in (*forms, *blocks):
            for name, value in form.items():
                for credential, label in _labelled(shape, name, value, vault):
                    uses[credential].append((owner, label))
        self._names = {value: name for name, value in sorted(given.items(), reverse=True) if value in uses}
        used = {name.casefold() for name in (*taken, *given)}
        numbers: Counter[str] = Counter()
        for credential, places in sorted(uses.items(), key=lambda item: min(item[1])):
            if credential not in self._names:
                tool_name, label = min(places)
                is_shared = any(other != tool_name for other, _ in places)
                stem = file_stem(label if is_shared else f"{tool_name[:30]}_{label}").replace("-", "_")
                name = stem = f"v_{stem}" if stem[0].isdigit() else stem
                while name in used:
                    numbers[stem] += 1
                    name = f"{stem}_{numbers[stem] + 1}"
                used.add(name)
                self._names[credential] = name
        self.values = {name: value for value, name in self._names.items()}

    def hidden(self, tool_type: Shape, name: str, value: Any, secret_names: Collection[str] = ()) -> Any:
        """Return a field with a stand-in for each credential that has a variable."""

        def replace(text: str) -> str:
            scheme, credential = _split(text)
            return scheme + stand_in(self._names[credential]) if credential in self._names else text

        return tool_type.replace_credentials((name,), value, replace, secret_names)

    def covers(self, credentials: Iterable[str]) -> bool:
        return all(_split(text)[1] in self._names for text in credentials)

    def revealed(self, value: Any) -> Any:
        """Undo `hidden`."""

        def reveal(item: Any) -> Any:
            return STAND_IN.sub(lambda match: self.values[match[1]], item) if isinstance(item, str) else item

        return map_scalars(value, reveal)


def ways_to_show(tool: RemoteTool) -> Iterator[str]:
    """Yield a warning for what became a variable only to be careful, since it may belong in the manifest."""
    tool_type, again = tool.tool_type, "in toolsync.yaml, and write the value in the variable's place"
    headers = [
        name
        for name, value in joined_headers(tool.definition).items()
        if tool_type.credentials(value, ("headers", name))
        and not (is_sensitive_name(name) or tool_type.evident_credentials(("headers", name), value))
    ]
    if headers:
        yield f"a variable stands for {some(headers)}; if that holds no credential, list it under plainHeaders {again}"
    if any(isinstance(found, RandomLooking) for found in tool_type.credentials(tool.definition)):
        yield f"a variable stands for a value that looks random; if it is only an id, list it under plainValues {again}"


def _split(text: str) -> tuple[str, str]:
    """Part "Bearer " from its token, which may also be used without it."""
    match = _SCHEME.match(text)
    return (match[0], text[match.end() :]) if match else ("", text)


def _labelled(tool_type: Shape, name: str, value: Any, vault: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each credential of a field that a variable can hold, with the name of its header, parameter or key."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(_split(text)[1])
        return stand_in(f"n{len(found) - 1}")

    for path, text in _texts(tool_type.replace_credentials((name,), value, note, vault), (name,)):
        key = next(step for step in reversed(path) if isinstance(step, str) and not step.endswith("_value"))
        done = 0
        for match in STAND_IN.finditer(text):
            credential = found[int(match[1][1:])]
            is_password = text.startswith("@", match.end())  # as in https://user:password@host
            label = _LABEL.search(text[max(done, match.start() - 60) : match.start()])
            done = match.end()
            if (
                is_writable(credential)
                and "\0" not in credential
                and not (is_mask(credential) or holds_mask(credential))
            ):
                yield credential, "password" if is_password else label[1] if label else key


def _texts(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, dict):
        label = label_of(value)
        for key, item in value.items():
            is_named = label and is_value_field(key) and not STAND_IN.search(value[label])
            yield from _texts(item, (*path, value[label] if is_named else key))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, path)
    elif isinstance(value, str):
        yield path, value


class Vault:
    """The names in a platform's vault."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._stand_ins = {name: stand_in(f"n{number}") for number, name in enumerate(self._names)}

    def used_by(self, tool_type: ToolShape, definition: Definition) -> list[str]:
        """Return the names that a tool gives, also where plain text may stand instead, as in a username."""
        marked = json.dumps(tool_type.with_secret_names(definition, self._stand_ins))
        return [self._names[int(found[1:])] for found in STAND_IN.findall(marked)]


def secrets_for(stored: Iterable[str], forms: Mapping[str, str], mentioned: Collection[str]) -> list[Secret]:
    """Return the secrets to declare for these names in a vault.

    KEY_V2 is version 2 of KEY, unless another version is in use too, or either name's words are `mentioned`.
    """
    versions: dict[str, dict[str, int | None]] = defaultdict(dict)
    for name in sorted(stored):
        parts = StoredName.parse(name, forms)
        versions[parts.name][name.removesuffix(parts.suffix)] = parts.version
    secrets = []
    for name, found in versions.items():
        is_free = len(found) == 1 and not any(
            all(word in mentioned for word in re.findall(r"\w+", each + form))
            for each in (name, *found)
            for form in ("", *forms)
        )
        secrets += [
            Secret(name, version, forms=forms) if is_free else Secret(plain, forms=forms)
            for plain, version in found.items()
        ]
    return secrets
