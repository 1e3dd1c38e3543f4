"""JSON Schemas for editors, derived from the schemas that toolsync itself checks against."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from controller.manifests.config import ConfigFile
from controller.manifests.documents import OTHER_SCHEMAS, TOOL_SCHEMAS
from controller.model.definitions import ATOMS_FIELDS, FIELD_DEFAULTS

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_VARIABLE = {"type": "string", "pattern": r"\$\{"}


class _AsPeopleType(GenerateJsonSchema):
    """An editor types scalars by YAML's rules and knows no variables, so it must accept more than the strict types."""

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
    models = [*TOOL_SCHEMAS.values(), *OTHER_SCHEMAS.values()]
    references, shared = models_json_schema([(each, "validation") for each in models], schema_generator=_AsPeopleType)
    definitions = shared["$defs"]
    for tool_type, model in TOOL_SCHEMAS.items():
        for field, schema in definitions[model.__name__]["properties"].items():
            if field in ATOMS_FIELDS and field not in FIELD_DEFAULTS[tool_type]:
                schema["doNotSuggest"] = True
    manifest = {"$ref": "#/$defs/Manifest"}
    definitions["Manifest"] = {
        "type": "object",
        "properties": {
            "kind": {"anyOf": [{"enum": ["Tool", *OTHER_SCHEMAS]}, _in_any_case("Tool", *OTHER_SCHEMAS)]},
            "type": {"anyOf": [{"enum": list(TOOL_SCHEMAS)}, _in_any_case(*TOOL_SCHEMAS), _VARIABLE]},
        },
        "anyOf": [{"required": ["type"]}, _has("kind", _in_any_case(*OTHER_SCHEMAS))],
        "allOf": [
            {"if": _has(key, _in_any_case(name)), "then": references[model, "validation"]}
            for key, schemas in (("type", TOOL_SCHEMAS), ("kind", OTHER_SCHEMAS))
            for name, model in schemas.items()
        ],
    }
    entry = {"$ref": "#/$defs/Entry"}
    definitions["Entry"] = {
        "if": {"anyOf": [{"required": ["definition"]}, {"required": ["data"]}], "type": "object"},
        "then": {"properties": {"definition": manifest, "data": entry}},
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


def config_schema() -> Schema:
    return {
        "$schema": _DIALECT,
        **ConfigFile.model_json_schema(schema_generator=_AsPeopleType),
        "title": "toolsync.yaml",
    }


def _has(key: str, schema: Schema) -> Schema:
    return {"required": [key], "properties": {key: schema}}


def _in_any_case(*words: str) -> Schema:
    pattern = "|".join(re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", word.lower()) for word in words)
    return {"type": "string", "pattern": f"^({pattern})$"}
