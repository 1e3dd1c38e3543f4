"""Defines the schemas of agents and secrets, picks each manifest's schema, and builds JSON Schema for editors."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from controller.documents.files import Document
from controller.documents.parsing import is_null
from controller.documents.schema import NamePattern, Section, Text, VariableValue, fault, visible
from controller.manifests.blocks import ItemManifest, holders_of, item_kinds
from controller.manifests.config import check_variable_names, config_file
from controller.manifests.templates import NOT_FOR_AN_OVERRIDE
from controller.manifests.translating import NOT_FOR_A_BLOCK
from controller.model.desired import is_plain_secret_name
from controller.model.errors import Problem, closest, did_you_mean
from controller.model.values import one_or_many
from controller.platforms import every_platform
from controller.platforms.base import Platform
from controller.redaction.looks import telling_spans
from controller.redaction.scrubbing import quoted
from controller.tool_types.api_schema import EITHER_TYPES_FIELDS
from controller.tool_types.base import NO_SECRET_NAME, ToolType
from controller.tool_types.manifest import Manifest
from controller.tool_types.portable import portable_type, portable_types


class Instructed(Section):
    """The tools and the prompt of an agent, or of one of its playbooks. What is left out is left alone."""

    tool_refs: list[Text] | None = Field(None, description="Names of declared tools. [] detaches all.")
    prompt: Text | None = Field(None, description="The prompt. ${name} is filled in only if the agent has 'vars'.")
    prompt_file: (
        Annotated[list[Text], BeforeValidator(one_or_many, json_schema_input_type=str | list[str]), Field(min_length=1)]
        | None
    ) = Field(
        None, description="A file with the prompt, relative to this manifest. Several are joined by a blank line."
    )

    @property
    def is_empty(self) -> bool:
        return self.tool_refs is None and self.prompt is None and self.prompt_file is None

    @model_validator(mode="after")
    def _one_prompt(self) -> Self:
        if self.prompt and self.prompt_file:
            raise fault("both 'prompt' and 'promptFile' are given", "keep one", "promptFile")
        return self


class Playbook(Instructed):
    """One playbook of a multi-agent."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_empty:
            raise fault("the playbook has neither 'toolRefs' nor a prompt", "list its tools, or write [] for none")
        return self


def _as_playbook(value: Any) -> Any:
    if not isinstance(value, list | dict):
        remedy = "write it as [a, b], or as {toolRefs: [a, b], promptFile: name.md}"
        raise fault("a playbook must be a list of tools, or a mapping", remedy)
    return {"toolRefs": value} if isinstance(value, list) else value


class AgentManifest(Manifest, Instructed):
    """An agent. toolsync manages its references to tools, and the prompts and settings given here."""

    kind: Literal["Agent"]
    name: Text | None = Field(None, description="The agent's name on the platform.")
    id: Text | None = Field(None, description="Pins one agent. Needed when two share a name.")
    playbooks: dict[
        str, Annotated[Playbook, BeforeValidator(_as_playbook, json_schema_input_type=list[str] | Playbook)]
    ] = Field(default_factory=dict, description="For a multi-agent, by playbook id: tool names, or tools and a prompt.")
    keep: list[NamePattern] = Field(
        default_factory=list, description="References to tools whose names match these patterns stay; ! excludes."
    )
    test_refs: list[Text] | None = Field(None, description="Names of its tests. A platform without tests skips them.")
    vars: dict[str, VariableValue] | None = Field(
        None, description="Values for ${name} in this manifest, in what it inherits, and in its prompts."
    )
    replace_inline: bool = Field(False, description="Remove an inline tool when toolRefs has one of its name.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.name or self.id):
            raise fault("an agent needs a name or an id", "add 'name'")
        check_variable_names(self.vars or ())
        return self


class ExternalManifest(Manifest):
    """Another team's tool. Agents may reference it, and it is never written or pruned."""

    kind: Literal["Tool"] = "Tool"
    name: Text = Field(description="The tool's name on the platform.")
    external: bool
    id: Text | None = Field(None, description="Pins one remote tool. Needed when two share a name.")


def is_external(node: Mapping[str, Any]) -> bool:
    """A value that is no boolean counts too, so that the schema reports that and nothing else."""
    return _word(node.get("external")).lower() not in ("", "false", "no", "off", "n", "f", "0")


def _declared_secret(name: str) -> str:
    is_text = name and name == name.strip() and name.isprintable()
    if not (is_plain_secret_name(visible(name)) or (is_text and not any(telling_spans(name)))):
        raise fault(*NO_SECRET_NAME)
    return name


class SecretManifest(Manifest):
    """A vault secret. Its value comes from TOOLSYNC_SECRET_<stored name>."""

    kind: Literal["Secret"]
    name: Annotated[str, AfterValidator(_declared_secret)] = Field(
        description="The name that tools give in their auth."
    )
    version: int | None = Field(None, ge=1, description="Raise it to rotate: N is stored as <name>_V<N>.")


OTHER_SCHEMAS: dict[str, type[Manifest]] = {"Agent": AgentManifest, "Secret": SecretManifest}

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def every_tool_type() -> dict[str, ToolType]:
    """Return the tool types of all platforms, by name."""
    held = (platform.tool_types for platform in every_platform())
    portable = portable_types()
    return portable | {name: each for types in held for name, each in types.items() if name not in portable}


def classify(document: Document, platform: Platform, problems: list[Problem]) -> ToolType | type[Manifest] | None:
    """Return a tool's type, or the schema of another kind. Also rewrites `kind` and `type` in their usual case."""
    node = document.node
    kind = _word(node.get("kind")).capitalize() or "Tool"
    if "kind" in node:
        node["kind"] = kind
    if kind in OTHER_SCHEMAS:
        return OTHER_SCHEMAS[kind]
    if kind != "Tool" and (kind.lower() in item_kinds(platform) or holders_of(kind.lower())):
        return ItemManifest
    if kind != "Tool":
        kinds = ["Tool", *OTHER_SCHEMAS, *map(str.capitalize, item_kinds(platform))]
        remedy = did_you_mean(kind, [*kinds, "Template"], "choose one of them")
        problems.append(Problem(document.at("kind"), f"'kind' must be {', '.join(kinds)} or Template", remedy))
        return None
    if is_external(node):
        stray = [key for key in node if key not in set(ExternalManifest.keys()) and not is_null(node[key])]
        for key in stray:
            cause = f"an external tool is never written, so it cannot take the key {quoted(key)}"
            problems.append(Problem(document.at(key), cause, "remove the key, or 'external' if the tool is yours"))
        return None if stray else ExternalManifest
    tool_type = _word(node.get("type")).lower()
    # Other platforms are imported only for a manifest that this one cannot hold.
    known = platform.tool_types.get(tool_type) or portable_type(tool_type) or every_tool_type().get(tool_type)
    if known:
        node["type"] = tool_type
        return known
    choices = ", ".join(every_tool_type())
    if tool_type:
        remedy = did_you_mean(tool_type, every_tool_type(), "built-in tools belong inline on an agent, in the console")
        problems.append(Problem(document.at("type"), f"'type' must be one of {choices}", remedy))
        return None
    for key in node:
        meant = closest(key, ["type", "kind", "extends", "from"])
        if meant and meant != key:
            problems.append(Problem(document.at(key), f"unknown key {quoted(key)}", f"did you mean '{meant}'?"))
            return None
    remedy = f"give a tool its type ({choices}), or write 'kind: Agent' or 'kind: Secret'"
    problems.append(Problem(document.at(), "'type' is missing", remedy))
    return None


def _word(value: Any) -> str:
    return "" if is_null(value) else str(value).strip()


class _AsPeopleType(GenerateJsonSchema):
    """Widens each type for editors, which type scalars by YAML's rules and know nothing of variables."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> Schema:
        return {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().int_schema(schema), _VARIABLE]}

    def bool_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().bool_schema(schema), _VARIABLE]}

    def literal_schema(self, schema: Any) -> Schema:
        return {"anyOf": [{"enum": schema["expected"]}, _in_any_case(*schema["expected"]), _VARIABLE]}

    def default_schema(self, schema: Any) -> Schema:
        given = super().default_schema(schema)
        default = given.pop("default", None)
        options = [option for option in given.get("anyOf", [given]) if option != {"type": "null"}]
        return {"anyOf": [*options, {"type": "null"}], **({"default": default} if default else {})}


def manifest_schema() -> Schema:
    tool_types = every_tool_type()
    tool_schemas = {name: each.schema for name, each in tool_types.items() if each.schema}
    kinds = OTHER_SCHEMAS | {kind.capitalize(): ItemManifest for each in every_platform() for kind in item_kinds(each)}
    models: list[type[Manifest]] = [*tool_schemas.values(), ExternalManifest, *dict.fromkeys(kinds.values())]
    references, shared = models_json_schema([(each, "validation") for each in models], schema_generator=_AsPeopleType)
    definitions = shared["$defs"]
    for tool_type, model in tool_schemas.items():
        for field, schema in definitions[model.__name__]["properties"].items():
            if field in EITHER_TYPES_FIELDS & tool_types[tool_type].uncompared - tool_types[tool_type].defaults.keys():
                schema["doNotSuggest"] = True
    for platform in every_platform():
        holders = {"AgentManifest": platform.agent_settings, "ItemManifest": item_kinds(platform)}
        for holder in filter(holders.get, holders):
            definitions[holder]["properties"][platform.name] = _block(platform, holder == "AgentManifest")
        for tool_type in platform.translates:
            definitions[tool_schemas[tool_type].__name__]["properties"][platform.name] = {
                "description": f"Settings in {platform.title}'s own terms, merged over the translated tool there.",
                "type": ["object", "null"],
                "properties": {
                    field: schema
                    for name in sorted(platform.tool_types.keys() & tool_schemas.keys())
                    for field, schema in definitions[tool_schemas[name].__name__]["properties"].items()
                    # A block gives only part of a mapping, which the mapping's own schema would refuse.
                    if field not in NOT_FOR_A_BLOCK and "$ref" not in str(schema)
                },
            }
    definitions |= {f"Partial{name}": _partial(schema) for name, schema in definitions.items()}
    for each in models:
        # A template has a kind and a name of its own.
        definitions[f"Partial{each.__name__}"]["properties"] |= {"kind": {}, "name": {}}
    by_type = [
        {"if": _has(key, _in_any_case(name)), "then": references[model, "validation"]}
        for key, schemas in (("type", tool_schemas), ("kind", kinds))
        for name, model in schemas.items()
    ]
    external = _has("external", {"anyOf": [{"const": True}, _in_any_case("true", "yes", "on"), _VARIABLE]})
    by_type.append({"if": external, "then": references[ExternalManifest, "validation"]})
    # The type may be inherited, so the keys need only fit one of the schemas.
    any_layer = {"anyOf": [_partial(references[model, "validation"]) for model in models]}
    override = {**any_layer, "properties": dict.fromkeys(NOT_FOR_AN_OVERRIDE, False)}
    overrides = {"additionalProperties": {"anyOf": [override, {"type": "null"}]}}
    manifest = {"$ref": "#/$defs/Manifest"}
    layered = [{"required": ["extends"]}, {"required": ["overrides"]}, _has("kind", _in_any_case("Template"))]
    definitions["Manifest"] = {
        "type": "object",
        "properties": {
            "kind": {"anyOf": [{"enum": ["Tool", *kinds, "Template"]}, _in_any_case("Tool", *kinds, "Template")]},
            "type": {"anyOf": [{"enum": list(tool_schemas)}, _in_any_case(*tool_schemas), _VARIABLE]},
            "external": definitions["ExternalManifest"]["properties"]["external"],
        },
        "if": {"anyOf": [*layered, _has("from", {"not": {"type": "null"}})]},
        "then": {
            "allOf": [*_partial(by_type), any_layer, {"properties": {"overrides": overrides}}],
            "if": _has("kind", _in_any_case("Template")),
            "then": {"required": ["name"]},
            "else": {"anyOf": [*layered, {"required": ["name"], "properties": {"from": {"$ref": "#/$defs/FromSpec"}}}]},
        },
        "else": {
            "anyOf": [{"required": ["type"]}, _has("kind", _in_any_case(*kinds)), external],
            "allOf": by_type,
        },
    }
    entry = {"$ref": "#/$defs/Entry"}
    wrappers = {each.key: entry if each.closed else manifest for one in every_platform() for each in one.wrappers}
    indexes = [{"required": [each.key], "maxProperties": 1} for one in every_platform() for each in one.indexes]
    definitions["Entry"] = {
        "if": {"anyOf": [*({"required": [key]} for key in wrappers), *indexes], "type": "object"},
        "then": {"properties": wrappers},
        "else": manifest,
    }
    return {
        "$schema": _DIALECT,
        "title": "toolsync manifest",
        "if": {"type": ["array", "null"]},
        "then": {"items": entry},
        "else": entry,
        "$defs": definitions,
    }


def _block(platform: Platform, of_an_agent: bool) -> Schema:
    """Any key may be in a platform's block, but those that are read-only."""
    block: Schema = {"description": f"Settings in {platform.title}'s own terms.", "type": ["object", "null"]}
    if of_an_agent and platform.agent_settings:
        for *above, key in platform.agent_settings.read_only.paths:
            holder = block
            for step in above:
                holder = holder.setdefault("properties", {}).setdefault(step, {})
            holder.setdefault("properties", {})[key] = {"not": {}}
    return block


def config_schema() -> Schema:
    model = config_file(*every_platform())
    return {
        "$schema": _DIALECT,
        **model.model_json_schema(schema_generator=_AsPeopleType),
        "title": "toolsync.yaml",
    }


def _partial(schema: Any) -> Any:
    """Return the schema of one layer of a value, where any key may be left out, or be null to remove it."""
    if isinstance(schema, list):
        return [_partial(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    partial: Schema = {}
    for keyword, value in schema.items():
        if keyword == "$ref":
            partial[keyword] = value.replace("$defs/", "$defs/Partial")
        elif keyword == "properties":
            partial[keyword] = {key: _or_null(_partial(each)) for key, each in value.items()}
        elif keyword == "additionalProperties" and isinstance(value, dict):
            partial[keyword] = _or_null(_partial(value))
        elif keyword != "required":
            # A list is replaced whole, so its items stay complete.
            partial[keyword] = _partial(value) if keyword in ("anyOf", "allOf", "then") else value
    return partial


def _or_null(schema: Schema) -> Schema:
    notes: Schema = {key: schema[key] for key in ("description", "doNotSuggest") if key in schema}
    return schema if {"type": "null"} in schema.get("anyOf", ()) else {"anyOf": [schema, {"type": "null"}], **notes}


def _has(key: str, schema: Schema) -> Schema:
    return {"required": [key], "properties": {key: schema}}


def _in_any_case(*words: str) -> Schema:
    literals = (re.sub(r"[\[\]]", r"\\\g<0>", word.lower()) for word in words)
    pattern = "|".join(re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", word) for word in literals)
    return {"type": "string", "pattern": f"^({pattern})$"}
