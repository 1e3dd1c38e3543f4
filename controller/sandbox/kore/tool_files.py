"""Check and merge tool files. Whatever the published examples do not show is refused, except under unknown keys."""

import json
import re
from dataclasses import dataclass, field

from controller.sandbox.kore.signatures import QUOTED, check_signature

_Line = tuple[int, str]
_PROPERTY_INDENT = 4
_ENTRY = re.compile(r"([A-Za-z_][\w-]*):(?: (\S.*))?")


class ToolFileError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass
class _Entry:
    number: int
    line: str
    value: str
    below: list[_Line] = field(default_factory=list)


def check_tool_file(text: str) -> str:
    """The tool's name."""
    lines = _numbered(text)
    if lines[0][1] != "TOOLS:":
        raise ToolFileError(1, "expected TOOLS:")
    if len(lines) < 2 or _indent(lines[1][1]) != 2:
        raise ToolFileError(2, "expected a signature, indented by two spaces")
    try:
        name, parameters = check_signature(lines[1][1][2:])
    except ValueError as error:
        raise ToolFileError(2, str(error)) from None
    properties = _entries(lines[2:], _PROPERTY_INDENT)
    if "type" not in properties:
        raise ToolFileError(2, "the tool has no type")
    if "params" in properties:
        _check_parameters(properties["params"], parameters)
    if properties["type"].value.strip('"') == "sandbox":
        _check_code_tool(properties)
    return name


def keeping_properties(old: str, new: str) -> str:
    """The new file, followed by the properties that only the old one has."""
    try:
        before = _entries(_numbered(old)[2:], _PROPERTY_INDENT)
    except ToolFileError:
        return new
    after = _entries(_numbered(new)[2:], _PROPERTY_INDENT)
    lines = [new.rstrip("\n")]
    for key, entry in before.items():
        if key not in after:
            lines += [entry.line, *(line for _, line in entry.below)]
    return "\n".join(lines)


def _numbered(text: str) -> list[_Line]:
    return list(enumerate(text.rstrip("\n").split("\n"), 1))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _entries(lines: list[_Line], indent: int) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    entry = None
    for number, line in lines:
        if not line.strip():
            if entry:
                entry.below.append((number, line))
            continue
        if entry and entry.value in ("", "|") and _indent(line) >= indent + 2:
            entry.below.append((number, line))
            continue
        match = _ENTRY.fullmatch(line[indent:]) if _indent(line) == indent else None
        if not match:
            raise ToolFileError(number, f"expected a key, indented by {indent} spaces")
        key = "params" if indent == _PROPERTY_INDENT and match[1] == "parameters" else match[1]
        value = match[2] or ""
        if key in entries:
            raise ToolFileError(number, f"{key} is repeated")
        if value.startswith('"') and not re.fullmatch(QUOTED, value):
            raise ToolFileError(number, f"the quotes of {key} do not match")
        entry = entries[key] = _Entry(number, line, value)
    return entries


def _check_parameters(block: _Entry, declared: list[str]) -> None:
    if block.value:
        raise ToolFileError(block.number, "params must be a map")
    for name, parameter in _entries(block.below, _PROPERTY_INDENT + 2).items():
        if name not in declared:
            raise ToolFileError(parameter.number, f"{name} is not in the signature")
        if parameter.value:
            raise ToolFileError(parameter.number, f"{name} must be a map")
        schema = _entries(parameter.below, _PROPERTY_INDENT + 4).get("schema")
        if schema and not _is_quoted_object(schema.value):
            raise ToolFileError(schema.number, "schema must be a JSON object in quotes")


def _is_quoted_object(value: str) -> bool:
    try:
        return value.startswith('"') and isinstance(json.loads(re.sub(r'\\(["\\])', r"\1", value[1:-1])), dict)
    except (ValueError, RecursionError):
        return False


def _check_code_tool(properties: dict[str, _Entry]) -> None:
    for key in ("runtime", "code"):
        if key not in properties:
            raise ToolFileError(2, f"a sandbox tool needs {key}")
    runtime, code = properties["runtime"], properties["code"]
    if runtime.value.strip('"') not in ("javascript", "python"):
        raise ToolFileError(runtime.number, "runtime must be javascript or python")
    if code.value != "|" or not any(line.strip() for _, line in code.below):
        raise ToolFileError(code.number, "code must be a | block that is not empty")
    for key in ("timeout", "memory_mb"):
        if key in properties and not re.fullmatch(r"[1-9][0-9]*", properties[key].value):
            raise ToolFileError(properties[key].number, f"{key} must be a positive whole number")
