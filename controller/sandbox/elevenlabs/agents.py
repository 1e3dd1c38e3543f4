"""Creates, updates and shows an agent."""

from controller.sandbox.elevenlabs.contract import RefusedError, require
from controller.sandbox.elevenlabs.settings import (
    DEFAULT_VOICE,
    PARTS,
    PROMPT,
    check,
    fill,
    is_texts,
    mapping_at,
    patched,
    references,
)
from controller.sandbox.elevenlabs.workspace import KEY_USER, Agent, Branch, Workspace, blank_settings, merged
from controller.sandbox.protocol import JsonObject

ACCESS = {"is_creator": True, "creator_name": "Sandbox", "creator_email": "sandbox@example.com", "role": "admin"}
_FIELDS = {**dict.fromkeys((*PARTS, "procedures"), dict), "name": str, "tags": list}


def create(workspace: Workspace, sent: JsonObject) -> Agent:
    require(sent.get("conversation_config") is not None, ("body", "conversation_config"), "Field required")
    settings = accepted(workspace, blank_settings("Agent"), sent)
    check_references(workspace, [sent.get(key) for key in PARTS])
    return workspace.new_agent(settings)


def update(workspace: Workspace, agent: Agent, branch: Branch, sent: JsonObject) -> None:
    if branch.protected:
        raise RefusedError(403, "branch_protected", "Only an admin may write to this branch")
    settings = accepted(workspace, agent.settings(branch), sent)
    check_references(workspace, [sent.get(key) for key in PARTS])
    if sent.get("procedures") is not None:
        all_objects = all(isinstance(each, dict) for each in sent["procedures"].values())
        require(all_objects, ("body", "procedures"), "Each procedure should be an object")
        settings["procedures"] = sent["procedures"]
    if sent.get("workflow") is not None:
        for key, generated in settings.get("generated", {}).items():
            written = mapping_at(settings, f"workflow.{key}")
            for name in list(generated):
                if written.pop(name, None) is None and workspace.readings.generated_nodes == "lost":
                    del generated[name]
    settings["procedures"] |= branch.procedure_drafts.pop(KEY_USER, {})
    branch.drafts.pop(KEY_USER, None)
    workspace.write(agent, branch, settings, str(sent.get("version_description") or ""))


def accepted(workspace: Workspace, old: JsonObject, sent: JsonObject) -> JsonObject:
    """Return the settings after a write of any but `procedures`, or raise RefusedError."""
    for key, kind in _FIELDS.items():
        require(isinstance(sent.get(key), kind | None), ("body", key), f"Input should be a valid {kind.__name__}")
    require(is_texts(sent.get("tags") or []), ("body", "tags"), "Input should be a list of strings")
    change = {key: sent[key] for key in (*PARTS, "tags") if sent.get(key) is not None}
    settings: JsonObject = patched(old, {**change, "name": sent.get("name") or old["name"]}, workspace.readings)
    check(settings, workspace.readings)
    if mapping_at(settings, PROMPT).pop("tools", None) and "tool_ids" in mapping_at(sent, PROMPT):
        raise RefusedError(400, "both_tools_and_tool_ids_provided", "Send tools or tool_ids, not both")
    return settings


def check_references(workspace: Workspace, sent: object) -> None:
    existing = {
        "tool": workspace.tools.keys(),
        "document": workspace.documents.keys(),
        "mcp_server": workspace.mcp_servers.keys(),
        "agent": workspace.agents.keys(),
        "secret": workspace.secrets.keys(),
    }
    for kind, wanted in references(sent):
        if wanted not in existing[kind]:
            raise workspace.missing(kind, wanted)


def show(workspace: Workspace, agent: Agent, branch: Branch, *, with_generated: bool = True) -> JsonObject:
    shown = agent.settings(branch)
    generated = shown.pop("generated", None)
    if generated and with_generated:
        shown["workflow"] = merged(shown["workflow"], generated)
    fill(shown, workspace.readings)
    referenced = [workspace.tools[each].config for each in branch.tool_ids if each in workspace.tools]
    built_in = [each for each in mapping_at(shown, f"{PROMPT}.built_in_tools").values() if each]
    mapping_at(shown, PROMPT)["tools"] = [*referenced, *built_in]
    mapping_at(shown, "platform_settings.auth")["shareable_token"] = f"sandbox-share-token-{agent.id[-4:]}"
    shown["platform_settings"]["safety"] = {"is_blocked_ivc": False, "is_blocked_non_ivc": False}
    return {
        "agent_id": agent.id,
        **shown,
        "metadata": {"created_at_unix_secs": agent.created_at, "updated_at_unix_secs": agent.updated_at},
        "access_info": ACCESS,
        "phone_numbers": [],
        "whatsapp_accounts": [],
        "version_id": branch.version_id,
        "branch_id": branch.id,
        "main_branch_id": agent.branches[0].id,
    }


def summarize(agent: Agent) -> JsonObject:
    return {
        "agent_id": agent.id,
        "name": agent.name,
        "archived": agent.archived,
        "voice_id": mapping_at(agent.branches[0].body, "conversation_config.tts").get("voice_id") or DEFAULT_VOICE,
        "tags": agent.tags,
        "created_at_unix_secs": agent.created_at,
        "updated_at_unix_secs": agent.updated_at,
        "access_info": ACCESS,
    }
