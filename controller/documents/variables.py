"""Fills in ${name} variables. This happens after parsing, so a value can never change a document's structure."""

import re
from collections.abc import Mapping
from typing import Any

from controller.documents.parsing import ListNode, MappingNode, Wrapped, located
from controller.model.desired import MAX_FILLED_CHARACTERS, MAX_PROBLEMS
from controller.model.errors import InvalidInput, Location, Problem, did_you_mean
from controller.redaction.scrubbing import quoted

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
# "${{price}}" is a dollar sign and then the platform's placeholder.
_VARIABLE = re.compile(rf"\$\$\{{|\$\{{(?!\{{)(?:(?P<name>{VARIABLE_NAME})\}})?")


def escape(text: str) -> str:
    return text.replace("${", "$${")


def has_variable(text: str) -> bool:
    return any(match["name"] for match in _VARIABLE.finditer(text))


class Filler:
    def __init__(self, variables: Mapping[str, str], environment: str) -> None:
        self.used: set[str] = set()
        self._variables = variables
        self._environment = environment
        self._budget = MAX_FILLED_CHARACTERS

    def fill(self, manifest: MappingNode, path: str, problems: list[Problem]) -> MappingNode:
        """Return the manifest with its variables filled in, or the same object if it has none."""

        def visit(node: Any, line: int, place: tuple[str, ...] = ()) -> Any:
            if _is_verbatim(place):
                return node
            if isinstance(node, str):
                return self._text(node, located(path, line), problems) if "${" in node else node
            if isinstance(node, ListNode):
                items = ListNode(node.line)
                items.extend(visit(item, at, (*place, "")) for item, at in zip(node, node.lines, strict=True))
                items.lines = node.lines
                return items
            mapping = MappingNode(node.line)
            for key, value in node.items():
                filled_key = visit(key, node.lines[key])
                if filled_key in mapping:
                    cause = f"with variables filled in, this key repeats the one on line {mapping.lines[filled_key]}"
                    problems.append(Problem(located(path, node.lines[key]), cause, "keep one"))
                mapping[filled_key] = visit(value, node.lines[key], (*place, key))
                mapping.lines[filled_key] = node.lines[key]
            return mapping

        filled: MappingNode = visit(manifest, manifest.line) if _mentions_variable(manifest) else manifest
        return filled

    def _text(self, text: str, location: Location, problems: list[Problem]) -> str:
        def value_of(match: re.Match[str]) -> str:
            name = match["name"]
            if match[0] == "$${":
                return "${"
            if len(problems) > MAX_PROBLEMS:
                return match[0]
            if name is None:
                problems.append(Problem(location, "'${' starts no variable", "write ${name}, or $${ for a literal ${"))
            elif name not in self._variables:
                cause = f"the variable {quoted(name)} is not defined for environment '{self._environment}'"
                remedy = "set it under vars in toolsync.yaml, with --var, or as TOOLSYNC_VAR_<name>"
                problems.append(Problem(location, cause, did_you_mean(name, self._variables, remedy)))
            else:
                self.used.add(name)
                self._budget -= len(self._variables[name])
                if self._budget < 0:
                    cause = f"variables fill in more than {MAX_FILLED_CHARACTERS // 2**20} MiB of text"
                    raise InvalidInput([Problem(location, cause, "use shorter values")])
                return self._variables[name]
            return match[0]

        filled = _VARIABLE.sub(value_of, text)
        sources = [text, *(self._variables.get(name) for name in _VARIABLE.findall(text))]
        return Wrapped(filled) if any(isinstance(source, Wrapped) for source in sources) else filled


def _is_verbatim(place: tuple[str, ...]) -> bool:
    """Tell whether the value at this place in a manifest is code or a prompt, where `${` has its own meaning."""
    return place in (("code",), ("prompt",)) or (len(place) == 3 and place[::2] == ("playbooks", "prompt"))


def _mentions_variable(node: Any) -> bool:
    if isinstance(node, str):
        return "${" in node
    if isinstance(node, dict):
        return any("${" in key or _mentions_variable(value) for key, value in node.items())
    return any(map(_mentions_variable, node))
