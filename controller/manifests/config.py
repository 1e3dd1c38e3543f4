"""Reads toolsync.yaml."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from controller.manifests.fields import LowerCase, Section, Text, fault
from controller.manifests.nodes import MappingNode, is_null, line_at
from controller.manifests.parsing import parse
from controller.manifests.quoting import quoted
from controller.manifests.validation import validate
from controller.manifests.variables import VARIABLE_NAME
from controller.model.config import PLATFORMS, Config, Environment
from controller.model.errors import InvalidInput, SetupError
from controller.model.problems import Location, Problem
from controller.model.source import CONFIG_FILE, SourceTree
from controller.model.wording import did_you_mean

_SWITCH = {"true": ["*"], "yes": ["*"], "on": ["*"], "false": [], "no": [], "off": []}


def _prune_patterns(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lower() not in _SWITCH:
        raise fault("'prune' must be true, false or a list of name patterns", 'write it as ["orders_*"]')
    return _SWITCH[value.lower()]


class EnvironmentSection(Section):
    target: Annotated[Literal["atoms", "kore"], LowerCase] = "atoms"
    sandbox: bool = Field(False, description="Use the embedded stand-in, which needs no key.")
    api_key_env: Text | None = Field(None, description="The environment variable that holds the key.")
    organization_id: Text | None = Field(None, description="Refuse a key of any other organization.")
    project_id: Text | None = Field(None, description="For Kore.ai: the project to sync.")
    rate_limit: float | None = Field(None, ge=0.01, allow_inf_nan=False, description="Requests a second.")
    prune: Annotated[list[Text], BeforeValidator(_prune_patterns, json_schema_input_type=bool | list[str])] = Field(
        [], description="Which undeclared tools to delete: false, true or name patterns."
    )
    max_deletes: int | None = Field(None, ge=0, description="More deletes than this in one plan are all blocked.")
    on_drift: Annotated[Literal["revert", "hold"], LowerCase] = "revert"
    suspend: bool = Field(False, description="Plan, but never write.")
    vars: dict[str, str] = Field({}, description="Values for ${name} in manifests.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        prefix = PLATFORMS[self.target].key_prefix
        if self.api_key_env and not re.fullmatch(rf"{prefix}[A-Za-z0-9_]+", self.api_key_env):
            remedy = "name the variable that holds the key, so that no other variable can be sent as one"
            raise fault(f"'apiKeyEnv' must be a variable's name that starts with {prefix}", remedy, "apiKeyEnv")
        if self.target == "kore" and self.organization_id:
            raise fault("'organizationId' is for Atoms", "give a Kore.ai environment its 'projectId'", "organizationId")
        if self.target != "kore" and self.project_id:
            raise fault("'projectId' is for Kore.ai", "add 'target: kore', or remove it", "projectId")
        if self.target == "kore" and not (self.project_id or self.sandbox):
            raise fault("a Kore.ai environment has no 'projectId'", "add it", "target")
        for name in self.vars:
            if not re.fullmatch(VARIABLE_NAME, name):
                raise fault("this is not a variable's name", "use letters, digits, '_' and '-'", "vars", name)
        return self

    def environment(self, name: str, location: Location) -> Environment:
        platform = PLATFORMS[self.target]
        return Environment(
            name=name,
            platform=platform,
            sandbox=self.sandbox,
            api_key_variable=self.api_key_env or f"{platform.key_prefix}API_KEY",
            account_id=self.organization_id or self.project_id,
            rate_limit=self.rate_limit or platform.default_rate_limit,
            prune=tuple(self.prune),
            max_deletes=self.max_deletes,
            on_drift=self.on_drift,
            suspend=self.suspend,
            variables=self.vars,
            location=location,
        )


class ConfigFile(Section):
    """toolsync.yaml"""

    version: int = 1
    default_environment: Text | None = None
    environments: dict[
        str, Annotated[EnvironmentSection, BeforeValidator(lambda value: {} if is_null(value) else value)]
    ] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.version != 1:
            raise fault(f"version {self.version} is not known", "write 'version: 1', or upgrade toolsync", "version")
        for name in self.environments:
            # The name becomes part of file names under .toolsync/.
            if not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise fault("this cannot name an environment", "use letters, digits, '-' and '_'", "environments", name)
        default = self.default_environment
        if default and default not in self.environments:
            remedy = did_you_mean(default, self.environments, "add it under 'environments'")
            raise fault(f"there is no environment {quoted(default)}", remedy, "defaultEnvironment")
        return self


def load_config(tree: SourceTree) -> Config:
    content = tree.read(CONFIG_FILE)
    if content is None and tree.read("toolsync.yml") is not None:
        # Going on without it would quietly aim at a real account.
        raise InvalidInput([Problem(Location("toolsync.yml"), "this file is not read", f"rename it to {CONFIG_FILE}")])
    documents, problems = parse(CONFIG_FILE, content or b"")
    documents = [(node, line) for node, line in documents if not is_null(node)]
    if content is not None and not documents:
        # A truncated file must not turn a sandbox project into one that aims at a real account.
        raise InvalidInput([Problem(Location(CONFIG_FILE), "the file is empty", "fill it in or remove it")])
    node, line = documents[-1] if documents else (MappingNode(1), 1)
    if len(documents) > 1 or not isinstance(node, MappingNode):
        remedy = "write 'version: 1' and 'environments:' at the top level of one document"
        raise InvalidInput([Problem(Location(CONFIG_FILE, line), "the file must be one mapping", remedy)])
    file = validate(ConfigFile, node, CONFIG_FILE, problems)
    environments = {
        name: section.environment(name, Location(CONFIG_FILE, line_at(node, ("environments", name))))
        for name, section in (file.environments if file else {}).items()
    }
    problems += _unpinned_accounts(list(environments.values()))
    if problems or not file:
        raise InvalidInput(problems)
    return Config(environments or {"default": Environment()}, file.default_environment)


def _unpinned_accounts(environments: list[Environment]) -> list[Problem]:
    real = [each for each in environments if not each.sandbox and each.platform.name == "atoms"]
    return [
        Problem(
            each.location,
            f"environment '{each.name}' has no organizationId, so another environment's key could be used for it",
            "add its organizationId",
        )
        for each in real
        if len(real) > 1 and not each.account_id
    ]


def choose_environment(config: Config, name: str | None) -> Environment:
    names = list(config.environments)
    name = name or config.default_environment or (names[0] if len(names) == 1 else None)
    if name is None:
        raise SetupError(f"choose an environment with --env ({', '.join(names)}), or set defaultEnvironment")
    if name not in config.environments and list(config.environments.values()) == [Environment()]:
        remedy = "run toolsync from the project's root, or leave out --env"
        raise SetupError(f"no {CONFIG_FILE} here declares the environment '{name}'; {remedy}")
    if name not in config.environments:
        raise SetupError(f"there is no environment '{name}'; {did_you_mean(name, names, 'use ' + ' or '.join(names))}")
    return config.environments[name]
