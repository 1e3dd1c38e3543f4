"""Tool and agent files in ABL, the vendor's language.

A tool file is refused for any syntax that the vendor has not published, except under unknown keys.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_Line = tuple[int, str]
_PROPERTY_INDENT = 4
_ENTRY = re.compile(r"([A-Za-z_][\w-]*):(?: (\S.*))?")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_SIGNATURE = re.compile(rf"({_NAME})\((.*)\) -> (\S.*)")
_PARAMETER = re.compile(rf"({_NAME})\??: *([^=\s][^=]*?)(?: = (.+))?")
_TYPE = re.compile(r"(?:string|number|integer|boolean|date|object|array|[A-Z]\w*|\{.*\})(?:\[\])*")
_DEFAULT = re.compile(rf"{_QUOTED}|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|\{{.*\}}|\[.*\]")
_CLOSERS = {"{": "}", "[": "]"}


class ToolFileError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass
class _Entry:
    number: int
    line: str
    value: str
    below: list[_Line] = field(default_factory=list)


def check_tool_file(text: str) -> tuple[str, int]:
    """Return the tool's name and the number of its signature's line, or raise ToolFileError."""
    (header_number, header), (number, signature), body = _split_tool_file(text)
    if header != "TOOLS:":
        raise ToolFileError(header_number, "expected TOOLS:")
    if _indent(signature) != 2:
        raise ToolFileError(number, "expected a signature, indented by two spaces")
    try:
        name, parameters = _check_signature(signature[2:])
    except ValueError as error:
        raise ToolFileError(number, str(error)) from None
    properties = _entries(body, _PROPERTY_INDENT)
    if "type" not in properties:
        raise ToolFileError(number, "the tool has no type")
    if "params" in properties:
        _check_parameters(properties["params"], parameters)
    if properties["type"].value.strip('"') == "sandbox":
        _check_code_tool(properties, number)
    return name, number


def keeping_properties(old: str, new: str) -> str:
    """Return the new file, followed by the properties that only the old one has."""
    try:
        before = _entries(_split_tool_file(old)[2], _PROPERTY_INDENT)
    except ToolFileError:
        return new
    after = _entries(_split_tool_file(new)[2], _PROPERTY_INDENT)
    lines = [new.rstrip("\n")]
    for key, entry in before.items():
        if key not in after:
            lines += [entry.line, *(line for _, line in entry.below)]
    return "\n".join(lines)


def without_comments(text: str) -> str:
    """Return the file without its comment lines."""
    return "\n".join(line for _, line in _uncommented_lines(text))


def _uncommented_lines(text: str) -> Iterator[_Line]:
    """Yield each line that is not a comment, with its number. Inside a `|` block, `#` is ordinary text."""
    block_indent = None
    for number, line in enumerate(text.rstrip("\n").split("\n"), 1):
        if not line.strip() or (block_indent is not None and _indent(line) > block_indent):
            yield number, line
        elif not line.lstrip().startswith("#"):
            entry = _ENTRY.fullmatch(line.strip())
            block_indent = _indent(line) if entry and entry[2] == "|" else None
            yield number, line


def _split_tool_file(text: str) -> tuple[_Line, _Line, list[_Line]]:
    """Return the header, the signature and the lines after them, without comments. A missing line is empty."""
    lines = _uncommented_lines(text)
    filled = (line for line in lines if line[1].strip())
    header = next(filled, (1, ""))
    signature = next(filled, (header[0] + 1, ""))
    return header, signature, list(lines)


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
        if value.startswith('"') and not re.fullmatch(_QUOTED, value):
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
        # An object may have a field of this name, with its type.
        if schema and not _is_quoted_object(schema.value) and not re.fullmatch(r"[a-z]+(?:\[\])*", schema.value):
            raise ToolFileError(schema.number, "schema must be a JSON object in quotes")


def _is_quoted_object(value: str) -> bool:
    try:
        return value.startswith('"') and isinstance(json.loads(re.sub(r'\\(["\\])', r"\1", value[1:-1])), dict)
    except (ValueError, RecursionError):
        return False


def _check_code_tool(properties: dict[str, _Entry], signature_number: int) -> None:
    for key in ("runtime", "code"):
        if key not in properties:
            raise ToolFileError(signature_number, f"a sandbox tool needs {key}")
    runtime, code = properties["runtime"], properties["code"]
    if runtime.value.strip('"') not in ("javascript", "python"):
        raise ToolFileError(runtime.number, "runtime must be javascript or python")
    if code.value != "|" or not any(line.strip() for _, line in code.below):
        raise ToolFileError(code.number, "code must be a | block that is not empty")
    for key in ("timeout", "memory_mb"):
        if key in properties and not re.fullmatch(r"[1-9][0-9]*", properties[key].value):
            raise ToolFileError(properties[key].number, f"{key} must be a positive whole number")


def _check_signature(line: str) -> tuple[str, list[str]]:
    """Return the names of the tool and of its parameters, or raise ValueError."""
    signature = _SIGNATURE.fullmatch(line)
    if not signature:
        raise ValueError("expected a signature: name(parameters) -> type")
    if not _TYPE.fullmatch(signature[3]):
        raise ValueError("the result type is not valid")
    names: list[str] = []
    for text in _split_parameters(signature[2]):
        parameter = _PARAMETER.fullmatch(text.strip())
        if not parameter or not _TYPE.fullmatch(parameter[2]):
            raise ValueError(f"parameter {len(names) + 1} is not valid")
        if parameter[3] and not _DEFAULT.fullmatch(parameter[3]):
            raise ValueError(f"the default of {parameter[1]} is not valid")
        if parameter[1] in names:
            raise ValueError(f"the parameter {parameter[1]} is repeated")
        names.append(parameter[1])
    return signature[1], names


def _split_parameters(parameters: str) -> list[str]:
    parts = [""] if parameters else []
    awaited: list[str] = []
    for token in re.findall(rf"{_QUOTED}|.", parameters):
        if token in _CLOSERS:
            awaited.append(_CLOSERS[token])
        elif token == '"' or (token in _CLOSERS.values() and (not awaited or awaited.pop() != token)):
            raise ValueError("the signature's quotes or brackets do not match")
        if token == "," and not awaited:
            parts.append("")
        else:
            parts[-1] += token
    if awaited:
        raise ValueError("the signature leaves a bracket open")
    return parts


_ENTRY_DETAILS = """\
    description: "Call this when the customer asks for it."
    hints:
      cacheable: false
      examples:
        - look_up(id: string) -> object
    on_result:
      set:
        last_result: result"""

_LATER_SECTIONS = """\
FLOW:
  steps:
    - greet
  greet:
    RESPOND: "How can I help?"

EXAMPLES: |
  not_a_tool(id: string) -> object
"""


def write_agent(name: str, signatures: Iterable[str], persona: str | None = None) -> str:
    block = "\n".join(f"  {line}" for line in (persona or "Brief and polite.").splitlines())
    sections = [f"AGENT: {name}", 'GOAL: "Help the customer."', f"PERSONA: |\n{block}"]
    if entries := [f"  {signature}\n{_ENTRY_DETAILS}" for signature in signatures]:
        sections.append("TOOLS:\n" + "\n\n".join(entries))
    return "\n\n".join([*sections, _LATER_SECTIONS])


def agent_name(text: str) -> str | None:
    match = re.search(r"^AGENT: *(\S.*)", text, re.MULTILINE)
    return match[1].strip() if match else None


def tools_named(text: str) -> set[str]:
    names = set()
    inside = False
    for _, line in _uncommented_lines(text):
        if line[:1].strip():
            inside = line.rstrip() == "TOOLS:"
        elif inside and (match := re.match(r"  (\w+)\(", line)):
            names.add(match[1])
    return names
