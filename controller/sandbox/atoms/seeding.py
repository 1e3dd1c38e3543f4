"""Add an agent from a user's file: a short description, or the vendor's export of an agent."""

from dataclasses import replace

from controller.sandbox.atoms.console import Console
from controller.sandbox.atoms.contract import RefusedError, check_draft_write, check_languages, check_playbooks
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.settings import DEFAULTS
from controller.sandbox.atoms.state import Config
from controller.sandbox.protocol import JsonObject, SeedError, check_seed

_FIELDS = {"workflowType": str, "prompt": str, "tools": list, "toolRefs": list, "playbooks": dict}


def import_agent(console: Console, document: JsonObject) -> None:
    seed = _from_export(document) if isinstance(document.get("agent"), dict) else document
    check_seed(seed, {**_FIELDS, "settings": dict})
    multi = "playbooks" in seed
    workflow_type = seed.get("workflowType", "multi_agents" if multi else "single_prompt")
    if workflow_type not in ("single_prompt", "multi_agents", "workflow_graph"):
        raise SeedError("workflowType must be single_prompt, multi_agents or workflow_graph")
    config = Config(seed.get("prompt", ""), seed.get("toolRefs", []), seed.get("tools", []), seed.get("playbooks"))
    config = replace(config, settings=seed.get("settings", {}))
    _check(config)
    if seed["name"] not in console.agent_names():
        console.add_agent(
            seed["name"],
            prompt=config.prompt,
            tool_refs=config.tool_refs,
            inline_tools=config.inline_tools,
            playbooks=config.playbooks,
            workflow_type=workflow_type,
            settings=config.settings,
        )


def _from_export(export: JsonObject) -> JsonObject:
    workflow = export.get("workflow", {})
    if not isinstance(workflow, dict):
        raise SeedError("workflow must be a mapping")
    fields = export["agent"] | workflow
    return {key: fields[key] for key in ("name", *_FIELDS) if fields.get(key) is not None}


def _check(config: Config) -> None:
    """Hold the agent to the rules of a draft and of a publish, so that it can be published again."""
    if unknown := config.settings.keys() - DEFAULTS.keys():
        raise SeedError(f"settings has no field {min(map(str, unknown))!r}; choose from {', '.join(DEFAULTS)}")
    body = {**config.settings, "singlePromptConfig": {"tools": config.inline_tools, "toolRefs": config.tool_refs}}
    try:
        check_draft_write(body, Readings())
        check_languages(config.settings)
        check_playbooks(config)
    except RefusedError as refusal:
        raise SeedError("; ".join(each.removeprefix("singlePromptConfig.") for each in refusal.args[:5])) from None
    for position, tool in enumerate(config.inline_tools):
        if not all(isinstance(tool.get(key), str) and tool[key] for key in ("type", "name")):
            raise SeedError(f"tools.{position}: needs a type and a name")
    ids = [playbook.get("id") for playbook in config.each_playbook()]
    if not all(isinstance(each, str) for each in ids) or len(set(ids)) < len(ids):
        raise SeedError("playbooks.playbooks: each needs an id of its own")
