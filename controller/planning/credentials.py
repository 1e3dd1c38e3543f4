"""Warnings about credentials: one that an update would lose, a secret on its way to a new host, and unused secrets."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from ipaddress import ip_address
from itertools import dropwhile

from controller.model.desired import Desired, StoredName
from controller.model.errors import some
from controller.model.frozen import frozen
from controller.model.intended import intended
from controller.model.links import Directory
from controller.model.observed import Observed, RemoteTool
from controller.model.plan import Action, Change, History, Plan, Publish, Send, Write, action_key, among
from controller.model.public import MASK, Advice
from controller.model.tool_shape import ToolShape
from controller.model.values import EMPTY, Definition, dotted, leaves
from controller.planning.agents import after_publish
from controller.planning.links import directory_of
from controller.planning.losses import credential_count, credential_losses
from controller.planning.origin import value_at
from controller.planning.settings import added_sends, settings_sends
from controller.planning.situation import Situation
from controller.redaction.names import reads_as_secret_name

_DEFAULT_PORTS = {"https": ":443", "http": ":80"}


def lost_credentials(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of each credential that a write takes out, though it may be the only copy."""
    for write in among(plan.actions, Write):
        old, tool, shape = write.previous, write.declared, write.tool_type
        if not (old and write.definition):
            continue
        losses = list(credential_losses(shape, tool.canonical(old.definition), write.definition, tool.extra))
        if not losses:
            continue
        versions = situation.history.tools.get(action_key(old.kind, old.name, old.id), ())
        # What a version leaves to the platform is taken from a tool that has nothing.
        declared = [tool.canonical(intended(past.tool, replace(old, definition={}))) for past in versions]
        if lost := [dotted(each.path) for each in losses if not any(_declares(shape, form, each) for form in declared)]:
            cause = f"'{write.name}' would lose the credential in {some(lost)}, which no commit gave it"
            remedy = "keep it with 'ignore', or declare it as a vault secret"
            if write.kind != "tool":
                remedy = "declare it as a ${variable}"
            yield Advice("credential-lost", f"{cause}; {remedy}", tools=(write.name,), harmful=frozenset([write.key]))


def _declares(shape: ToolShape, form: Definition, change: Change) -> bool:
    """Tell whether a past version had a value in the credential's place, which may be a part of a text or a list."""
    value = value_at(shape, form, change.path)
    if len(change.path) > 1 and shape.credentials(change.before, change.path) == [str(change.before)]:
        return value not in EMPTY
    return credential_count(shape, change.path, value) > credential_count(shape, change.path, change.after)


def sends(tool_type: ToolShape, definition: Definition, suffixes: Collection[str]) -> set[Send]:
    """Return each secret that a tool sends, by the name of its manifest, with the scheme and host that it goes to."""
    secrets = tool_type.secrets(definition)
    return {(StoredName.parse(each, suffixes).name, tool_type.destination(definition)) for each in secrets}


@frozen()
class NewHost:
    """A write that sends a secret somewhere that no tool sends it so far."""

    action: Write
    secret: str
    origin: str
    live: dict[str, list[RemoteTool]]  # the tools that send it so far, by where they send it


def new_hosts(plan: Plan, suffixes: Collection[str]) -> list[NewHost]:
    written = [(each, sends(each.tool_type, each.definition, suffixes)) for each in among(plan.actions, Write)]
    if not any(found for _, found in written):
        return []
    live: dict[str, dict[str, list[RemoteTool]]] = defaultdict(lambda: defaultdict(list))
    for tool in (*plan.observed.tools, *plan.observed.inline_tools):
        for secret, origin in sends(tool.tool_type, tool.definition, suffixes):
            live[secret][origin].append(tool)
    stored = {StoredName.parse(name, suffixes).name for name in plan.observed.secrets}
    found = (NewHost(action, *each, live[each[0]]) for action, pairs in written for each in sorted(pairs))
    return [
        each for each in found if each.origin not in each.live and (each.secret in stored or _is_exposed(each.origin))
    ]


def secrets_to_new_hosts(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of a secret that goes to a new host, since whoever can change a URL can have it sent there."""
    history, suffixes = situation.history, situation.policy.environment.platform.secret_forms
    names = {StoredName.parse(name, suffixes).name for name in plan.secret_names}
    if not (found := new_hosts(plan, suffixes)):
        return
    directory = directory_of(situation.policy.environment.platform.kinds, situation.matching.desired, plan.observed)
    by_agents = _sent_by_settings(plan.observed, directory, suffixes)
    for new in found:
        action, known = new.action, sorted(new.live)
        # A secret that no tool uses may still be in use, as the key of an agent's custom model is.
        if not known and (new.secret, new.origin) not in by_agents:
            known = sorted(origin for secret, origin in by_agents if secret == new.secret)
        so_far = f"so far it goes to {some(known, 3)}" if known else "no tool uses it so far"
        shown = new.secret if reads_as_secret_name(new.secret, names) else MASK
        message = f"'{action.name}' would send the secret {shown} to {new.origin}"
        message += f"{', unencrypted' if _is_exposed(new.origin) else ''}; {so_far}"
        is_known = _was_sent(new, history) or _undoes_an_edit(new, history, suffixes)
        harmful = frozenset([action.key] if _is_risky(new.origin, known) and not is_known else [])
        yield Advice("secret-to-new-host", message, tools=(action.name,), harmful=harmful)


def secrets_given_to_agents(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """As `secrets_to_new_hosts`, for a secret that a write puts into an agent's settings."""
    suffixes = situation.policy.environment.platform.secret_forms
    added = [(each, send) for each in among(plan.actions, Publish) for send in sorted(added_sends(each, suffixes))]
    if not (added and (owned := added[0][0].settings)):
        return
    live = {each for tool in plan.observed.tools for each in sends(tool.tool_type, tool.definition, suffixes)}
    live |= _sent_by_settings(plan.observed, owned.directory, suffixes)
    for publish, (secret, origin) in added:
        known = sorted(host for name, host in live if name == secret)
        versions = situation.history.agents.get(publish.key, ())
        # The newest commits are those that ask for it. One from before them makes this a return.
        earlier = dropwhile(bool, ((secret, origin) in settings_sends(each.settings, suffixes) for each in versions))
        if _is_risky(origin, known) and origin not in known and not any(earlier):
            so_far = f"so far it goes to {some(known, 3)}" if known else "that is unencrypted"
            message = f"agent '{publish.name}' would send the secret {secret} to {origin}; {so_far}"
            yield Advice("secret-to-new-host", message, agent_id=publish.agent.row.id, harmful=frozenset([publish.key]))


def _sent_by_settings(observed: Observed, directory: Directory, suffixes: Collection[str]) -> set[Send]:
    heads = (head for agent in observed.agents.values() for head in agent.heads)
    return {each for head in heads for each in settings_sends(directory.with_names(head.settings), suffixes)}


def _is_risky(origin: str, known: Collection[str]) -> bool:
    """Tell whether a secret would go unencrypted, or is in use and would go to another host than these origins have."""
    return _is_exposed(origin) or (bool(known) and _host(origin) not in map(_host, known))


def _was_sent(new: NewHost, history: History) -> bool:
    """Tell whether the commit that is live, or an earlier one, sent the secret there.

    A commit counts as live if the platform sends the secret just where it says, or to a host that it brought in.
    """
    commits = [(time, {origin for secret, origin in found if secret == new.secret}) for time, found in history.sends]
    first = {origin: index for index, (_, origins) in enumerate(commits) for origin in origins}
    live = first.keys() & new.live.keys()
    for index, (time, origins) in enumerate(commits[: first.get(new.origin, -1) + 1]):
        # Where the history is cut short, its oldest commit only seems to bring in every host.
        brought = [origin for origin in live if first[origin] == index and history.complete]
        if origins == live or any(_is_since(tool, time) for origin in brought for tool in new.live[origin]):
            return True
    return False


def _undoes_an_edit(new: NewHost, history: History, suffixes: Collection[str]) -> bool:
    """Tell whether the write goes back to a committed host, from what someone has since written in the console."""
    action, remote = new.action, new.action.remote
    since = [time for time, found in history.sends if (new.secret, new.origin) in found]
    if not (remote and since and action.origin == "console" and _is_since(remote, since[-1])):
        return False
    # If some commit had the live host, an edit of another field does not make this a return.
    declared = [sends(past.tool.tool_type, past.tool.definition, suffixes) for past in history.tools[action.key]]
    return sends(remote.tool_type, remote.definition, suffixes) not in declared or all(
        change.origin == "console" for change in action.changes
    )


def _is_since(tool: RemoteTool, time: datetime) -> bool:
    return tool.updated_at is None or tool.updated_at >= time


def _host(origin: str) -> str:
    scheme, _, host = origin.rpartition("://")
    return host.removesuffix(_DEFAULT_PORTS.get(scheme, ""))


def _is_exposed(origin: str) -> bool:
    return origin.startswith("http://") and not _is_loopback(_host(origin))


def _is_loopback(host: str) -> bool:
    name = re.sub(r":\d+$", "", host).strip("[]")
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def unused_versions(desired: Desired, observed: Observed, actions: Sequence[Action]) -> Iterator[Advice]:
    if not desired.secrets:
        return
    replaced = {action.remote_id for action in actions if action.kind == "tool" and action.status == "pending"}
    staying = [*(tool for tool in observed.tools if tool.id not in replaced), *observed.inline_tools]
    users: list[RemoteTool | Write] = [*staying, *among(actions, Write)]
    used = {name for each in users for name in each.tool_type.secrets(each.definition)}
    used |= {name for secret in desired.secrets for name in secret.stored_names.values()}
    suffixes = {suffix for secret in desired.secrets for suffix in secret.forms}
    families = {secret.name for secret in desired.secrets}
    accepting = {secret.name for secret in desired.secrets if "unused-secret" in secret.accept}
    old = [each for each in observed.library.get("secret", ()) if each.name not in used]
    old = [each for each in old if StoredName.parse(each.name, suffixes).name in families]
    holders = _holders({secret.id for secret in old}, observed, actions) if old else {}
    unread = any(row.id not in observed.agents for row in observed.agent_rows)
    for secret in sorted(old, key=lambda each: each.name):
        if holders.get(secret.id):
            fact = f"is still used by {some(holders[secret.id], 3)}; declare that setting, or change it in the console"
            message = f"the old secret {secret.name} {fact}"
        else:
            advice = "check that no undeclared agent uses it" if unread else "delete it in the console"
            message = f"no library tool will use the old secret {secret.name}; {advice}"
        yield Advice("unused-secret", message, accepted=StoredName.parse(secret.name, suffixes).name in accepting)


def _holders(ids: Collection[str], observed: Observed, actions: Sequence[Action]) -> dict[str, list[str]]:
    """Return, for each of these ids, the agents' settings that will hold it."""
    publishes = {action.agent.row.id: action for action in among(actions, Publish)}
    found = defaultdict(list)
    for agent_id, agent in observed.agents.items():
        for head in after_publish(agent, publishes.get(agent_id)).heads:
            for path, leaf in leaves(head.settings):
                if leaf in ids:
                    found[leaf].append(f"agent '{agent.row.name}' in {dotted(path)}")
    return found
