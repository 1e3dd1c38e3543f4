"""The tools that histories declare on ElevenLabs, and the sandbox's own records, read without the client."""

from copy import deepcopy

from controller.sandbox.elevenlabs.settings import DEFAULT_VOICE
from tests.simulation.prompts import PARAMETERS, VALUE, VARIABLE
from tests.simulation.repository import ENUM, NEEDS
from tests.simulation.routes import Offer
from tests.simulation.settings import GREETING, NODES, STABILITY, VARIABLES, VOICE, Layout

AGENTS = ("Support", "Sales")
VARIANTS = ("plain", "slow", "header", "body", "secret")
LAYOUT = Layout(
    {
        GREETING: "conversation_config.agent.first_message",
        VOICE: "conversation_config.tts.voice_id",
        STABILITY: "conversation_config.tts.stability",
        VARIABLES: "conversation_config.agent.dynamic_variables.dynamic_variable_placeholders",
        NODES: "workflow.nodes",
    },
    defaults={VOICE: DEFAULT_VOICE, STABILITY: 0.5},
)
_TEXT = {"type": "string", "description": "A value."}
_BODY = {"type": "object", "properties": {key: dict(_TEXT) for key in "ab"}}


def definition(name, variant="plain", secret="TOKEN_V1", traits=()):
    request = {
        "header": {"request_headers": {"X-Team": "orders"}},
        "body": {"method": "POST", "request_body_schema": deepcopy(_BODY) | {"required": ["a", "b"]}},
        "secret": {"request_headers": {"X-Key": {"secret": secret}}},
    }
    query = {key: dict(_TEXT) for key in PARAMETERS if key in traits}
    if ENUM in traits:
        query[ENUM] = _TEXT | {"enum": ["usual", VALUE] if VALUE in traits else ["usual"]}
    if NEEDS in traits:
        query["known"] = {"type": "string", "dynamic_variable": VARIABLE}
    request = request.get(variant, {}) | ({"query_params_schema": {"properties": query}} if query else {})
    return {
        "type": "webhook",
        "name": name,
        "description": "Does it.",
        "api_schema": {"url": "https://api.example.com/x", **request},
        **({"assignments": [{"dynamic_variable": VARIABLE, "value_path": "a"}]} if VARIABLE in traits else {}),
        **({"response_timeout_secs": 30} if variant == "slow" else {}),
    }


def offer(config):
    query = (config["api_schema"].get("query_params_schema") or {}).get("properties", {})
    values = (value for each in query.values() for value in each.get("enum") or ())
    return Offer(
        config["name"],
        words=frozenset({*query, *values} & {*PARAMETERS, ENUM, VALUE}),
        sets=frozenset(each["dynamic_variable"] for each in config.get("assignments") or ()),
        needs=frozenset(filter(None, (each.get("dynamic_variable") for each in query.values()))),
        enabled=True,
    )


def essence(config, secrets):
    """The fields that histories vary, with absent and default alike, and each secret by its name."""
    request = config["api_schema"]
    headers = {
        key: value if isinstance(value, str) else [value.get("secret") or secrets[value["secret_id"]]]
        for key, value in request.get("request_headers", {}).items()
    }
    body = sorted((request.get("request_body_schema") or {}).get("properties", ()))
    return offer(config), config["description"], config.get("response_timeout_secs", 20), headers, body


def agent_named(platform, name):
    return next((agent for agent in platform.agents.values() if agent.name == name), None)


def live_branches(agent):
    return [branch for branch in agent.branches if branch.traffic]


def shows_draft(platform, branch, user):
    """Tell whether the API lets this user see an unpublished edit of the agent's settings."""
    return bool(branch.drafts) if platform.readings.draft_exists == "anyone" else user in branch.drafts
