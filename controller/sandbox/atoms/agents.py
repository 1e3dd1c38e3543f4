"""Agents, their branches and their revisions: everything under /agent but drafts."""

from controller.sandbox.atoms import versioning
from controller.sandbox.atoms.answers import RefusedError, integer_parameter, success
from controller.sandbox.atoms.organization import Organization
from controller.sandbox.atoms.records import Agent, Branch, Config, Draft, Revision
from controller.sandbox.atoms.sections import compare, resolve
from controller.sandbox.atoms.views import agent_view, branch_view, revision_view, shows_references
from controller.sandbox.wire import Request, Response


def list_agents(organization: Organization, request: Request) -> Response:
    page = integer_parameter(request, "page", default=1, minimum=1)
    size = min(integer_parameter(request, "offset", default=10, minimum=1), organization.readings.agent_page_cap)
    archived = request.query.get("archived") == "true"
    search = request.query.get("search", "").casefold()
    agents = [
        agent
        for agent in organization.agents.values()
        if not agent.hidden and agent.archived == archived and search in agent.name.casefold()
    ]
    if request.query.get("sortField") == "name":
        agents.sort(key=lambda agent: agent.name)
    if request.query.get("sortOrder") != "asc":
        agents.reverse()
    rows = [agent_view(agent, organization.readings) for agent in agents[(page - 1) * size : page * size]]
    return success({"agents": rows, "total": len(agents)})


def get_agent(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = find_agent(organization, agent_id, missing_status=400)
    config = agent.live_branch.head.config if agent.live_branch else Config()
    flat = {
        "prompt": config.prompt,
        "tools": config.inline_tools,
        "globalPrompt": config.global_prompt,
        "firstMessage": config.first_message,
    }
    return success(agent_view(agent, organization.readings) | {"_resolvedConfig": flat})


def list_branches(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = find_agent(organization, agent_id)
    return success({"branches": [branch_view(agent, branch) for branch in agent.branches.values()]})


def get_branch(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    return success(branch_view(*find_branch(organization, agent_id, branch_id)))


def make_live(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = find_branch(organization, agent_id, branch_id)
    versioning.make_live(organization, agent, branch)
    return success(branch_view(agent, branch))


def list_revisions(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = find_branch(organization, agent_id, branch_id)
    limit = integer_parameter(request, "limit", default=20, minimum=1)
    skip = integer_parameter(request, "skip", default=0, minimum=0)
    if limit > 100:
        raise RefusedError(400, "limit: must be 100 at most")
    revisions = branch.revisions[::-1]
    if branch.draft and branch.draft.scan_state in ("running", "failed"):
        revisions.insert(0, branch.draft.latest)
    rows = [revision_view(agent, branch, revision) for revision in revisions[skip : skip + limit]]
    return success({"revisions": rows, "total": len(revisions)})


def get_revision(
    organization: Organization, request: Request, agent_id: str, branch_id: str, revision_id: str
) -> Response:
    agent, branch = find_branch(organization, agent_id, branch_id)
    revision = branch.find_revision(revision_id)
    if not revision:
        _find_side(organization, agent, revision_id)
        raise RefusedError(400, "This revision belongs to another branch")
    resolved = resolve(revision.config, show_references=shows_references(organization.readings, revision))
    return success({"revision": revision_view(agent, branch, revision), "resolvedConfig": resolved})


def diff(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = find_agent(organization, agent_id)
    if not (request.query.get("a") and request.query.get("b")):
        raise RefusedError(400, "a and b are required")
    sides = [_find_side(organization, agent, request.query[name]) for name in ("a", "b")]
    show_references = shows_references(organization.readings, *sides)
    old, new = (resolve(side.config, show_references=show_references) for side in sides)
    diffs = compare(old, new, per_index=organization.readings.list_diff == "per_index")
    return success({"diffs": diffs, "unchangedSections": [section for section in old if old[section] == new[section]]})


def refuse_old_versioning(organization: Organization, request: Request) -> Response:
    raise RefusedError(409, "Use the agent's branches instead", error_type="versioning_v2_migration_required")


def find_agent(organization: Organization, agent_id: str, *, missing_status: int = 404) -> Agent:
    agent = organization.agents.get(agent_id)
    if not agent or agent.hidden:
        raise RefusedError(missing_status, "Agent not found")
    return agent


def find_branch(organization: Organization, agent_id: str, branch_id: str) -> tuple[Agent, Branch]:
    agent = find_agent(organization, agent_id)
    if branch_id not in agent.branches:
        raise RefusedError(404, "Branch not found")
    return agent, agent.branches[branch_id]


def open_draft(branch: Branch) -> Draft:
    if not branch.draft:
        raise RefusedError(404, "This branch has no open draft")
    return branch.draft


def _find_side(organization: Organization, agent: Agent, reference: str) -> Revision:
    if reference.endswith(":draft"):
        _, branch = find_branch(organization, agent.id, reference.removesuffix(":draft"))
        return open_draft(branch).latest
    for branch in agent.branches.values():
        if revision := branch.find_revision(reference):
            return revision
    raise RefusedError(404, "Revision not found")
