"""What a project declares: its files and their limits, and its tools, agents and secrets."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple, Protocol

from controller.model.errors import Location, Problem
from controller.model.frozen import frozen
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, FieldPath, dotted

CONFIG_FILE = "toolsync.yaml"
MANIFEST_FOLDER = "tools.d"
MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")

MAX_FILE_BYTES = 8 * 2**20
MAX_SPEC_BYTES = 32 * 2**20
MAX_MANIFESTS = 20_000
MAX_NODES = 1_000_000
MAX_FILLED_CHARACTERS = 64 * 2**20
MAX_PROBLEMS = 1_000

# An agent holds its references in lists. This one is its own; the others are named by playbook_list().
MAIN_LIST = "toolRefs"
# Among an agent's settings, its tests are a list of ids under this key, wherever its platform keeps them.
TEST_REFS = "testRefs"
NOWHERE = Location("")


def setting_name(steps: FieldPath) -> str:
    """Return a setting's path, which starts with the block's name, as a manifest has it."""
    return TEST_REFS if steps[1:2] == (TEST_REFS,) else dotted(steps)


class SourceTree(Protocol):
    """Paths are relative to the project's root, with forward slashes."""

    def manifest_paths(self) -> tuple[Sequence[str], Sequence[Problem]]:
        """The manifest files in order, and whatever kept the listing from being whole."""

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if there is none. Raises InvalidInput if it may not or cannot be read."""


def playbook_list(playbook_id: str) -> str:
    return f"playbooks.{playbook_id}"


def prompt_path(list_name: str) -> str:
    """Return the path, as plans show it, of the prompt that belongs with one of an agent's lists."""
    return "prompt" if list_name == MAIN_LIST else f"{list_name}.prompt"


def same_prompt(left: str, right: str) -> bool:
    """Compare prompts. Line endings, and the whitespace at either end that a platform may trim, are no difference."""
    return left == right or _with_unix_lines(left).strip() == _with_unix_lines(right).strip()


def _with_unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@frozen(slots=True)
class Prompt:
    text: str  # with Unix line ends, and without trailing newlines
    location: Location = NOWHERE  # of its first line, in its own file or in the manifest
    file: str | None = None  # the path of its `promptFile` in the project
    is_composed: bool = False  # variables were filled in or files were joined, so no one text in the project equals it
    keeps_lines: bool = field(default=True, compare=False)  # false where YAML folded or escaped its line breaks

    def location_of(self, index: int) -> Location:
        """Return where a line of the text, counted from 0, is written; or where the prompt starts, if that is lost."""
        return Location(self.location.path, self.location.line + index) if self.keeps_lines else self.location


@frozen(slots=True)
class Tool:
    tool_type: ToolShape
    definition: Definition
    id: str | None = None
    renamed_from: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    extra: Mapping[FieldPath, Any] = field(default_factory=dict)  # vendor fields that toolsync does not know
    tests: tuple[Mapping[str, Any], ...] = ()
    location: Location = NOWHERE
    code_location: Location = NOWHERE  # of its first line of code, if it has any
    accept: frozenset[str] = frozenset()  # the codes of the warnings that its author has acknowledged
    create_without: tuple[str, ...] = ()  # the entries of `ignore` that a new tool may lack
    portable: "Tool | None" = None  # the tool as its manifest has it, if the platform translated it
    is_nested: bool = False  # whether `portable` has only text in the place of its arrays, objects and unions
    flaws: tuple[Problem, ...] = field(default=(), compare=False)  # the warnings about its manifest
    kind: str = "tool"

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def type(self) -> str:
        return str(self.definition.get("type") or "")

    @property
    def as_written(self) -> "Tool":
        return self.portable or self

    @property
    def as_called(self) -> "Tool":
        """The tool in the form that shows its parameters: as it is written, unless that falls short."""
        return self if self.is_nested else self.as_written

    def canonical(self, definition: Definition) -> Definition:
        """Return a definition in the form in which it is compared for this manifest."""
        return self.tool_type.canonical(definition, self.extra)


@frozen(slots=True)
class External:
    """Another team's tool. Agents may reference it, and nothing else is done with it."""

    name: str
    id: str | None = None
    location: Location = NOWHERE
    accept: frozenset[str] = frozenset()


@frozen(slots=True)
class Agent:
    name: str | None
    tool_refs: Mapping[str, tuple[str, ...]]  # tools' names or pinned ids; a list that is absent is left alone
    id: str | None = None
    keep: tuple[str, ...] = ()
    location: Location = NOWHERE
    prompts: Mapping[str, Prompt] = field(default_factory=dict)  # by prompt_path(); one that is absent is left alone
    replace_inline: bool = False
    accept: frozenset[str] = frozenset()  # the codes of the warnings that its author has acknowledged
    flaws: tuple[Problem, ...] = field(default=(), compare=False)  # the warnings about its manifest
    settings: Definition = field(default_factory=dict)  # its platform's block, with a `Link` for each name of an item
    # Gives the place of a key, by its path from the block's name on.
    locate: Callable[[FieldPath], Location] = field(default=lambda _: NOWHERE, compare=False, repr=False)

    @property
    def label(self) -> str:
        return self.name or self.id or ""


def is_plain_secret_name(name: str) -> bool:
    """Tell whether every platform takes the name, and a shell could have it for a variable's."""
    return bool(re.fullmatch(r"\w+", name, re.ASCII))


def shell_name(variable: str) -> str:
    """Return the name under which a shell or a CI host holds a ${variable}'s value. Neither allows a hyphen."""
    return f"TOOLSYNC_VAR_{variable.replace('-', '_')}"


def secret_variable(stored_name: str) -> str:
    """Return the process variable that holds a secret's value."""
    return "TOOLSYNC_SECRET_" + re.sub(r"\W", "_", stored_name, flags=re.ASCII)


@frozen(slots=True)
class Secret:
    name: str
    version: int | None = None
    location: Location = NOWHERE
    accept: frozenset[str] = frozenset()
    forms: Mapping[str, str] = field(default_factory=dict)  # the platform's `secret_forms`
    needed: tuple[str, ...] = ("",)  # the suffixes of the forms to store; the plain value has none

    @property
    def stored_name(self) -> str:
        return self.name if self.version is None else f"{self.name}_V{self.version}"

    @property
    def variable(self) -> str:
        return secret_variable(self.stored_name)

    @property
    def stored_names(self) -> dict[str, str]:
        """The name in the vault of each of its forms, by the name that a tool gives."""
        return {self.name + suffix: self.stored_name + suffix for suffix in ("", *self.forms)}


def sharing_a_variable(secrets: Iterable[Secret]) -> Iterator[tuple[Secret, Secret]]:
    """Yield each secret whose value would come from the same variable as an earlier one's, with that one.

    GitHub and Windows ignore a variable's letter case. Only plain names may differ by that alone.
    """
    seen: dict[str, list[Secret]] = {}
    for secret in secrets:
        alike = seen.setdefault(secret.variable.upper(), [])
        for first in alike:
            if first.variable == secret.variable or not is_plain_secret_name(first.name + secret.name):
                yield secret, first
                break
        else:
            alike.append(secret)


class StoredName(NamedTuple):
    """The parts of a secret's name in the vault."""

    name: str  # that of its manifest
    version: int | None
    suffix: str  # of its form

    @property
    def unversioned(self) -> str:
        """The name that a manifest of a tool gives."""
        return self.name + self.suffix

    @classmethod
    def parse(cls, stored: str, suffixes: Iterable[str] = ()) -> "StoredName":
        suffix = next((each for each in suffixes if stored.endswith(each) and stored != each), "")
        plain = stored.removesuffix(suffix)
        found = re.fullmatch(r"(.+)_V([1-9]\d{0,8})", plain)
        return cls(found[1], int(found[2]), suffix) if found else cls(plain, None, suffix)


@frozen()
class Desired:
    tools: tuple[Tool, ...] = ()
    agents: tuple[Agent, ...] = ()
    secrets: tuple[Secret, ...] = ()
    skipped: tuple[Tool | Agent | Secret, ...] = ()  # declared here, but the target cannot hold them
    warnings: tuple[Problem, ...] = ()
    variables_used: tuple[str, ...] = ()
    externals: tuple[External, ...] = ()
    items: tuple[Tool, ...] = ()  # of the platform's other kinds

    @property
    def counts(self) -> dict[str, int]:
        own = {"tool": len(self.tools), "agent": len(self.agents), "secret": len(self.secrets)}
        return own | Counter(item.kind for item in self.items)

    @property
    def pinned_names(self) -> dict[str, str]:
        """The name of each tool that a manifest pins, by its id. An agent may list either."""
        pinning: tuple[Tool | External, ...] = (*self.every_tool, *self.externals)
        return {each.id: each.name for each in pinning if each.id}

    @property
    def current_names(self) -> dict[str, str]:
        """Today's name of each tool that a prompt may name, by each name that it has or had."""
        own = {name: tool.name for tool in self.every_tool for name in (*tool.renamed_from, tool.name)}
        return own | {each.name: each.name for each in self.externals}

    @property
    def every_tool(self) -> tuple[Tool, ...]:
        """Whether or not the target can hold it."""
        return (*self.tools, *(item for item in self.skipped if isinstance(item, Tool) and item.kind == "tool"))
