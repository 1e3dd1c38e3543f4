"""Tells apart the files that `toolsync import` takes, and names one that has strayed into tools.d."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from controller.documents.parsing import free_form, parse
from controller.documents.text import decode, to_text
from controller.importing.functions import entries
from controller.model.desired import MANIFEST_FOLDER, MANIFEST_SUFFIXES
from controller.model.errors import InvalidInput, Location, Problem, TooLarge
from controller.model.frozen import frozen
from controller.model.regex import regex
from controller.model.values import dig, one_or_many, records
from controller.platforms import every_platform
from controller.platforms.base import Platform
from controller.platforms.files import Wrapper


@frozen()
class Format:
    kind: Literal["spec", "functions", "export", "agent", "test", "folder", "curl"]
    title: str
    platform: Platform | None = None  # the one that wrote an export


OPENAPI = Format("spec", "an OpenAPI spec")
SWAGGER = Format("spec", "a Swagger (OpenAPI 2) spec")
CURL = Format("curl", "a curl command")
_VAPI = Format("functions", "a Vapi tool definition")
_MCP = Format("functions", "an MCP tool listing")
_ANTHROPIC = Format("functions", "an Anthropic tool definition")
_OPENAI = Format("functions", "an OpenAI function definition")

_CURL = regex(r"(?:\s|#[^\n]*+|```\w*+)*+(?:\$ +)?curl(?:\.exe)?\s")
_YAML_SPEC = regex(r"""^["']?(openapi|swagger)["']? *: *["']?\d""", re.MULTILINE)
# What gives a format away in a file that is too large to parse.
_SPEC_MARK = regex(r"""(openapi|swagger)["']?\s*:\s*["']?[23]\.\d""")
_MANIFEST_MARK = regex(r"""type["']?\s*:\s*["']?(?:api_call|client_tool|code_tool)|kind:|extends:""")
_MARKS = {
    r"""type["']?\s*:\s*["']?apiRequest""": _VAPI,
    r"""inputSchema["']?\s*:""": _MCP,
    r"""input_schema["']?\s*:""": _ANTHROPIC,
    r"""type["']?\s*:\s*["']?function\b""": _OPENAI,
}
_MANIFEST_KEYS = ("kind", "extends", "overrides", "from", "external")


def recognize(path: str, content: bytes) -> tuple[Format | None, Any]:
    """Return a file's format and its data, or its text if that is a command. Raises InvalidInput if it is broken."""
    text = decode(path, content)
    if _CURL.match(text):
        return CURL, text
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        # A spec has a reader of its own, with wider limits.
        if match := _YAML_SPEC.search(text):
            return OPENAPI if match[1] == "openapi" else SWAGGER, None
        documents, problems = parse(path, content)
        if errors := [each for each in problems if not each.warning_code]:
            raise InvalidInput(errors) from None
        values = [free_form(node) for node, _ in documents]
        data = values[0] if len(values) == 1 else values
    return _format_of(data), data


def _format_of(data: Any) -> Format | None:
    if isinstance(data, dict) and not _is_manifest(data) and data.keys() & {"openapi", "swagger"}:
        return OPENAPI if "openapi" in data else SWAGGER
    for platform in every_platform():
        if platform.exported("agent", data):
            return Format("agent", f"an agent file of the {platform.title} CLI", platform)
        if platform.exported("test", data):
            return Format("test", f"a test file of the {platform.title} CLI", platform)
    found = {_function_format(entry) for entry in records(entries(data))}
    if known := next((each for each in (_VAPI, _MCP, _ANTHROPIC, _OPENAI) if each in found), None):
        return known
    for platform in every_platform():
        if platform.exported_tools(data) is not None:
            return Format("export", platform.export_title, platform)
    return None


def _function_format(entry: dict[str, Any]) -> Format | None:
    kind = entry.get("type")
    if kind == "apiRequest" or (isinstance(entry.get("function"), dict) and entry.keys() & {"server", "messages"}):
        return _VAPI
    if kind == "function" or isinstance(entry.get("function"), dict):
        return _OPENAI
    if kind not in (None, "custom") or "name" not in entry:
        return None
    if "inputSchema" in entry:
        return _MCP
    if "input_schema" in entry:
        return _ANTHROPIC
    return _OPENAI if dig(entry, "parameters", "type") == "object" or dig(entry, "parameters", "properties") else None


def _is_manifest(entry: dict[str, Any]) -> bool:
    if any(key in entry for key in _MANIFEST_KEYS):
        return True
    for platform in every_platform():
        if str(entry.get("type")).strip().lower() in platform.tool_types:
            return True
        if any(each.key in entry and (not each.closed or _wraps_manifest(entry, each)) for each in platform.wrappers):
            return True
    return False


def _wraps_manifest(entry: dict[str, Any], wrapper: Wrapper) -> bool:
    return wrapper.fits(entry) and _is_manifest(entry[wrapper.key])


def _marked_format(content: bytes) -> Format | None:
    text = to_text(content, "replace")
    if match := _SPEC_MARK.search(text):
        return OPENAPI if match[1] == "openapi" else SWAGGER
    for platform in every_platform():
        if any(re.search(f"{re.escape(key)}[\"']?:", text) for key in platform.export_keys):
            return Format("export", platform.export_title, platform)
    # A manifest with a slip in it needs the parser's own message.
    if _MANIFEST_MARK.search(text):
        return None
    return next((each for mark, each in _MARKS.items() if re.search(mark, text)), None)


def foreign_format(path: str, content: bytes) -> Format | None:
    """Return the format of a file in tools.d, unless it holds a manifest, even a faulty one."""
    try:
        found, data = recognize(path, content)
    except InvalidInput:
        return _marked_format(content)
    rows = records(one_or_many(data))
    if found and found.platform and not any(key in row for row in rows for key in _MANIFEST_KEYS):
        for title in filter(None, map(found.platform.other_form, rows)):
            return replace(found, title=title)
    return None if any(map(_is_manifest, rows)) else found


def naming_foreign_files(problems: Sequence[Problem], read: Callable[[str], bytes | None]) -> Iterator[Problem]:
    """Yield the errors of a load, with one in place of all those of each foreign file.

    Only a file that failed is looked at, so one that loads is never taken for foreign.
    """
    formats: dict[str, Format | None] = {}
    for problem in problems:
        path = problem.location.path
        if path not in formats:
            formats[path] = None
            if path.startswith(f"{MANIFEST_FOLDER}/") and path.lower().endswith(MANIFEST_SUFFIXES):
                with suppress(InvalidInput):
                    try:
                        formats[path] = foreign_format(path, read(path) or b"")
                    except TooLarge as error:
                        formats[path] = _marked_format(error.start())
            if found := formats[path]:
                remedy = f"move it out of {MANIFEST_FOLDER}, and run `toolsync import` on it"
                yield Problem(Location(path, 1), f"this is {found.title}, not a manifest", remedy)
        if formats[path] is None:
            yield problem
