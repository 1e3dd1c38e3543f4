"""Makes tools at random from the types of the ElevenLabs SDK, and checks that `pull` and `apply` carry them whole."""

import json
import random
import re
import shutil
import typing
from contextlib import suppress

from controller.model.values import leaves
from controller.sandbox.elevenlabs.contract import InvalidError
from controller.sandbox.elevenlabs.readings import READINGS

WORDS = ["city", "n", "a.b", "type", "items", "any_of", "007", "null", "X-Y"]
TEXTS = [*WORDS, "Größe", "Some text.", "true", "1e3", "costs ${5}", "a: b # c", "two\nlines"]
CONSTANTS = {"string": TEXTS, "integer": [0, 7], "number": [0, 2.5], "boolean": [True, False]}
SOURCES = ["description", "dynamic_variable", "constant_value", "is_system_provided", "is_omitted"]
# The stand-in stores these as they are sent, and they mean what their absence does.
UNSET = {
    "required_constraints": None,
    "response_filter": None,
    "skip_if_missing": False,
    "mode": "all",
    "future_setting": "auto",
    "content_type": "application/json",
}
SECRET = "CRM_KEY"


class Tools:
    """The types say which keys there are, so a key that a later SDK adds is tried with no change here."""

    def __init__(self, pick, secret_id):
        from elevenlabs import types

        self._sdk, self._pick, self._secret_id = types, pick, secret_id

    def tool(self, name):
        kind, model = self._pick.choice(
            [("webhook", "WebhookToolConfigInput")] * 2 + [("client", "ClientToolConfigInput")]
        )
        return self._value(getattr(self._sdk, model), 0) | {"type": kind, "name": name}

    def _value(self, kind, depth):
        pick, origin, members = self._pick, typing.get_origin(kind), typing.get_args(kind)
        if isinstance(kind, typing.ForwardRef):
            return self._value(getattr(self._sdk, kind.__forward_arg__), depth)
        if origin is typing.Union:
            members = [each for each in members if each not in (type(None), typing.Any)]
            return self._value(members[0] if depth > 3 else pick.choice(members), depth)
        if origin is typing.Literal:
            return pick.choice(members)
        if origin is dict:
            return {key: self._value(members[1], depth) for key in pick.sample(WORDS, pick.randint(1, 3))}
        if origin is list:
            return [self._value(members[0], depth) for _ in range(pick.randint(1, 2))]
        if hasattr(kind, "model_fields"):
            return self._object(kind, depth)
        anything = [*TEXTS, 0, 2.5, False, ["a", 1], {"a": {"b": None}}]
        return pick.choice({str: TEXTS, int: [-1, 5, 20, 90], float: [2.5], bool: [True, False]}.get(kind, anything))

    def _object(self, model, depth):
        often = ("api_schema", "parameters", "properties", "request_body_schema", "query_params_schema", "type")
        found = {
            name: self._value(field.annotation, depth + 1)
            for name, field in model.model_fields.items()
            if field.is_required() or self._pick.random() < (0.8 if name in often else 0.25)
        }
        if "Locator" not in model.__name__ and "variable_name" not in found and self._pick.random() < 0.04:
            found["newer_than_the_sdk"] = self._pick.choice(["on", 3, True, ["a"], {"mode": "fast", "tries": 2}])
        self._fit(found, model.model_fields)
        return found

    def _fit(self, found, fields):
        """Follow the rules between keys, which few tools would by chance. The stand-in refuses the rest."""
        pick = self._pick
        if "secret_id" in found:
            found["secret_id"] = self._secret_id
        if "url" in found:
            names = {*found.get("path_params_schema", ()), *found.get("auth_resolved_params", ())}
            found["url"] = "https://api.example.com" + "".join(f"/{{{name}}}" for name in sorted(names))
        if "is_system_provided" in fields:
            source, plain = pick.choice(SOURCES + SOURCES[:1] * 4), pick.choice(list(CONSTANTS))
            found["type"] = [plain, "null"] if isinstance(found["type"], list) else plain
            limits = [] if source == "description" else ["allowed_values", "allowed_values_dynamic_variable"]
            for key in (*SOURCES, *limits):
                found.pop(key, None)
            found[source] = pick.choice({"constant_value": CONSTANTS[plain]}.get(source, TEXTS))
            found |= {source: True} if source.startswith("is_") else {}
        elif "is_omitted" in fields:
            for key in [each for each in SOURCES if each in found][1:]:
                del found[key]
            found["type"] = "array" if "items" in fields else "object"
        if "properties" in fields:
            sent = [name for name, each in found.get("properties", {}).items() if not each.get("is_omitted")]
            found["required"] = pick.sample(sent, pick.randint(0, len(sent)))
        if "discriminator" in found:
            for number, branch in enumerate(found["any_of"]):
                tag = {"type": "string", "description": "Which one.", "enum": [str(number)]}
                branch.setdefault("properties", {})[found["discriminator"]] = tag
                branch["required"] = list(dict.fromkeys([*branch["required"], found["discriminator"]]))


def round_trip(world, monkeypatch, *, seed, count):
    """Pull `count` tools from an empty workspace, and apply them to another. Return the names of those left."""
    pick, platform = random.Random(seed), world.platform
    empty = platform.dump()
    world.read_as(**{name: pick.choice(READINGS[name]) for name in ("defaults", "order", "twins")})
    tools = Tools(pick, world.console.add_secret(SECRET))
    while len(platform.tools) < count:
        with suppress(InvalidError):
            world.console.add_tool(tools.tool(f"tool_{len(platform.tools)}"))
    held = _configs(world)
    shutil.rmtree(world.root / "tools.d")
    world.configure()
    world.write("toolsync.yaml", (world.root / "toolsync.yaml").read_text() + f"plainHeaders: {json.dumps(WORDS)}\n")

    pulled = world.run("pull")
    left = re.findall(r"^left +tool (\w+)", pulled.out, re.MULTILINE)
    assert pulled.status == (3 if left else 0), pulled.text
    assert world.plan().actions == []

    platform.load(empty)
    monkeypatch.setenv(f"TOOLSYNC_SECRET_{SECRET}", "value")
    applied = world.apply()
    assert applied.status == 0, [(each["name"], each["reason"]) for each in applied.json["actions"] if each["reason"]]
    copies = _configs(world)
    for name in held.keys() - left:
        ours, theirs = (
            {(name, *path, repr(leaf)) for path, leaf in leaves(each)} for each in (copies.pop(name), held[name])
        )
        assert ours == theirs, (ours - theirs, theirs - ours)
    assert (copies, world.plan().actions) == ({}, [])
    platform.load(empty)
    return left


def _configs(world):
    """By name, each tool as the stand-in stores it, with one spelling for what has several."""

    def plain(value):
        if isinstance(value, list):
            return [plain(each) for each in value]
        if not isinstance(value, dict):
            return value
        found = {key: plain(each) for key, each in value.items() if key not in UNSET or each != UNSET[key]}
        if "secret_id" in found:
            return world.platform.secrets[found["secret_id"]]
        if isinstance(found.get("required"), list):
            found["required"] = sorted(found["required"])
        return found

    configs = {tool.config["name"]: plain(tool.config) for tool in world.console.tools()}
    for config in configs.values():
        if config.pop("disable_interruptions") and config["interruption_mode"] == "allow":
            config["interruption_mode"] = "disable_during_tool"
        if config.pop("force_pre_tool_speech") and config["pre_tool_speech"] == "auto":
            config["pre_tool_speech"] = "force"
    return configs
