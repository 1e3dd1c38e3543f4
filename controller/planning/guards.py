"""Each guard yields the actions that it blocks, and says what holds them and how to get past."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from controller.model.desired import StoredName, Tool
from controller.model.errors import count, some
from controller.model.intended import intended
from controller.model.links import SECRET_TWINS_REMEDY, texts_in
from controller.model.observed import Reference, RemoteAgent, RemoteTool
from controller.model.plan import Action, Delete, Plan, Publish, Write, action_key, among
from controller.model.public import MASK
from controller.model.values import Definition
from controller.planning.agents import after_publish
from controller.planning.library import Library, all_references
from controller.planning.situation import Situation
from controller.planning.staging import depends_on
from controller.redaction.credentials import masked
from controller.redaction.names import reads_as_secret_name


def _writes(plan: Plan) -> list[Write]:
    return [write for write in among(plan.actions, Write) if write.definition]


def forbidden_verbs(plan: Plan, situation: Situation) -> Iterator[Action]:
    kinds = situation.policy.environment.platform.kinds
    for write in among(plan.actions, Write):
        if write.verb not in kinds[write.kind].verbs:
            yield write.block(f"toolsync cannot {write.verb} a {write.kind} on this platform; do that in the console")


def stored_masks(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Block a write that would store a platform's mask, such as ********, in place of the value behind it."""
    for write in _writes(plan):
        # Stars that a manifest itself gives to an ordinary field are meant.
        found = write.tool_type.masked_fields(write.definition).items()
        if fields := [name for name, opaque in found if opaque or _is_ignored(write.declared, name)]:
            yield write.block(
                f"the value of {some(fields, 20)} is masked, and writing the mask back would destroy the real value; "
                "give that value in the manifest (as a ${variable} or a vault secret, outside 'ignore'), "
                "or make this change in the console"
            )


def _is_ignored(tool: Tool, field: str) -> bool:
    path = f"{field.lower()}."
    return any(path.startswith(entry) or entry.startswith(path) for entry in (f"{e.lower()}." for e in tool.ignore))


def missing_secrets(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Have a tool wait for its secrets, and block it if one is missing or ambiguous."""
    vault = Library(plan.observed.library.get("secret", ()))
    for write in _writes(plan):
        secrets = write.tool_type.secrets(write.definition)
        for secret in secrets:
            if len(vault.named(secret)) > 1:
                remedy = SECRET_TWINS_REMEDY
                write = write.block(f"several secrets are named {secret}, so it could get the wrong one; {remedy}")
            elif secret not in plan.secret_names:
                suffix = StoredName.parse(secret, situation.policy.environment.platform.secret_forms).suffix
                plain = secret.removesuffix(suffix)
                shown = secret if reads_as_secret_name(plain) else MASK
                source = "" if shown in (plain, MASK) else f" named {plain}, from which it is made"
                remedy = f"add a 'kind: Secret' manifest{source}"
                write = write.block(f"its secret {shown} is neither declared nor in the vault; {remedy}")
        yield write.after(action_key("secret", each) for each in secrets)


def ignored_fields(plan: Plan, situation: Situation) -> Iterator[Action]:
    for write in _writes(plan):
        if write.previous and (reason := unsafe_to_carry(write.declared, write.previous, write.definition)):
            yield write.block(reason)


def unsafe_to_carry(tool: Tool, source: RemoteTool, definition: Definition) -> str | None:
    """Return how taking a tool's ignored fields from `source` would lose one, or send a credential to another host."""
    tool_type = tool.tool_type
    if not tool.ignore:
        return None
    if tool_type.destination(source.definition) != tool_type.destination(definition):
        carried = set(tool_type.credentials(tool.canonical(definition)))
        carried -= set(tool_type.credentials(tool.canonical(intended(tool, None))))
        carried |= set(tool_type.secrets(definition)) - set(tool_type.secrets(tool.definition))
        if carried or (set(tool_type.secret_fields) & set(tool.ignore) and tool_type.secrets(definition)):
            remedy = "remove the field from 'ignore' and use a vault secret, or change the host in the console first"
            host = tool_type.destination(tool_type.replace_credentials((), definition, masked))
            return f"it would send an ignored credential to a new host, {host}; {remedy}"
    return tool_type.cannot_carry(tool.ignore, definition, source.definition)


def incomplete_creates(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Block the create of a tool that leaves a field to the platform, which has no value for it yet."""
    # The embedded sandbox calls nothing, and a pulled project must be able to run there.
    if situation.policy.environment.sandbox:
        return
    for write in _writes(plan):
        if write.previous or not write.declared.ignore:
            continue
        # A translated tool is judged as its author wrote it, since one vendor's field may hold several of those.
        tool = write.declared.as_written
        definition = intended(tool, None) if write.declared.portable else write.definition
        needed = (entry for entry in dict.fromkeys(tool.ignore) if entry not in tool.create_without)
        if missing := [each for each in needed if not tool.tool_type.has_value(definition, *each.partition(".")[::2])]:
            yield write.block(
                f"it would be created without {some(missing, 20)}, which 'ignore' leaves to the platform; give each a "
                "first value in the manifest (a ${variable} keeps it out of Git), "
                "or list it under 'createWithout' and set it in the console"
            )


def names_in_use(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Block the rename of a tool that an agent refers to by its name."""
    renames = {
        write.remote.name: write
        for write in _writes(plan)
        if write.kind == "tool" and write.remote and write.remote.name != write.definition["name"]
    }
    holders: dict[str, dict[str, None]] = defaultdict(dict)
    for agent in plan.observed.agents.values():
        for reference in all_references(agent):
            if reference.target in renames:
                holders[reference.target][_holder(agent, reference)] = None
    for old, places in holders.items():
        where = some(list(places), 3)
        yield renames[old].block(f"the name '{old}' is still used by {where}; change that reference in the console")


def deletes_in_use(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Have a delete wait for the writes that release its tool, and block it if anything would still hold that."""
    deletes = {action.remote.id: action for action in among(plan.actions, Delete)}
    if not deletes:
        return
    library = situation.matching.library
    pending = [action for action in plan.actions if action.status == "pending"]
    publishes = {action.agent.row.id: action for action in among(pending, Publish)}
    holders: dict[str, dict[str, None]] = defaultdict(dict)
    namers: dict[str, dict[str, None]] = defaultdict(dict)
    needs: dict[str, list[str]] = defaultdict(list)
    for agent_id, agent in plan.observed.agents.items():
        if publish := publishes.get(agent_id):
            for tool in (tool for each in all_references(agent) for tool in library.resolve(each.target)):
                needs[tool.id].append(publish.key)
        later = after_publish(agent, publish)
        for reference in all_references(later):
            for tool in library.resolve(reference.target):
                # A reference by name finds the remaining copy just as well.
                if tool.id in deletes and not (deletes[tool.id].copy_of and reference.target == tool.name):
                    holders[tool.id][_holder(agent, reference)] = None
                    if later.head and depends_on(later.head, tool.name):
                        namers[tool.id][agent.row.name] = None
    writes = {action.remote_id or action.key: action for action in among(pending, Write) if action.kind != "tool"}
    declared = {(item.kind, item.name) for item in situation.matching.desired.items}
    for item in (item for items in plan.observed.library.values() for item in items):
        if (item.kind, item.name) in declared or item.id in writes:
            for item_id in deletes.keys() & texts_in(item.definition):
                if item.id in writes:
                    needs[item_id].append(writes[item.id].key)
                else:
                    holders[item_id][f"{item.kind} '{item.name}'"] = None
    for write in writes.values():
        for item_id in deletes.keys() & texts_in(write.definition):
            holders[item_id][f"{write.kind} '{write.name}'"] = None
    for item_id, delete in deletes.items():
        if holders[item_id]:
            remedy = (
                f"put '{delete.successor}' in its place" if delete.successor else "detach it there, or declare the tool"
            )
            if delete.successor and namers[item_id]:
                remedy += f", also in the prompt of {some(list(namers[item_id]), 3)}"
                remedy += "; if the tool is not meant there, add 'accept: [prompt-names-removed-tool]' to that agent"
            yield delete.block(f"it is still used by {some(list(holders[item_id]), 3)}; {remedy}")
        elif plan.observed.cannot_delete:
            yield delete.block(plan.observed.cannot_delete)
        else:
            yield delete.after(needs[item_id])


def _holder(agent: RemoteAgent, reference: Reference) -> str:
    return f"{'archived ' if agent.row.archived else ''}agent '{agent.row.name}' in {reference.place}"


def too_many_deletes(plan: Plan, situation: Situation) -> Iterator[Action]:
    losses = {each.remote.id: each for each in among(plan.actions, Delete) if not (each.copy_of or each.successor)}
    declared, limit = len(situation.matching.desired.tools), situation.policy.environment.max_deletes
    if limit is None:
        limit = max(1, (declared + len(losses)) // 4) if declared else 0
    if len(losses) <= limit or situation.policy.allow_deletes == len(losses):
        return
    excess = f"{count(len(losses), 'delete')} and the limit is {limit}; if that is meant, apply with"
    excess += f" --allow-deletes {len(losses)}"
    yield from (delete.block(f"the plan has {excess}") for delete in losses.values())
    for publish in among(plan.actions, Publish):
        detached = (each for edit in publish.edits.values() for each in edit.detach)
        if any(tool.id in losses for each in detached for tool in situation.matching.library.resolve(each)):
            yield publish.block(f"it would lose tools that are to be deleted, but the plan has {excess}")


def suspension(plan: Plan, situation: Situation) -> Iterator[Action]:
    if situation.policy.environment.suspend:
        reason = f"environment '{plan.environment}' is suspended; remove 'suspend' from toolsync.yaml"
        yield from (action.block(reason) for action in plan.actions)


def half_deployed(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Block an agent's write if a tool that it will call, or a new agent that it links to, is blocked."""
    blocked = {action.key: action for action in plan.actions if action.status == "blocked"}
    for publish in among(plan.actions, Publish):
        if cause := next((blocked[key] for key in (*publish.tool_writes, *publish.peers) if key in blocked), None):
            yield publish.block(waiting_reason(cause))


def waiting_reason(cause: Action) -> str:
    state = "is blocked" if cause.status == "blocked" else "was not done"
    return f"it waits for {cause.kind} '{cause.name}', which {state}"


def with_changed(plan: Plan, changed: Iterable[Action]) -> Plan:
    """Return the plan with these actions put in, and with each action blocked that needs a blocked one."""
    by_key = {action.key: action for action in changed}
    if not by_key:
        return plan
    actions = [by_key.pop(action.key, action) for action in plan.actions]
    return replace(plan, actions=with_dependents_blocked([*actions, *by_key.values()]))


def with_dependents_blocked(actions: Sequence[Action]) -> tuple[Action, ...]:
    result = list(actions)
    dependents = defaultdict(list)
    for index, action in enumerate(actions):
        for key in action.needs:
            dependents[key].append(index)
    causes = [action for action in actions if action.status == "blocked"]
    for cause in causes:
        for index in dependents.get(cause.key, ()):
            if result[index].status == "pending":
                result[index] = result[index].block(waiting_reason(cause))
                causes.append(result[index])
    return tuple(result)
