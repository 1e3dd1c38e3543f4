"""Fills in ${name} variables. This happens after parsing, so a value can never change a document's structure."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from secrets import token_hex
from typing import Any

from controller.documents.parsing import ListNode, MappingNode, Plain, Wrapped, located
from controller.model.desired import MAX_FILLED_CHARACTERS, MAX_PROBLEMS
from controller.model.environment import Environment
from controller.model.errors import Location, Problem, did_you_mean, refuse
from controller.model.regex import regex
from controller.model.values import map_scalars
from controller.redaction.scrubbing import quoted

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"
# "${{price}}" is a dollar sign and then the platform's placeholder.
_VARIABLE = regex(rf"\$\$\{{|\$\{{(?!\{{)(?:(?P<name>{VARIABLE_NAME})\}})?")
# No text from a platform can guess this.
_MARK = token_hex(16)
STAND_IN = regex(rf"{_MARK}({VARIABLE_NAME}?){_MARK}")


def stand_in(name: str) -> str:
    """Return the text that stands for a variable in a value that has yet to be written. `escape` makes it ${name}."""
    return f"{_MARK}{name}{_MARK}"


def with_stand_ins(value: Any) -> Any:
    """Return a value from a manifest in the form that is written back just as it was."""

    def marked(text: Any) -> Any:
        if not isinstance(text, str):
            return text
        return _VARIABLE.sub(lambda match: stand_in(match["name"]) if match["name"] else "${", text)

    return map_scalars(value, marked, marked)


def escape(text: str) -> str:
    return STAND_IN.sub(r"${\1}", text.replace("${", "$${"))


def variables_in(text: str) -> list[str]:
    return list(filter(None, _VARIABLE.findall(text)))


def has_variable(text: str) -> bool:
    return any(match["name"] for match in _VARIABLE.finditer(text))


class Variables:
    """An environment's variables, each with the others that it uses filled in.

    Only a value written under `vars` may use another. A `given` one may be a credential, and is taken as it is.
    """

    def __init__(self, environment: Environment, given: Mapping[str, str]) -> None:
        self.values = {**environment.variables, **given}
        self.problems: list[Problem] = []
        self._environment = environment
        self._given = given
        self._uses = {
            name: list(dict.fromkeys(variables_in(text)))
            for name, text in environment.variables.items()
            if "${" in text and name not in given
        }
        try:
            self._expand(list(TopologicalSorter(self._uses).static_order()))
        except CycleError as error:
            names = error.args[1][::-1]
            chain = " -> ".join(names if len(names) <= 20 else [*names[:18], "…", names[-1]])
            self._note(names[0], f"variables use each other in a cycle: {chain}", "give one of them a plain value")

    def behind(self, names: Iterable[str]) -> set[str]:
        """Return these variables, and all that they use."""
        found = set(waiting := list(names))
        while waiting:
            fresh = [name for name in self._uses.get(waiting.pop(), ()) if name not in found]
            found.update(fresh)
            waiting += fresh
        return found & self.values.keys()

    def location_of(self, name: str) -> Location | None:
        """Return where a variable's value is written, or None if it was given for this run."""
        return None if name in self._given else self._environment.variable_locations.get(name)

    def filled(self, text: str) -> str:
        """Return a text with the variables that are defined filled in."""
        return _VARIABLE.sub(lambda use: "${" if use[0] == "$${" else self.values.get(use["name"], use[0]), text)

    def _expand(self, order: Iterable[str]) -> None:
        values, budget = self.values, MAX_FILLED_CHARACTERS
        for name in filter(self._uses.__contains__, order):
            text = values[name]
            parts = [values[each] for each in _VARIABLE.findall(text) if each in values]
            budget -= sum(map(len, parts))
            if budget < 0:
                cause = f"the variable {quoted(name)} takes variables past {MAX_FILLED_CHARACTERS // 2**20} MiB of text"
                self._note(name, cause, "use shorter values")
                return
            for missing in (each for each in self._uses[name] if each not in values):
                cause = f"the variable {quoted(missing)} is not defined for environment '{self._environment.name}'"
                remedy = "define it, or write $${ for a literal ${"
                self._note(name, cause, remedy, "undefined-variable", f"${{{missing}}}")
            filled = self.filled(text)
            values[name] = Wrapped(filled) if any(isinstance(each, Wrapped) for each in (text, *parts)) else filled

    def _note(self, name: str, cause: str, remedy: str, code: str = "", *signs: str) -> None:
        location = self.location_of(name) or self._environment.location
        self.problems.append(Problem(location, cause, remedy, code, signs=signs))


class Filler:
    """Fills variables into manifests, and notes which of them are used."""

    def __init__(self, variables: Mapping[str, str], environment: str) -> None:
        self.used: set[str] = set()
        self.variables = variables
        self._environment = environment
        self._budget = MAX_FILLED_CHARACTERS

    @contextmanager
    def using(self, variables: Mapping[str, str]) -> Iterator[None]:
        """Fill in other variables for a while, such as those of one agent."""
        usual, self.variables = self.variables, variables
        try:
            yield
        finally:
            self.variables = usual

    def fill(
        self, manifest: MappingNode, path: str, problems: list[Problem], blocks: Collection[str] = ()
    ) -> MappingNode:
        """Return the manifest with its variables filled in, or the same object if it has none.

        No schema gives a type to what is under the keys in `blocks`, so there an unquoted ${x} is typed by its value.
        """

        def visit(node: Any, line: int, place: tuple[str, ...] = ()) -> Any:
            if _is_verbatim(place):
                return node
            if isinstance(node, str):
                if "${" not in node:
                    return node
                text = self.text(node, located(path, line), problems)
                is_typed = place and place[0] in blocks and type(node) is Plain and _VARIABLE.fullmatch(node)
                return Plain(text) if is_typed else text
            if isinstance(node, ListNode):
                items = (visit(item, at, (*place, "")) for item, at in zip(node, node.lines, strict=True))
                return ListNode(node.line, items, node.lines)
            mapping = MappingNode(node.line)
            for key, value in node.items():
                filled_key = visit(key, node.lines[key])
                if filled_key in mapping:
                    cause = f"with variables filled in, this key repeats the one on line {mapping.lines[filled_key]}"
                    problems.append(Problem(located(path, node.lines[key]), cause, "keep one"))
                mapping.put(filled_key, visit(value, node.lines[key], (*place, key)), node.lines[key])
            return mapping

        # Spelling a manifest out is the quickest way to look through all its keys and values.
        filled: MappingNode = visit(manifest, manifest.line) if "${" in repr(manifest) else manifest
        return filled

    def text(self, text: str, location: Location, problems: list[Problem]) -> str:
        def value_of(match: re.Match[str]) -> str:
            name = match["name"]
            if match[0] == "$${":
                return "${"
            if len(problems) > MAX_PROBLEMS:
                return match[0]
            if name is None:
                problems.append(Problem(location, "'${' starts no variable", "write ${name}, or $${ for a literal ${"))
            elif name not in self.variables:
                cause = f"the variable {quoted(name)} is not defined for environment '{self._environment}'"
                remedy = "set it under vars in toolsync.yaml, with --var, or as a TOOLSYNC_VAR_<name> that is not empty"
                problems.append(
                    Problem(location, cause, did_you_mean(name, self.variables, remedy), missing_variable=name)
                )
            else:
                self.used.add(name)
                self._budget -= len(self.variables[name])
                if self._budget < 0:
                    cause = f"variables fill in more than {MAX_FILLED_CHARACTERS // 2**20} MiB of text"
                    refuse(location, cause, "use shorter values")
                return self.variables[name]
            return match[0]

        filled = _VARIABLE.sub(value_of, text)
        sources = [text, *(self.variables.get(name) for name in _VARIABLE.findall(text))]
        return Wrapped(filled) if any(isinstance(source, Wrapped) for source in sources) else filled


def _is_verbatim(place: tuple[str, ...]) -> bool:
    """Tell whether the value at this place in a manifest is code, a prompt or variables, where `${` is read apart."""
    return place in (("code",), ("prompt",), ("vars",)) or (len(place) == 3 and place[::2] == ("playbooks", "prompt"))
