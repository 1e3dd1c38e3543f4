"""Environments, and the policy that each gives the planner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from controller.model.problems import Location
from controller.model.source import CONFIG_FILE


@dataclass(frozen=True)
class Platform:
    """What a target can hold."""

    name: str
    title: str
    tool_types: frozenset[str]
    base_url: str
    key_prefix: str
    default_rate_limit: float
    holds_agents: bool
    holds_secrets: bool
    renames_in_place: bool


ATOMS = Platform(
    name="atoms",
    title="Smallest.ai Atoms",
    tool_types=frozenset({"api_call", "client_tool"}),
    base_url="https://api.smallest.ai/atoms/v1",
    key_prefix="SMALLEST_",
    default_rate_limit=10,
    holds_agents=True,
    holds_secrets=True,
    renames_in_place=True,
)
KORE = Platform(
    name="kore",
    title="Kore.ai",
    tool_types=frozenset({"code_tool"}),
    base_url="https://agents.kore.ai",
    key_prefix="KORE_",
    default_rate_limit=1,
    holds_agents=False,
    holds_secrets=False,
    renames_in_place=False,
)
PLATFORMS = {platform.name: platform for platform in (ATOMS, KORE)}


@dataclass(frozen=True)
class Environment:
    name: str = "default"
    platform: Platform = ATOMS
    sandbox: bool = False
    api_key_variable: str = "SMALLEST_API_KEY"
    account_id: str | None = None  # Atoms' organizationId, or Kore's projectId
    rate_limit: float = ATOMS.default_rate_limit
    prune: tuple[str, ...] = ()
    max_deletes: int | None = None
    on_drift: Literal["revert", "hold"] = "revert"
    suspend: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    location: Location = field(default=Location(CONFIG_FILE))

    def prunes(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.prune)


@dataclass(frozen=True)
class Config:
    environments: Mapping[str, Environment]
    default_environment: str | None = None


@dataclass(frozen=True)
class Policy:
    """An environment's rules, with what the user waived for this one run."""

    environment: Environment = field(default_factory=Environment)
    allow_deletes: int | None = None
    overwrite: frozenset[str] = frozenset()
