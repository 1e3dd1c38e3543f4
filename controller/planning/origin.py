"""Tells a commit's change from a console edit. Git's first-parent history is the record of what was deployed."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from controller.model.changes import describe
from controller.model.desired import Agent, Tool, same_prompt, setting_name
from controller.model.errors import some
from controller.model.intended import in_sync, intended
from controller.model.links import Directory
from controller.model.observed import Observed, PromptTexts, RemoteTool
from controller.model.plan import Action, Change, Delete, Deploy, History, PastTool, Plan, Publish, Write, among
from controller.model.public import Origin
from controller.model.settings import overlap
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, FieldPath, differing_paths, dotted, is_blank, same
from controller.planning.agents import is_among
from controller.planning.library import Library
from controller.planning.renames import console_renames
from controller.planning.settings import was_declared
from controller.planning.situation import Situation

HOLD_ADVICE = "; keep that with "


def with_origins(actions: Sequence[Action], history: History | None, library: Library) -> list[Action]:
    return [_traced(action, history, library) for action in actions] if history else list(actions)


def _name_of(change: Change) -> str:
    return setting_name(change.path) if change.form == "setting" else dotted(change.path)


def _traced(action: Action, history: History, library: Library) -> Action:
    origin: Origin = "console" if history.complete else "unknown"
    foreign = set(map(_name_of, action.changes))
    if isinstance(action, Publish):
        foreign = {edit.path for edit in console_edits(action, history, library)}
        explained = not foreign
    elif (remote := overwritten(action)) is None:
        explained = True
    else:
        live = Live.of(action, remote)
        versions = history.tools.get(action.key, ())
        explained = any(map(live.was_deployed, versions))
        if not explained and _may_be_rolled_back(action, live, versions):
            origin = "unknown"
        elif not explained and history.complete and action.changes:
            # Once a console edit is pulled, the tool may equal no commit, though each value that is left came from one.
            foreign = live.never_declared(action.changes, live.explaining(versions))
            explained = not foreign
    if explained:
        origin = "git"
    changes = (replace(each, origin=origin if _name_of(each) in foreign else "git") for each in action.changes)
    return replace(action, changes=tuple(changes), origin=origin)


def overwritten(action: Action) -> RemoteTool | None:
    """Return the item whose only copy an action changes or deletes."""
    if isinstance(action, Delete):
        return None if action.copy_of else action.remote
    return action.remote if isinstance(action, Write) else None


class Live(NamedTuple):
    """An item on the platform, with today's manifest of it if there is one."""

    remote: RemoteTool
    declared: Tool | None = None
    directory: Directory | None = None

    @classmethod
    def of(cls, action: Action, remote: RemoteTool) -> "Live":
        """Where there are links, it is compared by names, since an old commit's may mean nothing today."""
        if not isinstance(action, Write):
            return cls(remote)
        if action.directory:
            remote = replace(remote, definition=action.directory.with_names(remote.definition))
        return cls(remote, action.declared, action.directory)

    def was_deployed(self, past: PastTool) -> bool:
        """Tell whether it is this version, left as a deploy wrote it."""
        return not _was_outdated(past, self.remote.updated_at) and in_sync(self._ignoring(past.tool), self.remote)

    def explaining(self, versions: Sequence[PastTool]) -> Sequence[PastTool]:
        """Return the versions from which a deploy may have left values in it.

        A write that brought no new value went back to an old one, so versions that were outdated by then do not count.
        """
        current = [past for past in versions if not _was_outdated(past, self.remote.updated_at)]
        # The oldest of these was the newest version when the tool was written.
        known_then = versions[max(len(current) - 1, 0) :]
        return versions if self.has_new_value(known_then) else current

    def has_new_value(self, versions: Sequence[PastTool]) -> bool:
        """Tell whether it has a value, in any field, that none of these versions declared."""
        if not versions:
            return True
        tool = self._ignoring(versions[0].tool)
        sides = (tool.canonical(each) for each in (self.remote.definition, intended(tool, self.remote)))
        return bool(self.never_declared(describe(self.remote.tool_type, *sides), versions))

    def never_declared(self, changes: Iterable[Change], versions: Sequence[PastTool]) -> set[str]:
        """Return the paths of the changes whose live value none of these versions had."""
        shape, extra = self.remote.tool_type, self.declared.extra if self.declared else ()
        live = shape.canonical(self.remote.definition, extra)
        forms = [
            shape.aligned(shape.canonical(intended(self._named(past.tool), self.remote), extra), live)
            for past in versions
        ]
        return {
            dotted(change.path)
            for change in changes
            if not any(same(value_at(shape, form, change.path), value_at(shape, live, change.path)) for form in forms)
        }

    def _named(self, past: Tool) -> Tool:
        return replace(past, definition=self.directory.with_names(past.definition)) if self.directory else past

    def _ignoring(self, past: Tool) -> Tool:
        """Add today's `ignore` to a past version, since an ignored field may differ without anything being undone."""
        past = self._named(past)
        return replace(past, ignore=(*past.ignore, *self.declared.ignore)) if self.declared else past


def _was_outdated(past: PastTool, written: datetime | None) -> bool:
    """Tell whether a commit had replaced this version by the time of a write. Commits are dated to the second."""
    return bool(written and past.replaced_at and written - past.replaced_at >= timedelta(seconds=1))


def _may_be_rolled_back(action: Action, live: Live, versions: Sequence[PastTool]) -> bool:
    """Tell whether an undated tool mixes the values of several commits, which only a date could explain."""
    return action.verb == "update" and not (live.remote.updated_at or live.has_new_value(versions))


def value_at(tool_type: ToolShape, form: Definition, path: FieldPath) -> Any:
    field = str(path[0])
    value: Any = form.get(field)
    if field in tool_type.nested and len(path) > 1:
        value = tool_type.by_name(field, value)
    for step in path[1:]:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        value = value[step] if in_list else value.get(step) if isinstance(value, dict) else None
    return value


class ConsoleEdit(NamedTuple):
    """Something that a person did to an agent, and that a write would undo."""

    path: str
    name: str  # of a tool, or else the path
    verb: str  # attached, detached or written


def console_edits(publish: Publish, history: History, library: Library) -> list[ConsoleEdit]:
    versions, deploy = history.agents.get(publish.key, ()), history.deploys.get(publish.key)
    found = []
    for path, edit in publish.edits.items():
        for reference in edit.detach:
            # Where the list held it at the last deploy, any commit explains it. Otherwise only a later one does.
            since = deploy.since if deploy and reference not in deploy.head.tool_refs.get(path, ()) else versions
            listed = {entry for version in since for entries in version.tool_refs.values() for entry in entries}
            tools = (tool for tool in library.resolve(reference) if listed.isdisjoint((tool.name, tool.id)))
            found += [ConsoleEdit(path, tool.name, "attached") for tool in tools]
        if deploy and (gone := set(deploy.head.tool_refs.get(path, ())) - set(publish.head.tool_refs[path])):
            taken = {identity for each in gone for tool in library.resolve(each) for identity in (tool.id, tool.name)}
            for each in edit.attach:
                names = {each.name, each.id, *each.old_names}
                # A tool that was deleted too could have been any of them.
                if names.isdisjoint(taken) and all(map(library.resolve, gone)):
                    continue
                if all(not names.isdisjoint(version.tool_refs.get(path, ())) for version in deploy.since):
                    found.append(ConsoleEdit(path, each.name, "detached"))
    written = (path for path in publish.prompts if _was_written(path, publish.head.prompts[path], versions, deploy))
    changed = (setting_name(c.path) for c in publish.setting_changes if _was_set(c, publish, versions, deploy))
    return [*found, *(ConsoleEdit(path, path, "written") for path in (*written, *changed))]


def _was_set(change: Change, publish: Publish, versions: Sequence[Agent], deploy: Deploy | None) -> bool:
    owned, path = publish.settings, change.path[1:]
    if owned is None or was_declared(change, publish, deploy.since if deploy else versions):
        return False
    if deploy is None:
        # An agent that has just been created holds only the platform's defaults.
        return not (is_blank(change.before) or publish.head.is_bare)
    # No revision holds a shared setting, so an old one shows today's value.
    if path in owned.shape.shared:
        return not is_blank(change.before) or all(owned.shape.owns(each.settings, path) for each in deploy.since)
    return any(overlap(each, path) for each in differing_paths(deploy.head.settings, publish.head.settings))


def _was_written(path: str, live: str, versions: Sequence[Agent], deploy: Deploy | None) -> bool:
    if deploy and not same_prompt(deploy.head.prompts.get(path, live), live):
        return not is_among(path, live, declared_prompts(deploy.since))
    return bool(live.strip()) and not is_among(path, live, declared_prompts(versions))


def declared_prompts(versions: Iterable[Agent]) -> PromptTexts:
    return frozenset((path, prompt.text) for version in versions for path, prompt in version.prompts.items())


def strange_draft_prompts(publish: Publish, versions: Iterable[Agent]) -> PromptTexts:
    """Return the prompts of a draft by the key's user that neither the write nor these versions account for."""
    draft = publish.agent.draft
    if not (draft and draft.own and draft.in_scope):
        return frozenset()
    known = [*publish.prompts.items(), *declared_prompts(versions)]
    return frozenset((path, text) for path, text in draft.prompts if not is_among(path, text, known))


def with_committed_drafts(plan: Plan, history: History) -> Observed | None:
    """Return what was observed, with the drafts' prompts that a commit declared marked. None if there are none."""
    marked = {}
    for publish in among(plan.actions, Publish):
        agent, versions = publish.agent, history.agents.get(publish.key, ())
        if agent.draft and (known := strange_draft_prompts(publish, ()) - strange_draft_prompts(publish, versions)):
            marked[agent.row.id] = replace(agent, draft=replace(agent.draft, committed=known))
    return replace(plan.observed, agents={**plan.observed.agents, **marked}) if marked else None


def console_edits_held(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Under `onDrift: hold`, block each action that would undo a console edit."""
    if situation.policy.environment.on_drift != "hold":
        return
    reasons = {action.key: reason for action in plan.actions if (reason := _hold(action, situation))}
    reasons |= _held_renames(plan, reasons, situation)
    by_id = {action.remote_id: action for action in among(plan.actions, Delete)}
    # Such a write brings nothing that a commit planned, so no agent has to wait for it.
    idle = {
        write.key
        for write in among(plan.actions, Write)
        if write.key in reasons and write.changes and all(change.origin == "console" for change in write.changes)
    }
    for action in plan.actions:
        reason = reasons.get(action.key)
        # A staged rename undoes a console edit of the old tool as soon as agents move to the new one.
        old = by_id.get(action.takes_over.id) if isinstance(action, Write) and action.takes_over else None
        if old and old.key in reasons:
            reason = f"it replaces '{old.name}', and {reasons[old.key]}"
        if isinstance(action, Publish):
            needs, writes = (tuple(k for k in keys if k not in idle) for keys in (action.needs, action.tool_writes))
            action = replace(action, needs=needs, tool_writes=writes)
        yield action.block(reason) if reason else action


def _held_renames(plan: Plan, held: Collection[str], situation: Situation) -> dict[str, str]:
    """Hold the create of a tool whose renamed self is held, since it would leave the platform with both."""
    library, history = situation.matching.library, situation.history
    theirs = {each.remote.name for each in among(plan.actions, Delete) if each.key in held}
    for publish in (each for each in among(plan.actions, Publish) if each.key in held):
        theirs.update(edit.name for edit in console_edits(publish, history, library) if edit.verb == "attached")
    theirs -= {tool.name for tool in situation.matching.desired.tools}
    creates = {each.name: each for each in among(plan.actions, Write) if each.kind == "tool" and not each.previous}
    missing = [each.declared for name, each in creates.items() if name not in situation.policy.overwrite]
    found = console_renames(missing, [tool for tool in library.tools if tool.name in theirs], (), plan.observed)
    env, reasons = f"--env {plan.environment}", {}
    for old, rename in found.items():
        if rename.certain:
            name, new = shlex.quote(old), rename.candidates[0].name
            reasons[creates[old].key] = (
                f"it was renamed to '{new}' in the console{HOLD_ADVICE}`toolsync pull {env} {name}`, "
                f"or discard it with `toolsync apply {env} --overwrite {shlex.quote(new)}`"
            )
    return reasons


def _hold(action: Action, situation: Situation) -> str | None:
    """Return why an action is held, and the commands that end the hold."""
    history, policy = situation.history, situation.policy
    remote = overwritten(action)
    edits = console_edits(action, history, situation.matching.library) if isinstance(action, Publish) else []
    names = {action.name, remote and remote.name, action.successor if isinstance(action, Delete) else None}
    released = bool(edits) and all(edit.verb != "written" and edit.name in policy.overwrite for edit in edits)
    if action.origin == "git" or not (remote or edits) or names & policy.overwrite or released:
        return None
    name = shlex.quote(action.name)
    # Without it, a pasted command would act on the default environment, and could pull a sandbox into Git.
    env = f"--env {policy.environment.name}"
    keep = f"toolsync pull {env} {name}"
    by_verb = {verb: sorted({each.name for each in edits if each.verb == verb}) for _, _, verb in edits}
    what = " and ".join(f"{some(found)} was {verb}" for verb, found in by_verb.items()) or "it was written"
    live = remote and Live.of(action, remote)
    if live and _may_be_rolled_back(action, live, history.tools.get(action.key, ())):
        what = "it has older commits' values and no date, so it may have been rolled back"
        # A plain pull would take it for a missed deploy, and keep the manifest.
        keep += f" --overwrite {name}"
    elif action.origin == "unknown":
        remedy = f"fetch it (git fetch --unshallow), or apply with --overwrite {name}"
        return f"'onDrift: hold' needs the full Git history to tell a console edit from a commit; {remedy}"
    return f"{what} in the console{HOLD_ADVICE}`{keep}`, or discard it with `toolsync apply {env} --overwrite {name}`"
