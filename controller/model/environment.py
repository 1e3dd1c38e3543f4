"""Where a project deploys to, and under which rules."""

from collections.abc import Collection, Mapping
from dataclasses import field
from typing import Any, Literal

from controller.model.desired import CONFIG_FILE
from controller.model.errors import Location, Problem
from controller.model.frozen import frozen
from controller.model.patterns import selects
from controller.model.shapes import Harmless
from controller.model.target import Target


@frozen()
class Environment:
    platform: Target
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
    create_agents: bool = False
    test_before_publish: bool = False
    fail_on: frozenset[str] = frozenset()  # the codes of the warnings that block, with or without evidence of harm
    blocks_harm: bool = True  # whether a warning with such evidence blocks, as it does unless `failOn` is false
    variables: Mapping[str, str] = field(default_factory=dict)  # as written, with its own over the top-level ones
    variable_locations: Mapping[str, Location] = field(default_factory=dict, compare=False)
    slips: tuple[Problem, ...] = field(default=(), compare=False)  # the parser's warnings about toolsync.yaml
    plain_headers: frozenset[str] = frozenset()  # in lower case
    plain_values: frozenset[str] = frozenset()
    location: Location = field(default=Location(CONFIG_FILE))
    # For each of the project's environments, by name: its platform's name, and whether it is a sandbox.
    project: Mapping[str, tuple[str, bool]] = field(default_factory=dict, compare=False)

    @property
    def api_key_variable(self) -> str:
        return self.api_key_env or f"{self.platform.variable_prefix}API_KEY"

    @property
    def harmless(self) -> Harmless:
        return Harmless(self.plain_headers, self.plain_values)

    def real_platforms(self, only: Collection[str] | None = None) -> list[str]:
        """Return the platforms of the project's real environments, or of `only` these. Sandboxes count if none is."""
        chosen = [each for name, each in self.project.items() if only is None or name in only]
        real = [each for each in chosen if not each[1]] or chosen
        return list(dict.fromkeys(platform for platform, _ in real)) or [self.platform.name]

    def owns(self, name: str) -> bool:
        return selects(self.owned, name)

    def prunes(self, name: str) -> bool:
        return selects(self.prune, name) and self.owns(name)


@frozen()
class Config:
    environments: Mapping[str, Environment]
    default_environment: str | None = None
    warnings: tuple[Problem, ...] = ()


@frozen()
class Policy:
    """An environment's rules, with what the user waived for this one run."""

    environment: Environment
    allow_deletes: int | None = None
    overwrite: frozenset[str] = frozenset()
    accept: frozenset[str] = frozenset()
    only: tuple[str, ...] = ()  # the patterns that narrow the plan
