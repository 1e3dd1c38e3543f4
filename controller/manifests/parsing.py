"""Bytes to nodes, for YAML and JSON."""

import json
import re
from typing import Any

import yaml

from controller.manifests.builder import AliasBudget, TreeBuilder
from controller.manifests.nodes import Block, ListNode, MappingNode, Plain
from controller.model.errors import InvalidInput
from controller.model.limits import MAX_DEPTH
from controller.model.problems import Location, Problem

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(?:int|float|bool|null|map|seq)")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")


def decode(path: str, content: bytes) -> str:
    """A file's text, with Unix line ends."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        location = Location(path, error.object.count(b"\n", 0, error.start) + 1)
        raise InvalidInput([Problem(location, "this line is not UTF-8 text", "save the file as UTF-8")]) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(path: str, content: bytes, aliases: AliasBudget | None = None) -> tuple[list[tuple[Any, int]], list[Problem]]:
    """A file's documents with their lines, and the faults that did not stop the reading."""
    text = decode(path, content)
    builder = TreeBuilder(path, aliases or AliasBudget())
    if text.strip():
        (_parse_json if path.lower().endswith(".json") else _parse_yaml)(text, builder)
    return builder.documents, builder.problems


def _parse_yaml(text: str, builder: TreeBuilder) -> None:
    next_event: Any = yaml.CSafeLoader(text).get_event
    try:
        while event := next_event():
            kind = type(event)
            if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                builder.close()
                continue
            line = event.start_mark.line + 1
            tag = getattr(event, "tag", None)
            if tag and tag not in _TEXT_TAGS and not _CORE_TAG.fullmatch(tag):
                builder.refuse(line, "YAML reads a leading '!' as a tag, and toolsync has none", "quote the value")
            if kind is yaml.ScalarEvent:
                is_text = tag in _TEXT_TAGS if tag else event.style
                text_type = Block if event.style in ("|", ">") else str if is_text else Plain
                builder.scalar(text_type(event.value), line, event.anchor)
            elif kind is yaml.MappingStartEvent:
                builder.open(MappingNode(line), event.anchor)
            elif kind is yaml.SequenceStartEvent:
                builder.open(ListNode(line), event.anchor)
            elif kind is yaml.AliasEvent:
                builder.alias(event.anchor, line)
    except yaml.MarkedYAMLError as error:
        # Only the parser's own words are used: its full message quotes the line, which may hold a credential.
        lines = text.split("\n")
        unfinished = "end of stream" in str(error.problem) or "simple key" in str(error.context)
        mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
        line = min(mark.line + 1 if mark else 1, len(lines))
        # Newer parsers look ahead, and so meet their own depth limit before the builder meets ours.
        if "nesting depth" in str(error.problem):
            builder.refuse(line, f"nested deeper than {MAX_DEPTH} levels", "flatten it")
        builder.refuse(line, f"not valid YAML: {error.problem}", _yaml_remedy(lines, line, str(error.problem)))
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        builder.refuse(line, "this line holds a control character", "remove it, or escape it inside double quotes")


def _leftover_remedy(line: str) -> str | None:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "finish the Git merge that left this marker"
    return "remove the Markdown fence" if line.startswith("```") else None


def _yaml_remedy(lines: list[str], number: int, problem: str) -> str:
    line = lines[number - 1]
    indent = line[: len(line) - len(line.lstrip())]
    if remedy := _leftover_remedy(line):
        return remedy
    # The parser reads on past such a key, and stumbles a line later.
    for suspect in range(max(number - 1, 1), number + 1):
        if ":\N{NO-BREAK SPACE}" in lines[suspect - 1]:
            return f"replace the no-break space after the colon on line {suspect} with a plain one"
    if indent.strip(" "):
        return "indent with plain spaces, not tabs or no-break spaces"
    if "{{" in line or "${" in line:
        return "quote a value that holds {{…}} or ${…}"
    if "mapping values" in problem:
        return "quote a value that holds ': ', or line this key up with its neighbours"
    return "check the indentation, quotes and brackets here"


def _parse_json(text: str, builder: TreeBuilder) -> None:
    try:
        # Only the syntax is wanted here. The pass below adds lines, which the json module does not give.
        json.loads(text, parse_int=len, parse_float=len, object_pairs_hook=len)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
        remedy = _leftover_remedy(text.split("\n")[error.lineno - 1])
        builder.refuse(error.lineno, cause, remedy or "JSON takes double quotes, and no comments or trailing commas")
    except RecursionError:
        builder.refuse(1, f"nested deeper than {MAX_DEPTH} levels", "flatten it")
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            value = json.loads(token) if "\\" in token else token[1:-1]
            if _SURROGATE.search(value):
                builder.refuse(line, "a \\u escape is half of a character", "write the whole character")
            builder.scalar(value, line)
        elif token in "{[":
            builder.open(MappingNode(line) if token == "{" else ListNode(line))
        elif token in "}]":
            builder.close()
        else:
            builder.scalar(Plain(token), line)
