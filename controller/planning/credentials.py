"""Warnings about credentials: one that an update would lose, a secret on its way to a new host, and unused secrets."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from ipaddress import ip_address
from typing import Any

from controller.model.desired import Definition, Desired, FieldPath
from controller.model.errors import some
from controller.model.intended import intended
from controller.model.observed import Observed, RemoteTool
from controller.model.plan import Action, Change, History, Plan, Send, action_key, dotted
from controller.model.public import MASK, Advice
from controller.model.tool_shape import ToolShape
from controller.model.values import EMPTY
from controller.planning.changes import describe
from controller.planning.origin import value_at
from controller.redaction.names import reads_as_secret_name

_NO_CREDENTIAL = ("", "bearer", "basic", "token")
_DEFAULT_PORTS = {"https": ":443", "http": ":80"}


def lost_credentials(action: Action, history: History | None) -> Iterator[Advice]:
    """Warn of each credential that a write takes out, though it may be the only copy."""
    old, tool = action.previous, action.declared
    if not (old and tool and action.definition):
        return
    versions = history.tools.get(action_key("tool", old.name, old.id), ()) if history else ()
    # What a version leaves to the platform is taken from a tool that has nothing.
    declared = [tool.canonical(intended(past.tool, replace(old, definition={}))) for past in versions]
    lost = [
        dotted(change.path)
        for change in credential_losses(tool.tool_type, tool.canonical(old.definition), action.definition, tool.extra)
        if not any(_declares(tool.tool_type, form, change) for form in declared)
    ]
    if lost:
        cause = f"'{action.name}' would lose the credential in {some(lost)}, which no commit gave it"
        remedy = "keep it with 'ignore', or declare it as a vault secret"
        yield Advice("credential-lost", f"{cause}; {remedy}", tools=(action.name,), harmful=frozenset([action.key]))


def credential_losses(
    tool_type: ToolShape, before: Definition, definition: Definition, extra: Collection[FieldPath] = ()
) -> Iterator[Change]:
    """Yield the changes from a canonical form that take out an evident credential, and put no secret in its place."""
    signed = [name.lower() for name in tool_type.secret_places(definition)]
    for change in describe(tool_type, before, tool_type.canonical(definition, extra)):
        held = [each for each in tool_type.evident_credentials(change.path, change.before) if _is_filled(each)]
        moved = [
            name
            for name in signed
            if str(change.path[-1]).lower() == name
            or name in map(str.lower, map(str, change.path[-2:-1]))
            or re.search(rf"[?&]{re.escape(name)}=", str(change.before), re.IGNORECASE)
        ]
        if len(held) > _count(tool_type, change.path, change.after) + len(moved):
            yield change


def _declares(tool_type: ToolShape, form: Definition, change: Change) -> bool:
    """Tell whether a past version had a value in the credential's place, which may be a part of a url or a body."""
    value = value_at(tool_type, form, change.path)
    if len(change.path) > 1:
        return value not in EMPTY
    return _count(tool_type, change.path, value) > _count(tool_type, change.path, change.after)


def _count(tool_type: ToolShape, path: FieldPath, value: Any) -> int:
    return 0 if value is None else sum(map(_is_filled, tool_type.credentials(value, path)))


def _is_filled(credential: str) -> bool:
    return credential.strip().lower() not in _NO_CREDENTIAL


def sends(tool_type: ToolShape, definition: Definition, suffixes: Collection[str]) -> set[Send]:
    """Return each secret that a tool sends, by the name of its manifest, with the scheme and host that it goes to."""
    secrets = tool_type.secrets(definition)
    return {(unversioned(each, suffixes), tool_type.destination(definition)) for each in secrets}


@dataclass(frozen=True)
class NewHost:
    """A write that sends a secret somewhere that no tool sends it so far."""

    action: Action
    secret: str
    origin: str
    live: dict[str, list[RemoteTool]]  # the tools that send it so far, by where they send it

    @property
    def is_exposed(self) -> bool:
        return self.origin.startswith("http://") and not _is_loopback(_host(self.origin))


def new_hosts(plan: Plan, suffixes: Collection[str]) -> list[NewHost]:
    written = [(each, sends(each.tool_type, each.definition, suffixes)) for each in plan.actions if each.definition]
    if not any(found for _, found in written):
        return []
    live: dict[str, dict[str, list[RemoteTool]]] = defaultdict(lambda: defaultdict(list))
    inline = (tool for agent in plan.observed.agents.values() if agent.head for tool in agent.head.inline_tools)
    for tool in (*plan.observed.tools, *inline):
        for secret, origin in sends(tool.tool_type, tool.definition, suffixes):
            live[secret][origin].append(tool)
    stored = {unversioned(name, suffixes) for name in plan.observed.secrets}
    found = (NewHost(action, *each, live[each[0]]) for action, pairs in written for each in sorted(pairs))
    return [each for each in found if each.origin not in each.live and (each.secret in stored or each.is_exposed)]


def secrets_to_new_hosts(plan: Plan, history: History | None, suffixes: Collection[str]) -> Iterator[Advice]:
    """Warn of a secret that goes to a new host, since whoever can change a URL can have it sent there."""
    names = {unversioned(name, suffixes) for name in plan.secret_names}
    for new in new_hosts(plan, suffixes):
        action, known = new.action, sorted(new.live)
        so_far = f"so far it goes to {some(known, 3)}" if known else "no tool uses it so far"
        shown = new.secret if reads_as_secret_name(new.secret, names) else MASK
        message = f"'{action.name}' would send the secret {shown} to {new.origin}"
        message += f"{', unencrypted' if new.is_exposed else ''}; {so_far}"
        is_new = new.is_exposed or (known and _host(new.origin) not in map(_host, known))
        is_known = history and (_was_sent(new, history) or _undoes_an_edit(new, history, suffixes))
        harmful = frozenset([action.key] if is_new and not is_known else [])
        yield Advice("secret-to-new-host", message, tools=(action.name,), harmful=harmful)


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


def _is_loopback(host: str) -> bool:
    name = re.sub(r":\d+$", "", host).strip("[]")
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def unversioned(stored_name: str, suffixes: Collection[str] = ()) -> str:
    """Return the name of the manifest that a stored secret comes from, whatever its version and form."""
    plain = next((stored_name.removesuffix(each) for each in suffixes if stored_name.endswith(each)), stored_name)
    return re.sub(r"_V\d+$", "", plain)


def unused_versions(desired: Desired, observed: Observed, actions: Sequence[Action]) -> Iterator[Advice]:
    if not desired.secrets:
        return
    replaced = {action.remote_id for action in actions if action.kind == "tool" and action.status == "pending"}
    staying = [
        *(tool for tool in observed.tools if tool.id not in replaced),
        *(tool for agent in observed.agents.values() if agent.head for tool in agent.head.inline_tools),
    ]
    used = {secret for tool in staying for secret in tool.tool_type.secrets(tool.definition)}
    used |= {
        secret for action in actions if action.definition for secret in action.tool_type.secrets(action.definition)
    }
    used |= {name for agent in observed.agents.values() if agent.head for name in agent.head.outlined_secrets}
    used |= {name for secret in desired.secrets for name in secret.stored_names.values()}
    suffixes = {suffix for secret in desired.secrets for suffix in secret.forms}
    families = {secret.name for secret in desired.secrets}
    accepting = {secret.name for secret in desired.secrets if "unused-secret" in secret.accept}
    for name in sorted(observed.secrets):
        if name not in used and unversioned(name, suffixes) in families:
            advice = "delete it in the console, unless an agent's inline tool needs it"
            message = f"no library tool will use the old secret {name}; {advice}"
            yield Advice("unused-secret", message, accepted=unversioned(name, suffixes) in accepting)
