"""The tools that histories declare on Atoms, and the sandbox's own records, read without the client or the planner."""

from copy import deepcopy

from tests.simulation.prompts import same_text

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


def prompts_of(config):
    """By the list that each belongs with. A multi-agent's main prompt is there, though no call meets it."""
    playbooks = config.playbooks["playbooks"] if config.playbooks else ()
    return {MAIN: config.prompt, **{f"playbooks.{each['id']}": each["prompt"] for each in playbooks}}


def reworded(old, new):
    """The prompts that differ, as the new config has them."""
    before = prompts_of(old)
    return {name: text for name, text in prompts_of(new).items() if not same_text(before[name], text)}


def differ(old, new, declared=()):
    """Tell whether more has changed than the reference lists, and prompts to their `declared` text."""
    rest = [(each.inline_tools, each.global_prompt, (each.playbooks or {}).get("verifications")) for each in (old, new)]
    return rest[0] != rest[1] or any(
        not any(name in texts and same_text(texts[name], text) for texts in declared)
        for name, text in reworded(old, new).items()
    )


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
