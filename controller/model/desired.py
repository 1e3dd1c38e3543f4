"""What a project declares: its files and their limits, its environments, and its tools, agents and secrets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from controller.model.errors import Location, Problem
from controller.model.patterns import selects
from controller.model.shapes import NONE_HARMLESS as NONE_HARMLESS
from controller.model.shapes import Harmless as Harmless
from controller.model.tool_shape import ToolShape
from controller.model.values import MAX_DEPTH as MAX_DEPTH
from controller.model.values import Definition as Definition
from controller.model.values import FieldPath as FieldPath

if TYPE_CHECKING:
    from controller.platforms.base import Platform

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
NOWHERE = Location("")


class SourceTree(Protocol):
    """Paths are relative to the project's root, with forward slashes."""

    def manifest_paths(self) -> tuple[Sequence[str], Sequence[Problem]]:
        """The manifest files in order, and whatever kept the listing from being whole."""

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if there is none. Raises InvalidInput if it may not or cannot be read."""


@dataclass(frozen=True)
class Environment:
    platform: "Platform"
    name: str = "default"
    sandbox: bool = False
    api_key_env: str | None = None  # in place of the platform's usual variable
    account_id: str | None = None  # the organization, workspace or project that the key must belong to
    settings: Mapping[str, Any] = field(default_factory=dict)  # the platform's own keys in toolsync.yaml
    rate_limit: float | None = None  # in place of the platform's default
    prune: tuple[str, ...] = ()
    owned: tuple[str, ...] = ("*",)  # the patterns of `owns`
    max_deletes: int | None = None
    on_drift: Literal["revert", "hold"] = "revert"
    suspend: bool = False
    fail_on: frozenset[str] = frozenset()  # the codes of the warnings that block, with or without evidence of harm
    blocks_harm: bool = True  # whether a warning with such evidence blocks, as it does unless `failOn` is false
    variables: Mapping[str, str] = field(default_factory=dict)  # as written, with its own over the top-level ones
    variable_locations: Mapping[str, Location] = field(default_factory=dict, compare=False)
    slips: tuple[Problem, ...] = field(default=(), compare=False)  # the parser's warnings about toolsync.yaml
    plain_headers: frozenset[str] = frozenset()  # in lower case
    plain_values: frozenset[str] = frozenset()
    location: Location = field(default=Location(CONFIG_FILE))

    @property
    def api_key_variable(self) -> str:
        return self.api_key_env or f"{self.platform.variable_prefix}API_KEY"

    @property
    def harmless(self) -> Harmless:
        return Harmless(self.plain_headers, self.plain_values)

    def owns(self, name: str) -> bool:
        return selects(self.owned, name)

    def prunes(self, name: str) -> bool:
        return selects(self.prune, name) and self.owns(name)


@dataclass(frozen=True)
class Config:
    environments: Mapping[str, Environment]
    default_environment: str | None = None
    warnings: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Policy:
    """An environment's rules, with what the user waived for this one run."""

    environment: Environment
    allow_deletes: int | None = None
    overwrite: frozenset[str] = frozenset()
    accept: frozenset[str] = frozenset()
    only: tuple[str, ...] = ()  # the patterns that narrow the plan


def playbook_list(playbook_id: str) -> str:
    return f"playbooks.{playbook_id}"


def prompt_path(list_name: str) -> str:
    """Return the path, as plans show it, of the prompt that belongs with one of an agent's lists."""
    return "prompt" if list_name == MAIN_LIST else f"{list_name}.prompt"


def same_prompt(left: str, right: str) -> bool:
    """Compare prompts. Line endings, and the whitespace at either end that a platform may trim, are no difference."""
    return left == right or re.split(r"\r\n?|\n", left.strip()) == re.split(r"\r\n?|\n", right.strip())


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str  # with Unix line ends, and without trailing newlines
    location: Location = NOWHERE  # of its first line, in its own file or in the manifest
    file: str | None = None  # the path of its `promptFile` in the project
    keeps_lines: bool = field(default=True, compare=False)  # false where YAML folded or escaped its line breaks

    def location_of(self, index: int) -> Location:
        """Return where a line of the text, counted from 0, is written; or where the prompt starts, if that is lost."""
        return Location(self.location.path, self.location.line + index) if self.keeps_lines else self.location


@dataclass(frozen=True, slots=True)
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
    flaws: tuple[Problem, ...] = field(default=(), compare=False)  # the warnings about its manifest

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def type(self) -> str:
        return str(self.definition["type"])

    @property
    def as_written(self) -> "Tool":
        return self.portable or self

    def canonical(self, definition: Definition) -> Definition:
        """Return a definition in the form in which it is compared for this manifest."""
        return self.tool_type.canonical(definition, self.extra)


@dataclass(frozen=True, slots=True)
class External:
    """Another team's tool. Agents may reference it, and nothing else is done with it."""

    name: str
    id: str | None = None
    location: Location = NOWHERE
    accept: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Agent:
    name: str | None
    lists: Mapping[str, tuple[str, ...]]  # tool names; a list that is absent is left alone
    id: str | None = None
    keep: tuple[str, ...] = ()
    location: Location = NOWHERE
    prompts: Mapping[str, Prompt] = field(default_factory=dict)  # by prompt_path(); one that is absent is left alone
    replace_inline: bool = False
    accept: frozenset[str] = frozenset()  # the codes of the warnings that its author has acknowledged
    flaws: tuple[Problem, ...] = field(default=(), compare=False)  # the warnings about its manifest

    @property
    def label(self) -> str:
        return self.name or self.id or ""


@dataclass(frozen=True, slots=True)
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
    def stored_names(self) -> dict[str, str]:
        """The name in the vault of each of its forms, by the name that a tool gives."""
        return {self.name + suffix: self.stored_name + suffix for suffix in ("", *self.forms)}


@dataclass(frozen=True)
class Desired:
    tools: tuple[Tool, ...] = ()
    agents: tuple[Agent, ...] = ()
    secrets: tuple[Secret, ...] = ()
    skipped: tuple[Tool | Agent | Secret, ...] = ()  # declared here, but the target cannot hold them
    warnings: tuple[Problem, ...] = ()
    variables_used: tuple[str, ...] = ()
    externals: tuple[External, ...] = ()

    @property
    def current_names(self) -> dict[str, str]:
        """Today's name of each tool that a prompt may name, by each name that it has or had."""
        own = {name: tool.name for tool in self.every_tool for name in (*tool.renamed_from, tool.name)}
        return own | {each.name: each.name for each in self.externals}

    @property
    def every_tool(self) -> tuple[Tool, ...]:
        """Whether or not the target can hold it."""
        return (*self.tools, *(item for item in self.skipped if isinstance(item, Tool)))
