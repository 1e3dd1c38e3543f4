"""Kore.ai's ABL syntax, which looks like YAML and is not, and the reading of an agent's file."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from controller.model.errors import UnexpectedAnswer
from controller.model.observed import AgentRow, Head, Reference, RemoteAgent, Signature
from controller.model.regex import regex
from controller.model.values import Definition
from controller.platforms.kore.code_tool import signature_of

INDENT = "  "
_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_SIGNATURE_TOKEN = regex(rf"{_QUOTED}|'[^']*+'|[(){{}}\[\],]")
_PARAMETER = regex(r"\s*+(?P<name>\w++)(?P<optional>\?)?\s*+:(?P<type>[^=]++)(?:=(?P<default>.*))?", re.DOTALL)

AGENT_SUFFIX = ".agent.abl"


class UnreadableFile(UnexpectedAnswer):
    """Its message names the fault and never quotes the file, which can hold tokens."""


@dataclass
class AblEntry:
    """A line, with the comments above it and the lines indented under it."""

    line: str
    body: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.line.partition(":")[0].strip()

    @property
    def inline(self) -> str:
        return self.line.partition(":")[2].strip()

    def block(self) -> str:
        """The text under a `|`. Indentation beyond one step belongs to the text."""
        margin = min([_indent(self.line) + len(INDENT), *(_indent(line) for line in self.body if line.strip())])
        return "\n".join(line[margin:] for line in self.body).rstrip("\n")

    def lines(self, depth: int) -> list[str]:
        """As it was written, moved to another depth."""
        body = self.block().split("\n") if any(map(str.strip, self.body)) else []
        return [*indented([*self.comments, self.line.lstrip(" ")], depth), *indented(body, depth + 1)]


def entries(lines: Sequence[str]) -> list[AblEntry]:
    found: list[AblEntry] = []
    comments: list[str] = []
    for line in lines:
        if found and (not line.strip() or _indent(line) > _indent(found[-1].line)):
            found[-1].body.append(line)
        elif line.lstrip().startswith(("#", "//")):
            comments.append(line.strip())
        elif line.strip():
            found.append(AblEntry(line, comments=comments))
            comments = []
    if found:
        found[-1].comments += comments
    return found


def sections(text: str) -> list[AblEntry]:
    """A section ends at the next unindented line."""
    return entries(text.replace("\r\n", "\n").split("\n"))


def indented(lines: Sequence[str], depth: int) -> list[str]:
    return [INDENT * depth + line if line else "" for line in lines]


def quoted(value: Any) -> str:
    # Other readers may end a line at these.
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def scalar(text: str) -> Any:
    try:
        return json.loads(text, strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
            return re.sub(r"\\([\"'\\])", r"\1", text[1:-1])
        return text


def read_signature(line: str) -> tuple[str, list[Definition], str]:
    """The name, the parameters and the result type."""
    name, bracket, rest = line.strip().partition("(")
    if not bracket or not re.fullmatch(r"[\w.-]+", name.rstrip()):
        raise UnreadableFile("a tool does not start with a signature")
    *pieces, tail = _split_parameters(rest)
    parameters = []
    for piece in filter(str.strip, pieces):
        match = _PARAMETER.fullmatch(piece)
        if not match:
            raise UnreadableFile("a parameter is not written as name: type")
        default = {} if match["default"] is None else {"default": scalar(match["default"].strip())}
        required = not (match["optional"] or default)
        parameters.append({"name": match["name"], "type": match["type"].strip(), "required": required, **default})
    return name.rstrip(), parameters, tail.strip().removeprefix("->").strip()


def _split_parameters(text: str) -> Iterator[str]:
    """Each parameter, and last what follows the closing bracket."""
    depth = start = 0
    for token in _SIGNATURE_TOKEN.finditer(_without_open_quote(text)):
        if depth == 0 and token[0] in (",", ")"):
            yield text[start : token.start()]
            start = token.end()
            if token[0] == ")":
                yield text[start:]
                return
        depth += (token[0] in ("(", "{", "[")) - (token[0] in (")", "}", "]"))
    raise UnreadableFile("a signature does not close on its line")


def _without_open_quote(text: str) -> str:
    """Cut at a quote that never closes, from which every later quote would be sought to the end once more."""
    whole = re.match(rf"""(?:[^"']++|{_QUOTED}|'[^']*+')*+""", text)
    return whole[0] if whole else ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def read_agent(path: str, text: str) -> RemoteAgent:
    found = sections(text)
    named = (str(scalar(section.inline)) for section in found if section.key in ("AGENT", "SUPERVISOR"))
    name = next(filter(None, named), path.rpartition("/")[2].removesuffix(AGENT_SUFFIX))
    signatures: dict[str, Signature] = {}
    listings = [section for section in found if section.key == "TOOLS"]
    mentioned = [word for section in listings for word in re.findall(r"\w+", section.inline.partition("#")[0])]
    for entry in (entry for section in listings for entry in entries(section.body)):
        try:
            tool, parameters, _ = read_signature(entry.line)
            signatures[tool] = signature_of(parameters)
        except UnreadableFile:
            # A form that toolsync does not know may still name a tool, which then must not be deleted.
            mentioned += re.findall(r"\w+", entry.line.partition("(")[0])
    references = tuple(Reference(tool, "its TOOLS") for tool in dict.fromkeys([*signatures, *mentioned]))
    return RemoteAgent(AgentRow(path, name, "abl"), Head(path, {}, references, signatures=signatures))
