"""Each guard blocks only its own actions, and says what holds them and how to get past."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from controller.model.desired import Policy
from controller.model.errors import count, some
from controller.model.intended import intended
from controller.model.observed import Observed, Reference, RemoteAgent
from controller.model.plan import Action, action_key
from controller.model.public import MASK
from controller.planning.agents import after_rewrite
from controller.planning.library import Library, all_references
from controller.planning.staging import depends_on
from controller.redaction.credentials import masked
from controller.redaction.names import reads_as_secret_name


def guard_secrets(
    action: Action, secret_names: Collection[str], suffixes: Iterable[str], repeated: Collection[str]
) -> Action:
    secrets = action.tool_type.secrets(action.definition) if action.definition else []
    for secret in secrets:
        if secret in repeated:
            return action.block(repeated_secret_reason(secret))
        if secret not in secret_names:
            plain = next((secret.removesuffix(suffix) for suffix in suffixes if secret.endswith(suffix)), secret)
            shown = secret if reads_as_secret_name(plain) else MASK
            source = plain if shown not in (plain, MASK) else None
            remedy = "add a 'kind: Secret' manifest" + (f" named {source}, from which it is made" if source else "")
            return action.block(f"its secret {shown} is neither declared nor in the vault; {remedy}")
    return (
        replace(action, needs=(*action.needs, *(action_key("secret", each) for each in secrets))) if secrets else action
    )


def repeated_secret_reason(name: str) -> str:
    return f"several secrets are named {name}, so it could get the wrong one; rename or delete all but one"


def guard_ignored_fields(action: Action) -> Action:
    """Block an update that would send an ignored credential to another host, or lose an ignored part."""
    tool = action.declared
    if not (tool and tool.ignore and action.previous and action.definition):
        return action
    tool_type = tool.tool_type
    old, new = map(tool_type.destination, (action.previous.definition, action.definition))
    if old != new:
        carried = set(tool_type.credentials(tool.canonical(action.definition)))
        carried -= set(tool_type.credentials(tool.canonical(intended(tool, None))))
        carried |= set(tool_type.secrets(action.definition)) - set(tool_type.secrets(tool.definition))
        if carried or (set(tool_type.secret_fields) & set(tool.ignore) and tool_type.secrets(action.definition)):
            remedy = "remove the field from 'ignore' and use a vault secret, or change the host in the console first"
            host = tool_type.destination(tool_type.replace_credentials((), action.definition, masked))
            return action.block(f"it would send an ignored credential to a new host, {host}; {remedy}")
    loss = tool_type.cannot_carry(tool.ignore, action.definition, action.previous.definition)
    return action.block(loss) if loss else action


def guard_incomplete_create(action: Action) -> Action:
    """Block the create of a tool that leaves a field to the platform, which has no value for it yet."""
    tool = action.declared
    if not (tool and action.previous is None and action.definition):
        return action
    # A translated tool is judged as its author wrote it, since one of the vendor's fields may hold several of those.
    tool, definition = (tool.portable, intended(tool.portable, None)) if tool.portable else (tool, action.definition)
    missing = [
        entry
        for entry in dict.fromkeys(tool.ignore)
        if entry not in tool.create_without and not tool.tool_type.has_value(definition, *entry.partition(".")[::2])
    ]
    if not missing:
        return action
    return action.block(
        f"it would be created without {some(missing, 20)}, which 'ignore' leaves to the platform; give each a first "
        "value in the manifest (a ${variable} keeps it out of Git), "
        "or list it under 'createWithout' and set it in the console"
    )


def guard_masks(action: Action) -> Action:
    """Block a write that would store a platform's mask, such as ********, in place of the value behind it."""
    tool = action.declared
    if not (tool and action.definition):
        return action
    ignored = [f"{entry.lower()}." for entry in tool.ignore]

    def is_ignored(field: str) -> bool:
        path = f"{field.lower()}."
        return any(path.startswith(entry) or entry.startswith(path) for entry in ignored)

    # Stars that a manifest itself gives to an ordinary field are meant.
    fields = [
        name for name, opaque in tool.tool_type.masked_fields(action.definition).items() if opaque or is_ignored(name)
    ]
    if not fields:
        return action
    return action.block(
        f"the value of {some(fields, 20)} is masked, and writing the mask back would destroy the real value; give that "
        "value in the manifest (as a ${variable} or a vault secret, outside 'ignore'), "
        "or make this change in the console"
    )


def guard_renames(actions: Sequence[Action], agents: Collection[RemoteAgent]) -> list[Action]:
    holders = defaultdict(list)
    for agent in agents:
        for reference in all_references(agent):
            holders[reference.target].append(_holder(agent, reference))

    def guard(action: Action) -> Action:
        old = action.remote.name if action.remote else ""
        if action.definition and old in holders and old != action.definition["name"]:
            where = some(list(dict.fromkeys(holders[old])), 3)
            return action.block(f"the name '{old}' is still used by {where}; change that reference in the console")
        return action

    return list(map(guard, actions))


def guard_deletes(actions: Sequence[Action], observed: Observed, library: Library) -> list[Action]:
    deletes = {action.remote_id: action for action in actions if action.verb == "delete"}
    rewrites = {action.remote_id: action for action in actions if action.kind == "agent" and action.status == "pending"}
    holders: dict[str | None, dict[str, None]] = defaultdict(dict)
    needs: dict[str | None, dict[str, None]] = defaultdict(dict)
    namers: dict[str | None, dict[str, None]] = defaultdict(dict)
    for agent in observed.agents.values() if deletes else ():
        rewrite = rewrites.get(agent.row.id)
        if rewrite and agent.head:
            for reference in all_references(agent):
                for tool in library.resolve(reference.target):
                    needs[tool.id][rewrite.key] = None
            agent = after_rewrite(agent, rewrite)
        for reference in all_references(agent):
            for tool in library.resolve(reference.target):
                # A reference by name finds the remaining copy just as well.
                if tool.id in deletes and not (deletes[tool.id].duplicate and reference.target == tool.name):
                    holders[tool.id][_holder(agent, reference)] = None
                    if deletes[tool.id].successor and agent.head and depends_on(agent.head, tool.name):
                        namers[tool.id][agent.row.name] = None

    def guard(action: Action) -> Action:
        if action.verb != "delete":
            return action
        if holders[action.remote_id]:
            where = some(list(holders[action.remote_id]), 3)
            remedy = (
                f"put '{action.successor}' in its place" if action.successor else "detach it there, or declare the tool"
            )
            if namers[action.remote_id]:
                remedy += f", also in the prompt of {some(list(namers[action.remote_id]), 3)}"
            return action.block(f"it is still used by {where}; {remedy}")
        if observed.cannot_delete:
            return action.block(observed.cannot_delete)
        return replace(action, needs=(*action.needs, *needs[action.remote_id]))

    return list(map(guard, actions))


def _holder(agent: RemoteAgent, reference: Reference) -> str:
    return f"{'archived ' if agent.row.archived else ''}agent '{agent.row.name}' in {reference.place}"


def _is_loss(action: Action) -> bool:
    return action.verb == "delete" and not (action.duplicate or action.successor)


def limit_deletes(actions: Sequence[Action], declared_tools: int, library: Library, policy: Policy) -> list[Action]:
    doomed = {action.remote_id for action in actions if _is_loss(action)}
    limit = policy.environment.max_deletes
    if limit is None:
        limit = max(1, (declared_tools + len(doomed)) // 4) if declared_tools else 0
    if len(doomed) <= limit or policy.allow_deletes == len(doomed):
        return list(actions)
    excess = f"{count(len(doomed), 'delete')} and the limit is {limit}; if that is meant, apply with"
    excess += f" --allow-deletes {len(doomed)}"

    def guard(action: Action) -> Action:
        if _is_loss(action):
            return action.block(f"the plan has {excess}")
        detached = (tool for edit in action.edits.values() for each in edit.detach for tool in library.resolve(each))
        if any(tool.id in doomed for tool in detached):
            return action.block(f"it would lose tools that are to be deleted, but the plan has {excess}")
        return action

    return list(map(guard, actions))


def block_dependents(actions: Sequence[Action]) -> list[Action]:
    """Block each action that needs a blocked one. Actions come in running order, so one pass is enough."""
    blocked: dict[str, Action] = {}
    result = []
    for action in actions:
        cause = next((blocked[key] for key in action.needs if key in blocked), None)
        if cause:
            action = action.block(f"it waits for {cause.kind} '{cause.name}', which is blocked")
        if action.status == "blocked":
            blocked[action.key] = action
        result.append(action)
    return result
