"""tools/<name>.tools.abl, to a definition and back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from controller.model.errors import PlatformError
from controller.model.regex import regex
from controller.model.values import Definition, same
from controller.platforms.kore.abl import (
    INDENT,
    AblEntry,
    UnreadableFile,
    entries,
    indented,
    quoted,
    read_signature,
    scalar,
    sections,
)
from controller.platforms.kore.code_tool import KORE_CODE_TOOL, described_with_choices, json_schema, one_line

TOOL_SUFFIX = ".tools.abl"
_FIELD_BY_KEY = {"description": "description", "runtime": "language", "timeout": "timeout", "memory_mb": "memoryMb"}
_PARAMETER_BLOCKS = ("params", "parameters")
_OWN_KEYS = {*_FIELD_BY_KEY, *_PARAMETER_BLOCKS, "type", "code"}
_OWN_PARAMETER_KEYS = ("description", "schema", "required", "default")
_KEY = regex(r"[\w.-]+")
_FIELD_TYPE = regex(r"(?:string|number|integer|boolean|date|object)(?:\[\])*")
_DEEPEST_MAP = 8
_MARK = regex(r"# toolsync: (?:renamed|replaced by (?P<name>\w+))\r?\n")
_MANIFEST_FIELDS = {*KORE_CODE_TOOL.defaults, *KORE_CODE_TOOL.uncompared}


def path_of(name: str) -> str:
    return f"tools/{name}{TOOL_SUFFIX}"


def marked(text: str, *, replaced_by: str | None = None) -> str:
    """Return a tool file with a comment that records a rename: on the new tool, or on the one that it replaces."""
    return f"# toolsync: {f'replaced by {replaced_by}' if replaced_by else 'renamed'}\n{text}"


def unmarked(text: str) -> tuple[str, bool, str | None]:
    """Return a tool file without its mark, whether it is the new tool of a rename, and which tool replaces it."""
    mark = _MARK.match(text)
    return (text[mark.end() :], not mark["name"], mark["name"]) if mark else (text, False, None)


def read_tools(text: str) -> list[Definition]:
    """Return a file's tools, or raise UnreadableFile. Other types than `sandbox` can hold tokens, so are not read."""
    return [_definition(tool) for tool in _tool_entries(text)]


def write_tool(definition: Definition, previous: str | None = None) -> str:
    """Return a tool's file. Comments in `previous`, and whatever toolsync does not know there, keep their spelling."""
    if not previous:
        return "\n".join(["TOOLS:", *_tool_lines(definition, AblEntry(""))])
    lines: list[str] = []
    for section in sections(previous):
        tools = entries(section.body) if section.key == "TOOLS" else []
        lines += [*section.comments, section.line, *(_tool_lines(definition, tools[0]) if tools else section.body)]
    return "\n".join(lines)


def _tool_lines(definition: Definition, previous: AblEntry) -> list[str]:
    form = {**KORE_CODE_TOOL.defaults, **KORE_CODE_TOOL.canonical(definition)}
    form = KORE_CODE_TOOL.merged(form, definition)
    old = {entry.key: entry for entry in entries(previous.body)}

    def own(key: str, value: str) -> list[str]:
        return indented([*_comments(old.get(key)), f"{key}: {value}".rstrip()], 2)

    signature = ", ".join(map(_in_signature, form["parameters"]))
    returns = one_line(definition.get("returns")) or "object"
    lines = indented([*previous.comments, f"{form['name']}({signature}) -> {returns}"], 1)
    lines += own("description", quoted(form["description"])) + own("type", "sandbox")
    for key in ("runtime", "timeout", "memory_mb"):
        lines += own(key, quoted(form[_FIELD_BY_KEY[key]]))
    for key, value in definition.items():
        if key not in _MANIFEST_FIELDS and key != "returns":
            if key in _OWN_KEYS:
                raise PlatformError(f"'extra' cannot set {key}, which toolsync writes itself")
            lines += _unknown_lines(key, value, old.get(key), 2)
    # A key that shares its name with a field of the manifest has no place in a definition, but is the platform's.
    namesakes = {*_MANIFEST_FIELDS, "returns"} - _OWN_KEYS
    lines += [line for key, entry in old.items() if key in namesakes for line in entry.lines(2)]
    described = _parameter_entries(old)
    details = [line for each in form["parameters"] for line in _parameter_lines(each, described.get(each["name"]))]
    lines += [*own("parameters" if "parameters" in old else "params", ""), *details] if details else []
    return [*lines, *own("code", "|"), *indented(form["code"].split("\n"), 3)]


def _unknown_lines(key: str, value: Any, previous: AblEntry | None, depth: int) -> list[str]:
    if previous and same(_value(previous), value):
        return previous.lines(depth)
    return [*indented(_comments(previous), depth), *_entry_lines(key, value, depth)]


def _comments(entry: AblEntry | None) -> list[str]:
    return entry.comments if entry else []


def _tool_entries(text: str) -> list[AblEntry]:
    tools = [tool for section in sections(text) if section.key == "TOOLS" for tool in entries(section.body)]
    if not tools:
        raise UnreadableFile("it declares no tool under TOOLS")
    return tools


def _definition(tool: AblEntry) -> Definition:
    name, parameters, returns = read_signature(tool.line)
    keyed = {entry.key: entry for entry in entries(tool.body)}
    binding = str(_value(keyed["type"])) if "type" in keyed else "untyped"
    if binding != "sandbox":
        return {"type": binding if _KEY.fullmatch(binding) and binding != "code_tool" else "untyped", "name": name}
    if not all(map(_KEY.fullmatch, keyed)):
        raise UnreadableFile("a line of the tool is not written as key: value")
    described = _parameter_entries(keyed)
    for parameter in parameters:
        given = entries(described[parameter["name"]].body) if parameter["name"] in described else []
        parameter.update({entry.key: _value(entry) for entry in given if _is_read(entry, parameter)})
        if isinstance(parameter.get("schema"), str):
            parameter["schema"] = scalar(parameter["schema"])
        elif "schema" not in parameter and (implied := _implied_schema(parameter, given)):
            parameter["schema"] = implied
    unknown = {
        key: _value(entry) for key, entry in keyed.items() if key not in _OWN_KEYS and key not in _MANIFEST_FIELDS
    }
    known = {field: _value(keyed[key]) for key, field in {**_FIELD_BY_KEY, "code": "code"}.items() if key in keyed}
    return {**unknown, "type": "code_tool", "name": name, **known, "parameters": parameters, "returns": returns}


def _has_place(key: str) -> bool:
    """Tell whether a key under a parameter can stand in a definition, where the signature gives name and type."""
    return bool(_KEY.fullmatch(key)) and key not in ("name", "type", "values")


def _is_read(entry: AblEntry, parameter: Definition) -> bool:
    return _has_place(entry.key) and not _is_namesake_field(entry, parameter)


def _is_namesake_field(entry: AblEntry, parameter: Definition) -> bool:
    """Tell whether a line such as `description: string` is a field of an object, rather than the key of that name."""
    is_object = parameter["type"].startswith("object")
    return is_object and entry.key in _OWN_PARAMETER_KEYS and bool(_FIELD_TYPE.fullmatch(entry.inline))


def _implied_schema(parameter: Definition, given: Sequence[AblEntry]) -> Definition | None:
    """Return the schema of an object that is described by `field: type` lines or by nested `properties`."""
    if parameter["type"] != "object":
        return None
    typed = (each for each in given if _FIELD_TYPE.fullmatch(each.inline) and each.line.strip() != "type: object")
    fields: Definition = {each.key: {"type": each.inline} for each in typed}
    nested = next((_value(each) for each in given if each.key == "properties"), None)
    if isinstance(nested, dict):
        fields |= {name: field if isinstance(field, dict) else {"type": field} for name, field in nested.items()}
    return json_schema({"type": "object", "properties": fields}) if fields else None


def _parameter_entries(keyed: Mapping[str, AblEntry]) -> dict[str, AblEntry]:
    blocks = [keyed[key] for key in _PARAMETER_BLOCKS if key in keyed]
    return {entry.key: entry for block in blocks for entry in entries(block.body)}


def _value(entry: AblEntry, depth: int = 0) -> Any:
    """Return an entry's value. Nested lines that are no plain map are kept as text that starts with a line break."""
    if re.fullmatch(r"[|>][-+]?", entry.inline):
        return entry.block()
    inner = entries(entry.body)
    if entry.inline or not inner:
        return scalar(entry.inline)
    if depth < _DEEPEST_MAP and all(_KEY.fullmatch(each.key) and ":" in each.line for each in inner):
        return {each.key: _value(each, depth + 1) for each in inner}
    return f"\n{entry.block()}"


def _entry_lines(key: str, value: Any, depth: int) -> Iterator[str]:
    if not _KEY.fullmatch(key):
        raise PlatformError("a key under 'extra' takes only letters, digits, '_', '.' and '-' in a tool file")
    head = f"{INDENT * depth}{key}:"
    if isinstance(value, dict) and value:
        yield head
        for inner_key, item in value.items():
            yield from _entry_lines(inner_key, item, depth + 1)
    elif isinstance(value, str) and "\n" in value and not value.endswith("\n") and "\r" not in value:
        yield head if value.startswith("\n") else f"{head} |"
        yield from indented(value.removeprefix("\n").split("\n"), depth + 1)
    else:
        yield f"{head} {quoted(value)}"


def _in_signature(parameter: Definition) -> str:
    type_name = "string" if parameter["type"] == "enum" else parameter["type"]
    if "default" in parameter:
        return f"{parameter['name']}: {type_name} = {quoted(parameter['default'])}"
    return f"{parameter['name']}{'' if parameter.get('required') else '?'}: {type_name}"


def _parameter_lines(parameter: Definition, previous: AblEntry | None) -> list[str]:
    old = {entry.key: entry for entry in entries(previous.body)} if previous else {}
    schema = parameter.get("schema")
    if "schema" not in old and same(schema, _implied_schema(parameter, list(old.values()))):
        schema = None
    details = {"description": described_with_choices(parameter), "schema": quoted(schema) if schema else ""}
    fields = {key for key, entry in old.items() if _is_namesake_field(entry, parameter)}
    lines = []
    for key, value in details.items():
        if value and key in fields:
            cause = f"the object '{parameter['name']}' has a field '{key}' where its own {key} would go"
            raise PlatformError(f"{cause}; move its fields under 'properties' in the console, or drop the {key}")
        lines += indented([*_comments(old.get(key)), f"{key}: {quoted(value)}"], 4) if value else []
    unknown = {key: value for key, value in parameter.items() if _has_place(key) and key not in _OWN_PARAMETER_KEYS}
    lines += [line for key, value in unknown.items() for line in _unknown_lines(key, value, old.get(key), 4)]
    # The signature holds these two as well, so their lines stay for as long as they agree with it.
    in_signature = {"required": bool(parameter.get("required")), "default": parameter.get("default")}
    agreeing = {key for key, value in in_signature.items() if key in old and same(_value(old[key]), value)}
    written = {*_OWN_PARAMETER_KEYS, *unknown} - fields - agreeing
    lines += [line for key, entry in old.items() if key not in written for line in entry.lines(4)]
    return [*indented([*_comments(previous), f"{parameter['name']}:"], 3), *lines] if lines else []
