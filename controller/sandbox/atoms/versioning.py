"""The life of a branch: edit, scan, commit, go live. Requests and the console both come through here."""

import heapq

from controller.sandbox.atoms.organization import KEY_USER, Organization
from controller.sandbox.atoms.records import Agent, Branch, Config, Draft, Revision, Scan, User
from controller.sandbox.atoms.sections import compare, resolve


def add_branch(organization: Organization, agent: Agent, name: str, config: Config) -> Branch:
    now = organization.clock()
    first = Revision(organization.new_id(), config, KEY_USER, now, number=1, scan=Scan(now, now, None, "passed"))
    branch = Branch(organization.new_id(), name, [first])
    agent.branches[branch.id] = branch
    _changed(organization, branch)
    return branch


def make_live(organization: Organization, agent: Agent, branch: Branch) -> None:
    if agent.live_branch and agent.live_branch is not branch:
        agent.previous_live_revision_id = agent.live_branch.head.id
    agent.live_branch_id = branch.id
    organization.mark_changed()


def edit_draft(organization: Organization, branch: Branch, config: Config, author: User) -> Revision:
    # A publish is armed against one draft revision, so a newer one calls it off.
    cancel_scan(organization, branch)
    sections = [diff["section"] for diff in compare(resolve(branch.working_config), resolve(config))]
    draft = branch.draft = branch.draft or Draft(organization.new_id())
    draft.edits.append(
        Revision(
            organization.new_id(),
            config,
            author,
            organization.clock(),
            draft_revision=len(draft.edits) + 1,
            changed_sections=sections,
        )
    )
    _changed(organization, branch)
    return draft.latest


def discard_draft(organization: Organization, branch: Branch) -> None:
    branch.draft = None
    _changed(organization, branch)


def start_scan(organization: Organization, agent: Agent, branch: Branch, revision: Revision) -> None:
    now = organization.clock()
    revision.scan = Scan(now, now + organization.scan_seconds, organization.scan_failure)
    heapq.heappush(organization.scan_queue, (revision.scan.ends_at, agent.id, branch.id))
    organization.mark_changed()


def cancel_scan(organization: Organization, branch: Branch) -> bool:
    scan = branch.draft.latest.scan if branch.draft else None
    if not scan or scan.state != "running":
        return False
    scan.state = "cancelled"
    organization.mark_changed()
    return True


def finish_due_scans(organization: Organization) -> None:
    queue = organization.scan_queue
    while queue and queue[0][0] <= organization.clock():
        ends_at, agent_id, branch_id = heapq.heappop(queue)
        agent = organization.agents[agent_id]
        branch = agent.branches[branch_id]
        scan = branch.draft.latest.scan if branch.draft else None
        if not branch.draft or not scan or scan.state != "running" or scan.ends_at != ends_at:
            continue
        if scan.failure is None:
            commit(organization, agent, branch, branch.draft.latest, scan)
        else:
            scan.state = "failed"
            organization.mark_changed()


def commit(organization: Organization, agent: Agent, branch: Branch, revision: Revision, scan: Scan) -> None:
    """Make the draft's latest revision the head. It keeps its id, which a client may be polling."""
    if agent.live_branch is branch:
        agent.previous_live_revision_id = branch.head.id
    scan.state = "passed"
    revision.scan = scan
    revision.draft_revision = None
    revision.number = len(branch.revisions) + 1
    branch.revisions.append(revision)
    branch.draft = None
    _changed(organization, branch)


def _changed(organization: Organization, branch: Branch) -> None:
    organization.references.update(branch)
    organization.mark_changed()
