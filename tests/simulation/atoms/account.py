"""The tools that histories declare on Atoms, and the sandbox's own records, read without the client or the planner."""

from copy import deepcopy

MAIN, FRAUD = "toolRefs", "playbooks.fraud"
VARIANTS = {
    "plain": {},
    "slow": {"timeout": 8000},
    "header": {"headers": {"X-Team": "orders"}},
    "body": {"requestBody": '{"a": 1}'},
    "bearer": {"auth": {"type": "bearer", "token": "TOKEN"}},
    "basic": {"auth": {"type": "basic", "username": "TOKEN", "password": "TOKEN"}},
}


def definition(name, variant="plain", secret="TOKEN_V1"):
    fields = deepcopy(VARIANTS[variant])
    if "auth" in fields:
        fields["auth"] = {key: value.replace("TOKEN", secret) for key, value in fields["auth"].items()}
    request = {"method": "POST", "url": "https://api.example.com/x"}
    return {"type": "api_call", "name": name, "description": "Does it.", **request, **fields}


def lists_of(config):
    if config.playbooks is None:
        return {MAIN: set(config.tool_refs)}
    playbooks = {f"playbooks.{each['id']}": set(each["toolRefs"]) for each in config.playbooks["playbooks"]}
    return {MAIN: set(config.playbooks["globalToolRefs"]), **playbooks}


def references_of(config):
    return {(name, reference) for name, references in lists_of(config).items() for reference in references}


def content_of(config):
    """Everything but the reference lists."""
    playbooks = config.playbooks or {"playbooks": []}
    prompts = [each["prompt"] for each in playbooks["playbooks"]]
    return config.prompt, config.inline_tools, prompts, playbooks.get("verifications")


def essence(definition):
    """The fields that histories vary, with absent, empty and default alike."""
    pairs = {pair["key"]: pair["value"] for pair in definition.get("headersArray") or ()}
    auth = definition.get("auth") or {"type": "none"}
    return (
        definition["name"],
        definition["description"],
        definition.get("timeout", 5000),
        {**(definition.get("headers") or {}), **pairs},
        definition.get("requestBody") or "",
        [auth.get(key) for key in {"none": (), "bearer": ("token",), "basic": ("username", "password")}[auth["type"]]],
    )


def name_of(tool):
    return tool["definition"]["name"]


def tools_named(platform, *names):
    return [tool for tool in platform.tools.values() if name_of(tool) in names]


def agent_named(platform, name):
    return next(agent for agent in platform.agents.values() if agent.name == name)


def holders(platform, tool_id):
    """The agents that hold the tool in any head or draft."""
    return [
        agent
        for agent in platform.agents.values()
        for branch in agent.branches.values()
        if tool_id in branch.head.config.references() | branch.working_config.references()
    ]
