"""The sandbox's own records, read without the client or the planner."""

from fnmatch import fnmatchcase

from tests.simulation.repository import MAIN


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


def prunable(environment, name):
    return any(fnmatchcase(name, pattern) for pattern in environment.prune)


def holders(platform, tool_id):
    """The agents that hold the tool in any head or draft."""
    return [
        agent
        for agent in platform.agents.values()
        for branch in agent.branches.values()
        if tool_id in branch.head.config.references() | branch.working_config.references()
    ]
