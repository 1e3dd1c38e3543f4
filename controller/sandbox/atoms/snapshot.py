"""Convert an organization to and from its stored JSON, format 1.

Keys are spelt out, so that renaming a field cannot change the format.
"""

from collections import Counter
from typing import Any

from controller.sandbox.atoms.contract import timestamp
from controller.sandbox.atoms.state import (
    Agent,
    Branch,
    Config,
    Draft,
    Organization,
    ReferenceIndex,
    Revision,
    Scan,
    Secret,
    User,
)
from controller.sandbox.protocol import JsonObject, typed


def dump(organization: Organization) -> JsonObject:
    return {
        "lastSerial": organization.last_serial,
        "tools": list(organization.tools.values()),
        "secrets": [
            {"id": secret.id, "name": secret.name, "createdAt": secret.created_at}
            for secret in organization.secrets.values()
        ],
        "agents": [_dump_agent(agent) for agent in organization.agents.values()],
    }


def load(organization: Organization, stored: JsonObject) -> None:
    last_serial = typed(stored["lastSerial"], int)
    tools = {typed(tool["toolId"], str): _load_tool(tool) for tool in typed(stored["tools"], list)}
    secrets = [
        Secret(typed(secret["id"], str), typed(secret["name"], str), _time(secret["createdAt"]))
        for secret in typed(stored["secrets"], list)
    ]
    agents = [_load_agent(agent) for agent in typed(stored["agents"], list)]
    references = ReferenceIndex()
    scans = []
    for agent in agents:
        for branch in agent.branches.values():
            references.update(branch)
            if branch.draft and (scan := branch.draft.latest.scan) and scan.state == "running":
                scans.append((scan.ends_at, agent.id, branch.id))

    organization.last_serial = last_serial
    organization.tools = tools
    organization.secrets = {secret.id: secret for secret in secrets}
    organization.secret_names = Counter(secret.name for secret in secrets)
    organization.agents = {agent.id: agent for agent in agents}
    organization.references = references
    organization.scan_queue = sorted(scans)
    organization.unlisted_writes.clear()


def _dump_agent(agent: Agent) -> JsonObject:
    return {
        "id": agent.id,
        "name": agent.name,
        "workflowType": agent.workflow_type,
        "createdAt": agent.created_at,
        "archived": agent.archived,
        "hidden": agent.hidden,
        "branches": [_dump_branch(branch) for branch in agent.branches.values()],
        "liveBranchId": agent.live_branch_id,
        "previousLiveRevisionId": agent.previous_live_revision_id,
    }


def _load_agent(stored: JsonObject) -> Agent:
    branches = {branch.id: branch for branch in map(_load_branch, stored["branches"])}
    if stored["liveBranchId"] not in (None, *branches):
        raise ValueError("the live branch is missing")
    return Agent(
        id=typed(stored["id"], str),
        name=typed(stored["name"], str),
        workflow_type=typed(stored["workflowType"], str),
        created_at=_time(stored["createdAt"]),
        archived=typed(stored["archived"], bool),
        hidden=typed(stored["hidden"], bool),
        branches=branches,
        live_branch_id=stored["liveBranchId"],
        previous_live_revision_id=stored["previousLiveRevisionId"],
    )


def _dump_branch(branch: Branch) -> JsonObject:
    draft = branch.draft
    return {
        "id": branch.id,
        "name": branch.name,
        "revisions": [_dump_revision(revision) for revision in branch.revisions],
        "draft": draft and {"id": draft.id, "edits": [_dump_revision(edit) for edit in draft.edits]},
    }


def _load_branch(stored: JsonObject) -> Branch:
    draft = stored["draft"]
    return Branch(
        id=typed(stored["id"], str),
        name=typed(stored["name"], str),
        revisions=_load_revisions(stored["revisions"]),
        draft=None if draft is None else Draft(typed(draft["id"], str), _load_revisions(draft["edits"])),
    )


def _dump_revision(revision: Revision) -> JsonObject:
    config, scan = revision.config, revision.scan
    return {
        "id": revision.id,
        "config": {
            "prompt": config.prompt,
            "toolRefs": config.tool_refs,
            "inlineTools": config.inline_tools,
            "playbooks": config.playbooks,
            "globalPrompt": config.global_prompt,
            "firstMessage": config.first_message,
        },
        "author": {"id": revision.author.id, "name": revision.author.name},
        "createdAt": revision.created_at,
        "draftRevision": revision.draft_revision,
        "number": revision.number,
        "label": revision.label,
        "changedSections": revision.changed_sections,
        "scan": scan
        and {"startedAt": scan.started_at, "endsAt": scan.ends_at, "failure": scan.failure, "state": scan.state},
    }


def _load_revisions(stored: list[JsonObject]) -> list[Revision]:
    if not stored:
        raise ValueError("a branch or a draft has no revision")
    return [_load_revision(revision) for revision in stored]


def _load_revision(stored: JsonObject) -> Revision:
    config, scan = stored["config"], stored["scan"]
    return Revision(
        id=typed(stored["id"], str),
        config=Config(
            prompt=typed(config["prompt"], str),
            tool_refs=typed(config["toolRefs"], list),
            inline_tools=typed(config["inlineTools"], list),
            playbooks=None if config["playbooks"] is None else typed(config["playbooks"], dict),
            global_prompt=typed(config["globalPrompt"], str),
            first_message=typed(config["firstMessage"], str),
        ),
        author=User(stored["author"]["id"], stored["author"]["name"]),
        created_at=_time(stored["createdAt"]),
        draft_revision=stored["draftRevision"],
        number=stored["number"],
        label=stored["label"],
        changed_sections=stored["changedSections"],
        scan=None
        if scan is None
        else Scan(_time(scan["startedAt"]), _time(scan["endsAt"]), scan["failure"], typed(scan["state"], str)),
    )


def _load_tool(stored: JsonObject) -> JsonObject:
    typed(stored["_id"], str)
    typed(stored["definition"], dict)
    return stored


def _time(value: Any) -> float:
    # A time that cannot be shown would otherwise fail some later request.
    try:
        timestamp(value)
    except (OverflowError, OSError) as error:
        raise ValueError("not a time") from error
    return float(value)
