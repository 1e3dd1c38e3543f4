"""Defines the schema of toolsync.yaml, reads the file, and chooses an environment from it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from controller.documents.misnamed import refuse_misnamed_config
from controller.documents.parsing import MappingNode, is_null, line_at, parse
from controller.documents.schema import (
    LowerCase,
    NamePattern,
    Section,
    Text,
    VariableValue,
    WarningCode,
    fault,
    invisible_characters,
    validate,
)
from controller.documents.variables import VARIABLE_NAME
from controller.model.codes import BREAKING_CODES
from controller.model.desired import CONFIG_FILE, SourceTree
from controller.model.environment import Config, Environment
from controller.model.errors import InvalidInput, Location, Problem, SetupError, did_you_mean, refuse
from controller.model.values import as_mapping, dig
from controller.platforms import DEFAULT_PLATFORM, UnknownPlatform, every_platform, platform_named, platform_names
from controller.platforms.base import Platform
from controller.redaction.looks import issued_keys
from controller.redaction.names import is_sensitive_name
from controller.redaction.scrubbing import quoted

_SWITCH = {"true": ["*"], "yes": ["*"], "on": ["*"], "false": [], "no": [], "off": []}


def _prune_patterns(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lower() not in _SWITCH:
        raise fault("'prune' must be true, false or a list of name patterns", 'write it as ["orders_*"]')
    return _SWITCH[value.lower()]


def _blocking_codes(value: Any) -> Any:
    """Return the codes that `failOn` adds, or None if no warning is to block."""
    if not isinstance(value, str):
        return value
    if value.lower() not in _SWITCH:
        raise fault("'failOn' must be true, false or a list of warning codes", "write it as [parameter-removed]")
    return sorted(BREAKING_CODES) if _SWITCH[value.lower()] else None


def check_variable_names(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(VARIABLE_NAME, name):
            raise fault("this is not a variable's name", "use letters, digits, '_' and '-'", "vars", name)


def _plain_header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9#$%&'+.^_`|~-]+", name):
        raise fault("this is not a header's name", "give each name in full, without a value or a pattern")
    if is_sensitive_name(name):
        raise fault(f"the header {quoted(name)} is named like a credential, so it cannot be plain", "remove it")
    return name.lower()


def _plain_value(value: str) -> str:
    if any(issued_keys(value)):
        raise fault("this is a key, by its issuer's prefix, so it cannot be plain", "remove it, and replace the key")
    return value


class EnvironmentSection(Section):
    """The keys of every environment. Its platform adds its own."""

    target: Annotated[str, LowerCase] = DEFAULT_PLATFORM
    sandbox: bool = Field(False, description="Use the embedded stand-in, which needs no key.")
    api_key_env: Text | None = Field(None, description="The environment variable that holds the key.")
    rate_limit: float | None = Field(None, ge=0.01, allow_inf_nan=False, description="Requests a second.")
    prune: Annotated[list[NamePattern], BeforeValidator(_prune_patterns, json_schema_input_type=bool | list[str])] = (
        Field([], description="Which undeclared tools to delete: false, true or name patterns; ! excludes.")
    )
    owns: list[NamePattern] = Field(["*"], description="The only tool names to declare, rename or prune; ! excludes.")
    max_deletes: int | None = Field(None, ge=0, description="More deletes than this in one plan are all blocked.")
    on_drift: Annotated[Literal["revert", "hold"], LowerCase] = "revert"
    fail_on: Annotated[
        list[WarningCode] | None, BeforeValidator(_blocking_codes, json_schema_input_type=bool | list[WarningCode])
    ] = Field([], description="More warnings to block on: true for all that can break an agent. false blocks on none.")
    create_agents: bool = Field(False, description="Create each declared agent that the platform lacks.")
    test_before_publish: bool = Field(False, description="Write an agent only if its testRefs pass with the change.")
    suspend: bool = Field(False, description="Plan, but never write.")
    vars: dict[str, VariableValue] = Field({}, description="Values for ${name} in manifests.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        platform = platform_named(self.target)
        prefix = platform.variable_prefix
        if self.api_key_env and not re.fullmatch(rf"{prefix}[A-Za-z0-9_]+", self.api_key_env):
            remedy = "name the variable that holds the key, so that no other variable can be sent as one"
            raise fault(f"'apiKeyEnv' must be a variable's name that starts with {prefix}", remedy, "apiKeyEnv")
        if platform.needs_account_id and not (self.sandbox or self._settings().get(platform.account_setting)):
            raise fault(f"a {platform.title} environment has no '{platform.account_setting}'", "add it", "target")
        if self.create_agents and not platform.creates_agents:
            raise fault(f"toolsync cannot create agents on {platform.title}", "remove the key", "createAgents")
        if self.test_before_publish and "test" not in platform.kinds:
            raise fault(f"{platform.title} has no tests to run", "remove the key", "testBeforePublish")
        check_variable_names(self.vars)
        return self

    def _settings(self) -> dict[str, Any]:
        own = platform_named(self.target).settings
        return {key: getattr(self, name) for key, name in zip(own.keys(), own.model_fields, strict=True)}

    def environment(self, name: str, location: Location) -> Environment:
        platform, settings = platform_named(self.target), self._settings()
        return Environment(
            name=name,
            platform=platform,
            sandbox=self.sandbox,
            api_key_env=self.api_key_env,
            account_id=settings.get(platform.account_setting),
            settings=settings,
            rate_limit=self.rate_limit or platform.rate_limit,
            prune=tuple(self.prune),
            owned=tuple(self.owns),
            max_deletes=self.max_deletes,
            on_drift=self.on_drift,
            suspend=self.suspend,
            create_agents=self.create_agents,
            test_before_publish=self.test_before_publish,
            fail_on=frozenset(self.fail_on or ()),
            blocks_harm=self.fail_on is not None,
            variables=self.vars,
            location=location,
        )


class ConfigFile(Section):
    """toolsync.yaml"""

    version: int = 1
    default_environment: Text | None = None
    vars: dict[str, VariableValue] = Field({}, description="Values for ${name} in every environment; its own win.")
    plain_headers: list[Annotated[str, AfterValidator(_plain_header)]] = Field(
        [], description="Headers that hold no credential: shown in plans, and written by pull."
    )
    plain_values: list[Annotated[Text, AfterValidator(_plain_value)]] = Field(
        [], description="Ids and other values that only look random: shown in plans, and written by pull."
    )
    environments: dict[str, Any] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.version != 1:
            raise fault(f"version {self.version} is not known", "write 'version: 1', or upgrade toolsync", "version")
        for name in self.environments:
            # The name becomes part of file names under .toolsync/.
            if not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise fault("this cannot name an environment", "use letters, digits, '-' and '_'", "environments", name)
        check_variable_names(self.vars)
        default = self.default_environment
        if default and default not in self.environments:
            remedy = did_you_mean(default, self.environments, "add it under 'environments'")
            raise fault(f"there is no environment {quoted(default)}", remedy, "defaultEnvironment")
        return self


@cache
def config_file(*platforms: Platform) -> type[ConfigFile]:
    """Return the schema of a toolsync.yaml whose environments are on these platforms."""
    settings = dict.fromkeys(each.settings for each in platforms if each.settings is not Section)
    bases: Any = (EnvironmentSection, *settings)
    names: Any = Literal[tuple(each.name for each in platforms) or (DEFAULT_PLATFORM,)]
    target: Any = (Annotated[names, LowerCase], DEFAULT_PLATFORM)
    section: Any = create_model("EnvironmentSection", __base__=bases, target=target)
    optional: Any = Annotated[section, BeforeValidator(lambda value: {} if is_null(value) else value)]
    return create_model("ConfigFile", __base__=ConfigFile, environments=(dict[str, optional], {}))


def load_config(tree: SourceTree) -> Config:
    """Return a project's environments, or raise InvalidInput."""
    content = tree.read(CONFIG_FILE)
    refuse_misnamed_config(tree, has_config=content is not None)
    documents, found = parse(CONFIG_FILE, content or b"")
    problems = [problem for problem in found if not problem.warning_code]
    warnings = [problem for problem in found if problem.warning_code]
    documents = [(node, line) for node, line in documents if not is_null(node)]
    if content is not None and not documents:
        # A truncated file must not turn a sandbox project into one that aims at a real account.
        refuse(Location(CONFIG_FILE), "the file is empty", "fill it in or remove it")
    node, line = documents[-1] if documents else (MappingNode(1), 1)
    if len(documents) > 1 or not isinstance(node, MappingNode):
        remedy = "write 'version: 1' and 'environments:' at the top level of one document"
        refuse(Location(CONFIG_FILE, line), "the file must be one mapping", remedy)
    problems += invisible_characters(node, CONFIG_FILE, ("defaultEnvironment",))
    platforms = {}
    for name, section in as_mapping(node.get("environments")).items():
        problems += invisible_characters(section, CONFIG_FILE, ("apiKeyEnv",))
        warnings += invisible_characters(section, CONFIG_FILE, ("prune", "owns"), "invisible-character")
        platforms[name] = _platform_of(section, Location(CONFIG_FILE, line_at(node, ("environments", name, "target"))))
        problems += _foreign_settings(section, platforms[name])
    file = None if problems else validate(config_file(*dict.fromkeys(platforms.values())), node, CONFIG_FILE, problems)
    environments = {
        name: section.environment(name, Location(CONFIG_FILE, line_at(node, ("environments", name))))
        for name, section in (file.environments if file else {}).items()
    }
    problems += _unpinned_accounts(environments.values())
    if problems or not file:
        raise InvalidInput(problems)
    environments = environments or {"default": _default_environment()}
    project = {name: (each.platform.name, each.sandbox) for name, each in environments.items()}
    environments = {
        name: replace(_with_shared_settings(each, file, node), slips=tuple(warnings), project=project)
        for name, each in environments.items()
    }
    return Config(environments, file.default_environment, warnings=tuple(warnings))


def _with_shared_settings(environment: Environment, file: ConfigFile, node: MappingNode) -> Environment:
    places: dict[str, tuple[str, ...]] = dict.fromkeys(file.vars, ("vars",))
    places |= dict.fromkeys(environment.variables, ("environments", environment.name, "vars"))
    return replace(
        environment,
        variables={**file.vars, **environment.variables},
        variable_locations={name: Location(CONFIG_FILE, line_at(node, (*at, name))) for name, at in places.items()},
        plain_headers=frozenset(file.plain_headers),
        plain_values=frozenset(file.plain_values),
    )


def _default_environment() -> Environment:
    return Environment(platform_named(DEFAULT_PLATFORM))


def _platform_of(section: Any, location: Location) -> Platform:
    given = dig(section, "target")
    name = DEFAULT_PLATFORM if is_null(given) else str(given).strip().lower()
    try:
        return platform_named(name)
    except UnknownPlatform:
        names = platform_names()
        remedy = did_you_mean(name, names, "choose one of them, or install the package that adds the platform")
        refuse(location, f"'target' must be one of {', '.join(names)}", remedy)


def _foreign_settings(section: Any, platform: Platform) -> Iterator[Problem]:
    """Yield an error for each key of an environment that belongs to another platform."""
    own = {*EnvironmentSection.keys(), *platform.settings.keys()}
    for key in as_mapping(section).keys() - own:
        owners = [each for each in every_platform() if key in set(each.settings.keys())]
        if owners and not is_null(section[key]):
            remedy = (
                f"write 'target: {owners[0].name}', or remove it; {platform.title} takes '{platform.account_setting}'"
            )
            location = Location(CONFIG_FILE, section.lines[key])
            yield Problem(location, f"'{key}' is for {' and '.join(each.title for each in owners)}", remedy)


def _unpinned_accounts(environments: Iterable[Environment]) -> Iterator[Problem]:
    real = [each for each in environments if not each.sandbox]
    uses = Counter(each.platform for each in real)
    for each in real:
        if uses[each.platform] > 1 and not each.account_id:
            setting = each.platform.account_setting
            cause = f"environment '{each.name}' has no {setting}, so another environment's key could be used for it"
            yield Problem(each.location, cause, f"add its {setting}")


def choose_environment(config: Config, name: str | None) -> Environment:
    names = list(config.environments)
    name = name or config.default_environment or (names[0] if len(names) == 1 else None)
    if name is None:
        raise SetupError(f"choose an environment with --env ({', '.join(names)}), or set defaultEnvironment")
    if name not in config.environments and list(config.environments.values()) == [_default_environment()]:
        remedy = "run toolsync from the project's root, or leave out --env"
        raise SetupError(f"no {CONFIG_FILE} here declares the environment '{name}'; {remedy}")
    if name not in config.environments:
        raise SetupError(f"there is no environment '{name}'; {did_you_mean(name, names, 'use ' + ' or '.join(names))}")
    return config.environments[name]
