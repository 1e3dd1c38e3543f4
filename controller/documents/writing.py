"""Writes values as YAML that reads back the same."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import yaml

from controller.documents.composing import SURROGATE
from controller.documents.parsing import MAX_EXACT_INTEGER, Plain, typed
from controller.documents.slips import invisible_in
from controller.documents.variables import escape
from controller.model.numerals import Numeral
from controller.model.regex import regex
from controller.model.values import map_scalars

_WINDOWS_DEVICE = regex(r"con|prn|aux|nul|com\d|lpt\d")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


class Verbatim(str):
    """A new value for a key in which variables are never filled in."""

    __slots__ = ()


class Quoted(str):
    """Text that is written in double quotes, with its line breaks escaped."""

    __slots__ = ()


def _represent_integer(dumper: yaml.representer.SafeRepresenter, number: int) -> yaml.ScalarNode:
    # Quotes bring out the !!int tag, without which so long a number would be refused.
    style = "'" if abs(number) > MAX_EXACT_INTEGER else None
    return dumper.represent_scalar("tag:yaml.org,2002:int", str(number), style)


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None
    if isinstance(text, Quoted) or not text.replace("\n", "").isprintable() or invisible_in(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    elif typed(Plain(text)) != text:
        # PyYAML quotes by YAML 1.1, which takes 1e3 and 0o7 for text.
        style = "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


def _represent_list(dumper: _Dumper, items: list[Any]) -> yaml.SequenceNode:
    short = all(isinstance(item, str) and re.fullmatch(r"[\w.-]+", item) for item in items) and len(str(items)) < 80
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(Quoted, _represent_text)
_Dumper.add_representer(int, _represent_integer)
_Dumper.add_representer(Numeral, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", number.text))
_Dumper.add_representer(list, _represent_list)


def to_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def escaped(value: Any) -> Any:
    """Return the value as a manifest must spell it, so that nothing in it reads as a variable."""
    return map_scalars(value, _escaped_scalar, escape)


def _escaped_scalar(value: Any) -> Any:
    if isinstance(value, Verbatim):
        return str(value)
    if isinstance(value, Quoted):
        return Quoted(escape(value))
    return escape(value) if isinstance(value, str) else value


def file_stem(name: str) -> str:
    """Return a file name that is safe on every file system and never hidden. Different names can give the same one."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = re.sub(r"[^a-z0-9_]+", "-", plain).strip("-")[:60] or "unnamed"
    return f"{stem}-1" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def to_inline(value: Any, quote: str = "", *, in_flow: bool = False) -> str:
    """Return the value as YAML on one line, in the given quotes if they can hold the text."""
    if isinstance(value, dict):
        pairs = (f"{to_inline(key, in_flow=True)}: {to_inline(item, in_flow=True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(to_inline(item, in_flow=True) for item in value)}]"
    node: yaml.Node
    if isinstance(value, str):
        is_odd = not value.isprintable() or invisible_in(value)
        style = '"' if is_odd else quote or ("'" if typed(Plain(value)) != value else None)
        node = yaml.ScalarNode("tag:yaml.org,2002:str", str(value), style=style)
    else:
        node = _Dumper(None).represent_data(value)  # type: ignore[arg-type]
    holder = yaml.SequenceNode("tag:yaml.org,2002:seq", [node], flow_style=in_flow)
    text: str = yaml.serialize(holder, Dumper=_Dumper, allow_unicode=True, width=2**30)
    return text[1:-2] if in_flow else text[2:-1]


def is_writable(value: Any) -> bool:
    """Tell whether a manifest can hold the value. JSON allows a lone surrogate, but a UTF-8 file does not."""
    return not SURROGATE.search(json.dumps(value, ensure_ascii=False))


def manifest_text(manifest: Mapping[str, Any]) -> str:
    # Variables are never filled in inside code, so nothing there needs escaping.
    fields = {key: value if key == "code" else escaped(value) for key, value in manifest.items()}
    # A url on several lines would be refused as folded.
    if isinstance(url := fields.get("url"), str) and "\n" in url:
        fields["url"] = Quoted(url)
    return to_yaml(fields)
