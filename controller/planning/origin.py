"""Tells a commit's change from a console edit. Git's first-parent history is the record of what was deployed."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from controller.model.desired import Definition, FieldPath, Policy, Tool
from controller.model.errors import some
from controller.model.intended import in_sync, intended
from controller.model.observed import Observed, PromptTexts
from controller.model.plan import Action, History, PastTool, Plan, dotted
from controller.model.public import Origin
from controller.model.tool_shape import ToolShape
from controller.model.values import same
from controller.planning.agents import is_among
from controller.planning.changes import describe
from controller.planning.guards import block_dependents
from controller.planning.library import Library


def with_origins(actions: Sequence[Action], history: History | None, library: Library) -> list[Action]:
    return [_traced(action, history, library) for action in actions] if history else list(actions)


def held(actions: Sequence[Action], history: History | None, library: Library, policy: Policy) -> list[Action]:
    """Block each action that would undo a console edit."""
    # A staged rename undoes a console edit of the old tool as soon as agents move to the new one.
    olds = {each.remote_id: replace(each, status="pending", reason=None) for each in actions if each.successor}
    result = []
    for action in actions:
        old = olds.get(action.takes_over.id) if action.takes_over else None
        if old and (reason := _held(old, history, library, policy).reason):
            action = action.block(f"it replaces '{old.name}', and {reason}")
        result.append(_held(action, history, library, policy))
    return block_dependents(result)


def was_deployed(action: Action, past: PastTool) -> bool:
    """Tell whether the remote tool is this version, left as a deploy wrote it."""
    assert action.remote
    if _was_outdated(past, action.remote.updated_at):
        return False
    return in_sync(_with_present_ignores(past.tool, action), action.remote)


def _was_outdated(past: PastTool, written: datetime | None) -> bool:
    """Tell whether a commit had replaced this version by the time of a write. Commits are dated to the second."""
    return bool(written and past.replaced_at and written - past.replaced_at >= timedelta(seconds=1))


def explaining_versions(action: Action, versions: Sequence[PastTool]) -> Sequence[PastTool]:
    """Return the versions from which a deploy may have left values in the remote tool.

    A write that brought no new value went back to an old one, so the versions that were outdated by then do not count.
    """
    assert action.remote
    current = [past for past in versions if not _was_outdated(past, action.remote.updated_at)]
    # The oldest of these was the newest version when the tool was written.
    known_then = versions[max(len(current) - 1, 0) :]
    return versions if _has_new_value(action, known_then) else current


def _has_new_value(action: Action, versions: Sequence[PastTool]) -> bool:
    """Tell whether the remote tool has a value, in any field, that none of these versions declared."""
    assert action.remote
    if not versions:
        return True
    tool = _with_present_ignores(versions[0].tool, action)
    sides = (tool.canonical(each) for each in (action.remote.definition, intended(tool, action.remote)))
    return bool(_never_declared(replace(action, changes=describe(action.tool_type, *sides)), versions))


def undeclared_detaches(action: Action, declared: Collection[str], library: Library) -> dict[str, list[str]]:
    """Return, by list, the tools that the agent loses though no commit gave them to it."""
    lost = {
        name: [tool.name for each in edit.detach for tool in library.resolve(each) if tool.name not in declared]
        for name, edit in action.edits.items()
    }
    return {name: tools for name, tools in lost.items() if tools}


def undeclared_prompts(action: Action, declared: Collection[tuple[str, str]]) -> list[str]:
    """Return the paths of the live prompts that the action overwrites though no commit declared them."""
    live = action.agent.head.prompts if action.agent and action.agent.head else {}
    return [path for path in action.prompts if live[path].strip() and not is_among(path, live[path], declared)]


def undeclared_draft_prompts(action: Action, declared: Collection[tuple[str, str]]) -> PromptTexts:
    """Return the prompts of a draft by the key's user that neither the action nor these commits account for."""
    draft = action.agent.draft if action.agent else None
    known = [*action.prompts.items(), *declared]
    held = draft.prompts if draft and draft.own and draft.in_scope else ()
    return frozenset((path, text) for path, text in held if not is_among(path, text, known))


def with_committed_drafts(plan: Plan, history: History | None) -> Observed | None:
    """Return what was observed, with the drafts' prompts that a commit declared marked. None if there are none."""
    marked = {}
    for action in plan.actions:
        if history and (agent := action.agent) and agent.draft:
            declared = history.prompts.get(action.key, ())
            if committed := undeclared_draft_prompts(action, ()) - undeclared_draft_prompts(action, declared):
                marked[agent.row.id] = replace(agent, draft=replace(agent.draft, committed=committed))
    return replace(plan.observed, agents={**plan.observed.agents, **marked}) if marked else None


def _traced(action: Action, history: History, library: Library) -> Action:
    unexplained: Origin = "console" if history.complete else "unknown"
    foreign: Collection[str] = ()
    explained = True
    if action.remote:
        versions = history.tools.get(action.key, ())
        explained = action.duplicate or any(was_deployed(action, past) for past in versions)
        if _needs_a_date(action, versions):
            explained, unexplained = False, "unknown"
            foreign = [dotted(change.path) for change in action.changes]
        elif not explained and history.complete and action.verb == "update" and action.changes:
            # Once a console edit is pulled, the tool may equal no commit, though each value that is left came from one.
            foreign = _never_declared(action, explaining_versions(action, versions))
            explained = not foreign
        elif not explained:
            foreign = [dotted(change.path) for change in action.changes]
    elif action.agent:
        detaches = undeclared_detaches(action, history.references.get(action.key, ()), library)
        foreign = [*detaches, *undeclared_prompts(action, history.prompts.get(action.key, ()))]
        explained = not foreign
    changes = (replace(each, origin=unexplained if dotted(each.path) in foreign else "git") for each in action.changes)
    return replace(action, changes=tuple(changes), origin="git" if explained else unexplained)


def _needs_a_date(action: Action, versions: Sequence[PastTool]) -> bool:
    """Tell whether an undated tool has values from before the last version, as a missed deploy or a rollback leaves."""
    if not action.remote or action.remote.updated_at or action.duplicate:
        return False
    found = next((index for index, past in enumerate(versions) if was_deployed(action, past)), None)
    if found is None:
        return action.verb == "update" and not _has_new_value(action, versions)
    if action.remote.position is None:
        return False
    wanted = replace(action.remote, definition=action.definition or {})
    return any(not in_sync(_with_present_ignores(past.tool, action), wanted) for past in versions[:found])


def _never_declared(action: Action, versions: Sequence[PastTool]) -> set[str]:
    assert action.remote
    tool_type, extra = action.tool_type, action.declared.extra if action.declared else ()
    remote = tool_type.canonical(action.remote.definition, extra)
    forms = [tool_type.canonical(intended(past.tool, action.remote), extra) for past in versions]
    forms = [tool_type.aligned(form, remote) for form in forms]
    return {
        dotted(change.path)
        for change in action.changes
        if not any(
            same(value_at(tool_type, form, change.path), value_at(tool_type, remote, change.path)) for form in forms
        )
    }


def value_at(tool_type: ToolShape, form: Definition, path: FieldPath) -> Any:
    field = str(path[0])
    value: Any = (
        tool_type.by_name(field, form.get(field)) if field in tool_type.nested and len(path) > 1 else form.get(field)
    )
    for step in path[1:]:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        value = value[step] if in_list else value.get(step) if isinstance(value, dict) else None
    return value


def _with_present_ignores(tool: Tool, action: Action) -> Tool:
    """Add today's `ignore` to a past version, since an ignored field may differ without anything being undone."""
    return replace(tool, ignore=(*tool.ignore, *action.declared.ignore)) if action.declared else tool


def _held(action: Action, history: History | None, library: Library, policy: Policy) -> Action:
    declared = history.references.get(action.key, ()) if history else ()
    tools = sorted({tool for lost in undeclared_detaches(action, declared, library).values() for tool in lost})
    prompts = undeclared_prompts(action, history.prompts.get(action.key, ()) if history else ())
    undoes = (action.remote is not None and not action.duplicate) or bool(tools or prompts)
    released = bool(tools) and set(tools) <= policy.overwrite and not prompts
    names = {action.name, action.remote.name, action.successor} if action.remote else {action.name}
    if action.origin == "git" or not undoes or names & policy.overwrite or released:
        return action
    name = shlex.quote(action.name)
    # Without it, a pasted command would act on the default environment, and could pull a sandbox into Git.
    env = f"--env {policy.environment.name}"
    undated = history is not None and _needs_a_date(action, history.tools.get(action.key, ()))
    if action.origin == "unknown" and not undated:
        remedy = f"fetch it (git fetch --unshallow), or apply with --overwrite {name}"
        return action.block(
            f"'onDrift: hold' needs the full Git history to tell a console edit from a commit; {remedy}"
        )
    edits = [f"{some(found)} was {verb}" for found, verb in ((tools, "attached"), (prompts, "written")) if found]
    what = " and ".join(edits) or "it was written"
    keep = f"toolsync pull {env} {name}"
    if undated:
        what = "it has an older commit's values and no date, so it may have been rolled back"
        # A plain pull would take it for a missed deploy, and keep the manifest.
        keep += f" --overwrite {name}"
    remedy = f"keep that with `{keep}`, or discard it with `toolsync apply {env} --overwrite {name}`"
    return action.block(f"{what} in the console; {remedy}")
