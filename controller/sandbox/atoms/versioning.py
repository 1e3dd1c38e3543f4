"""How a branch is edited, scanned, committed and made live, and how two of its configs differ.

Both the HTTP routes and the console use these functions.
"""

import heapq
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.settings import by_section
from controller.sandbox.atoms.state import KEY_USER, Agent, Branch, Config, Draft, Organization, Revision, Scan, User
from controller.sandbox.protocol import JsonObject


def add_branch(organization: Organization, agent: Agent, name: str, config: Config) -> Branch:
    now = organization.clock()
    first = Revision(organization.new_id(), config, KEY_USER, now, number=1, scan=Scan(now, now, None, "passed"))
    branch = Branch(organization.new_id(), name, [first])
    agent.branches[branch.id] = branch
    _record_change(organization, branch)
    return branch


def make_live(organization: Organization, agent: Agent, branch: Branch) -> None:
    if agent.live_branch and agent.live_branch is not branch:
        agent.previous_live_revision_id = agent.live_branch.head.id
    agent.live_branch_id = branch.id
    organization.mark_changed()


def edit_draft(organization: Organization, branch: Branch, config: Config, author: User) -> Revision:
    # A publish applies to one draft revision, so a newer revision cancels it.
    cancel_scan(organization, branch)
    if organization.readings.stored_prompt == "trimmed":
        config = _trimmed(config, branch.working_config)
    everything_shown = Readings(sections=organization.readings.sections)
    diffs = compare(resolve(branch.working_config, everything_shown), resolve(config, everything_shown))
    draft = branch.draft = branch.draft or Draft(organization.new_id())
    draft.edits.append(
        Revision(
            organization.new_id(),
            config,
            author,
            organization.clock(),
            draft_revision=len(draft.edits) + 1,
            changed_sections=[diff["section"] for diff in diffs],
        )
    )
    _record_change(organization, branch)
    return draft.latest


def _trimmed(config: Config, before: Config) -> Config:
    """Trim the prompts that an edit changes. One that it leaves alone must not show as a change."""
    untouched = [before.prompt, *(playbook.get("prompt") for playbook in before.each_playbook())]
    return config.with_prompts(lambda text: text if text in untouched else text.strip())


def discard_draft(organization: Organization, branch: Branch) -> None:
    branch.draft = None
    _record_change(organization, branch)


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
            if organization.readings.head == "trails":
                branch.head_shows_at = ends_at + organization.head_lag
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
    branch.head_shows_at = 0
    branch.draft = None
    _record_change(organization, branch)


def restore(organization: Organization, agent: Agent, branch: Branch, old: Revision) -> Revision:
    """Publish an old revision's config as a new head. It has passed a scan, and an open draft stays open."""
    now, draft = organization.clock(), branch.draft
    revision = Revision(organization.new_id(), old.config, KEY_USER, now)
    commit(organization, agent, branch, revision, Scan(now, now, None))
    branch.draft = draft
    _record_change(organization, branch)
    return revision


def _record_change(organization: Organization, branch: Branch) -> None:
    organization.references.update(branch)
    organization.mark_changed()


def resolve(config: Config, readings: Readings, *, show_references: bool = True) -> JsonObject:
    """Return the config grouped by section, as the vendor's `resolvedConfig` is."""
    references = {"toolRefs": config.tool_refs} if show_references else {}
    # The second key is made up. It stands for any place where a client does not look.
    prompt_key = "prompt" if readings.prompt_read_back == "resolved" else "content"
    return {
        "workflow_prompt": {prompt_key: config.prompt, "globalPrompt": config.global_prompt},
        "workflow_tools": {"tools": config.inline_tools, **references},
        "playbooks": {} if config.playbooks is None else {"playbooks": config.playbooks},
        **by_section(config.settings, readings),
    }


def compare(old: JsonObject, new: JsonObject, *, per_index: bool = False) -> list[JsonObject]:
    """Return the sections that differ between two resolved configs, each with its changes."""
    return [
        {"section": section, "changes": list(_changes(old[section], new[section], (), per_index))}
        for section in old
        if old[section] != new[section]
    ]


def changed_fields(old: Config, new: Config) -> set[str]:
    diffs = compare(resolve(old, Readings()), resolve(new, Readings()))
    return {f"{diff['section']}.{change['path']}" for diff in diffs for change in diff["changes"]}


def _changes(old: Any, new: Any, path: tuple[str, ...], per_index: bool) -> Iterator[JsonObject]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), (*path, key), per_index)
    elif per_index and isinstance(old, list) and isinstance(new, list):
        for position, (old_item, new_item) in enumerate(zip_longest(old, new)):
            yield from _changes(old_item, new_item, (*path, str(position)), per_index)
    else:
        yield {"path": ".".join(path), "oldValue": old, "newValue": new}
