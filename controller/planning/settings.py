"""The guards on agents' settings, and on the agents that a plan creates."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from controller.model.desired import Agent, StoredName, same_prompt
from controller.model.errors import some
from controller.model.links import Link, links_in
from controller.model.plan import Action, Change, Deploy, OwnedSettings, Plan, Publish, Send, among
from controller.model.public import Advice
from controller.model.values import EMPTY, Definition, FieldPath, as_mapping, dig, dotted, mappings_in, origin_of
from controller.planning.agents import rewritten
from controller.planning.losses import credential_count
from controller.planning.situation import Situation


def _changed(plan: Plan) -> Iterator[tuple[Publish, OwnedSettings]]:
    for publish in among(plan.actions, Publish):
        if publish.settings and publish.setting_changes:
            yield publish, publish.settings


def _advice(publish: Publish, code: str, message: str) -> Advice:
    return Advice(code, message, agent_id=publish.agent.row.id, harmful=frozenset([publish.key]))


def masks_sent_back(plan: Plan, situation: Situation) -> Iterator[Action]:
    """Block a write that would store a platform's mask, such as ********, with the rest of a collection."""
    for publish, owned in _changed(plan):
        shape, live = owned.shape, publish.head.settings
        if shape.holds_mask(shape.sent(live, shape.overlaid(owned.declared, live)[0], nulls=False), ()):
            yield publish.block(
                "a setting that it would send is masked, and writing the mask back would destroy the real value; give "
                f"that value in the manifest, as {_ways_to_declare(owned)}, or make this change in the console"
            )


def misspelt_keys(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of a key that the live agent lacks and that is close to one that it has, which a platform may just drop."""
    for publish, owned in _changed(plan):
        for path, meant in dict(
            filter(None, (_misspelt(publish, owned, each) for each in publish.setting_changes))
        ).items():
            cause = f"{publish.manifest.locate(path)}: agent '{publish.name}' has no setting {dotted(path)}"
            yield _advice(publish, "misspelt-key", f"{cause}, but it has '{meant}'")


def _misspelt(publish: Publish, owned: OwnedSettings, change: Change) -> tuple[FieldPath, str] | None:
    if change.before is not None:
        return None
    # Imported here, since an idle run needs no distance.
    from rapidfuzz.distance import OSA

    path, live = owned.shape.unit_of(change.path[1:]), publish.head.settings
    for depth, key in enumerate(map(str, path)):
        if key not in live:
            distance, meant = min(((OSA.distance(key, each), each) for each in live), default=(0, ""))
            return (change.path[: depth + 2], meant) if meant and distance <= 2 else None
        live = as_mapping(live[key])
    return None


def was_declared(change: Change, publish: Publish, versions: Sequence[Agent]) -> bool:
    """Tell whether one of these versions of a manifest declared the live value that a change replaces."""
    if (owned := publish.settings) is None:
        return False
    path, shape = change.path[1:], owned.shape
    parts = (shape.part_of(each.settings, [path]) for each in versions if shape.owns(each.settings, path))
    return any(shape.agrees(owned.directory.with_ids(part), publish.head.settings, path) for part in parts)


def lost_setting_credentials(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of a credential that goes with an entry of a collection, though the console may have the only copy."""
    for publish, owned in _changed(plan):
        versions = situation.history.agents.get(publish.key, ())
        lost = [
            dotted(change.path)
            for change in publish.setting_changes
            if owned.shape.is_evident(change.before, change.path[1:])
            and not (credential_count(owned.shape, change.path[1:], change.after) or _holds_secret(change.after))
            and not was_declared(change, publish, versions)
        ]
        if lost:
            cause = f"agent '{publish.name}' would lose the credential in {some(lost)}, which no commit gave it"
            yield _advice(publish, "credential-lost", f"{cause}; declare it as {_ways_to_declare(owned)}")


def _ways_to_declare(owned: OwnedSettings) -> str:
    return "a ${variable} or a vault secret" if owned.directory.id_keys.get("secret") else "a ${variable}"


def _holds_secret(value: Any) -> bool:
    return any(link.kind == "secret" for link in links_in(value))


def moved_secrets(
    publish: Publish, versions: Sequence[Agent], deploy: Deploy | None = None
) -> Iterator[tuple[Change, str]]:
    """Yield each change that gives another host the secret beside a URL, unless it goes back to an earlier host."""
    owned = publish.settings
    for change in publish.setting_changes:
        keys, host = [*map(str, change.path[1:])], origin_of(change.after)
        if not (owned and keys[-1].lower().endswith("url")) or change.before in EMPTY or change.after in EMPTY:
            continue
        beside = owned.directory.with_names(dig(publish.head.settings, *keys[:-1])) if keys[1:] else None
        carries = _holds_secret(beside) or owned.shape.is_evident(
            {**as_mapping(beside), keys[-1]: None}, change.path[1:-1]
        )
        if host == origin_of(change.before) or isinstance(change.after, Link) or not carries:
            continue
        hosts = [origin_of(dig(version.settings, *keys)) for version in versions]
        live = origin_of(change.before)
        # Undoing a console edit is no move, and neither is a return to what came before the live host.
        if live in hosts:
            hosts = hosts[hosts.index(live) :]
        elif deploy and origin_of(dig(deploy.head.settings, *keys)) == live:
            hosts = hosts[len(deploy.since) :]
        if host not in hosts:
            yield change, host


def settings_sends(settings: Definition, suffixes: Collection[str] = ()) -> set[Send]:
    """Return each secret that settings link to beside a URL, by the name of its manifest, with where it goes."""
    return {
        (StoredName.parse(link.name, suffixes).name, origin_of(request["url"]))
        for request in mappings_in(settings)
        if request.get("url")
        for link in links_in(request)
        if link.kind == "secret"
    }


def added_sends(publish: Publish, suffixes: Collection[str] = ()) -> set[Send]:
    """Return where an agent comes to send the secrets that a write gives it."""
    if not (publish.settings and _holds_secret([each.after for each in publish.setting_changes])):
        return set()
    heads = publish.head, rewritten(publish.head, publish, {})
    before, after = (settings_sends(publish.settings.directory.with_names(each.settings), suffixes) for each in heads)
    return after - before


def settings_to_new_hosts(plan: Plan, situation: Situation) -> Iterator[Advice]:
    for publish, _ in _changed(plan):
        versions = situation.history.agents.get(publish.key, ())
        deploy = situation.history.deploys.get(publish.key)
        for change, host in moved_secrets(publish, versions, deploy):
            message = f"agent '{publish.name}' would send the credential beside {dotted(change.path)} to {host}"
            yield _advice(publish, "secret-to-new-host", f"{message}; so far it goes to {origin_of(change.before)}")


def agents_that_may_exist(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of a create whose agent was probably archived or renamed in the console."""
    creates = [publish for publish in among(plan.actions, Publish) if publish.verb == "create"]
    others = [agent for agent_id, agent in plan.observed.agents.items() if agent_id not in plan.manifests]
    for publish in creates:
        for agent in others:
            row, live = agent.row, agent.head.prompts if agent.head else {}
            if row.archived and row.name == publish.name:
                cause, remedy = f"the archived agent {row.id} has this name", "unarchive it in the console"
            elif not row.archived and any(
                same_prompt(live.get(path, ""), text) for path, text in publish.prompts.items()
            ):
                cause = f"the undeclared agent '{row.name}' has this prompt, so it may be this one under another name"
                remedy = f"pin it with 'id: {row.id}'"
            else:
                continue
            yield _advice(publish, "agent-may-exist", f"agent '{publish.name}' would be created, but {cause}; {remedy}")
            break
