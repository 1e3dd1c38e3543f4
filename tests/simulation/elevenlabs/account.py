"""The tools that histories declare on ElevenLabs, and the sandbox's own records, read without the client."""

from copy import deepcopy

MAIN = "toolRefs"
AGENTS = ("Support", "Sales")
VARIANTS = ("plain", "slow", "header", "body", "secret")
_BODY = {"type": "object", "properties": {key: {"type": "string", "description": "A value."} for key in "ab"}}


def definition(name, variant="plain", secret="TOKEN_V1"):
    request = {
        "header": {"request_headers": {"X-Team": "orders"}},
        "body": {"method": "POST", "request_body_schema": deepcopy(_BODY) | {"required": ["a", "b"]}},
        "secret": {"request_headers": {"X-Key": {"secret": secret}}},
    }
    return {
        "type": "webhook",
        "name": name,
        "description": "Does it.",
        "api_schema": {"url": "https://api.example.com/x", **request.get(variant, {})},
        **({"response_timeout_secs": 30} if variant == "slow" else {}),
    }


def essence(config, secrets):
    """The fields that histories vary, with absent and default alike, and each secret by its name."""
    request = config["api_schema"]
    headers = {
        key: value if isinstance(value, str) else [value.get("secret") or secrets[value["secret_id"]]]
        for key, value in request.get("request_headers", {}).items()
    }
    body = sorted((request.get("request_body_schema") or {}).get("properties", ()))
    return config["name"], config["description"], config.get("response_timeout_secs", 20), headers, body


def agent_named(platform, name):
    return next(agent for agent in platform.agents.values() if agent.name == name)


def live_branches(agent):
    return [branch for branch in agent.branches if branch.traffic]


def shows_draft(platform, branch, user):
    """Tell whether the API lets this user see an unpublished edit of the agent's settings."""
    return bool(branch.drafts) if platform.readings.draft_exists == "anyone" else user in branch.drafts
