"""Works out a whole pull in an editor: tools, further kinds, agents, their secrets, and the account's id."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from controller.editing.blocks import body_of
from controller.editing.declared import Declared
from controller.editing.drafts import Drafter, drafted_document
from controller.editing.editor import Editor, Note
from controller.editing.pull.agents import AgentPull
from controller.editing.pull.history import Past
from controller.editing.pull.items import ItemPull
from controller.editing.pull.settings import SettingsPull
from controller.editing.pull.state import Extent, Pull, PulledNames
from controller.editing.pull.tools import ToolPull
from controller.editing.secrets import Block, Vault, secrets_for
from controller.manifests.blocks import body_shape, item_kinds
from controller.manifests.finding import read_documents
from controller.manifests.loading import load_one
from controller.model.desired import CONFIG_FILE, Agent, Desired, Secret, Tool, sharing_a_variable
from controller.model.environment import Environment
from controller.model.errors import PlatformError, some
from controller.model.links import links_in
from controller.model.observed import Observed, RemoteTool
from controller.model.values import Definition
from controller.planning.links import directory_of
from controller.planning.matching import match_tools
from controller.platforms import platform_of
from controller.platforms.client import Client
from controller.redaction.names import is_sensitive_name


def pull_into(editor: Editor, observed: Observed, past: Past, extent: Extent) -> None:
    declared = editor.declared
    extent, environment = extent.resolved(declared, observed), declared.environment
    heads = [agent.head for agent in observed.agents.values() if agent.head]
    inline = {tool.name for head in heads for tools in head.replaceable.values() for tool in tools if extent.inline}
    remotes = [*observed.tools, *(tool for head in heads for tool in head.inline_tools if tool.name in inline)]
    old_names = {old for tool in declared.desired.tools for old in tool.renamed_from}
    if declared.awaited - ({tool.name for tool in remotes} - old_names):
        # No pull can mend this reference, so the loader's error stands.
        load_one(declared.snapshot, declared.config, environment, declared.variables)
    blocks = _live_blocks(declared, observed, extent)
    variables = editor.add_variables(remotes, observed.secrets, blocks) if extent.secrets_as_vars else None
    declared = editor.declared
    secrets = _undeclared_secrets(declared, remotes, blocks, observed)
    drafter = Drafter([*secrets, *declared.desired.secrets], observed.secrets, variables, declared.spells_out)
    matching = match_tools(declared.desired, observed.tools, environment)
    pull = Pull(editor, observed, past, extent, drafter, PulledNames(matching.library))
    ToolPull(pull, matching).run()
    agents = AgentPull(pull)
    targets = agents.targets() if environment.platform.writes_agents else []
    settings, kinds = SettingsPull(pull, targets), [ItemPull(pull, each) for each in _read_kinds(declared, observed)]
    for items in kinds:
        items.take_names(settings)
    for items in kinds:
        items.take_bodies(settings)
    agents.run(targets, settings)
    for name in sorted(declared.awaited - pull.names.pulled):
        editor.note("left", f"tool {name}", "an agent lists it; pull it too, or move it to 'keep'")
    _hint_at_withheld(pull)
    if secrets:
        _declare_secrets(secrets, pull)
    editor.check(pull.names.unfit)


def reads_settings(declared: Declared, extent: Extent) -> bool:
    return extent.settings or bool(declared.items) or any(agent.settings for agent in declared.desired.agents)


def _read_kinds(declared: Declared, observed: Observed) -> list[str]:
    return [kind for kind in item_kinds(platform_of(declared.environment)) if kind in observed.library]


def _live_blocks(declared: Declared, observed: Observed, extent: Extent) -> list[Block]:
    if not reads_settings(declared, extent):
        return []
    platform, harmless, blocks = platform_of(declared.environment), declared.environment.harmless, list[Block]()
    named = directory_of(platform.kinds, Desired(), observed).with_names
    for kind in _read_kinds(declared, observed):
        shape = body_shape(platform, kind).showing(harmless)
        blocks += [(each.name, shape, named(body_of(each.definition))) for each in observed.library[kind]]
    if platform.agent_settings:
        shape = platform.agent_settings.showing(harmless)
        agents = (agent for agent in observed.agents.values() if not agent.row.archived)
        blocks += [(agent.row.name, shape, named(agent.head.settings)) for agent in agents if agent.head]
    return blocks


def _secrets_in(block: Definition) -> set[str]:
    return {link.name for link in links_in(block) if link.kind == "secret"}


def _undeclared_secrets(
    declared: Declared, tools: Sequence[RemoteTool], blocks: Sequence[Block], observed: Observed
) -> list[Secret]:
    platform = declared.environment.platform
    known = {name for secret in declared.desired.secrets for pair in secret.stored_names.items() for name in pair}
    vault = Vault(observed.secrets - known if "secret" in platform.kinds else ())
    used = {name for tool in tools for name in vault.used_by(tool.tool_type, tool.definition)}
    used |= {name for _, _, block in blocks for name in _secrets_in(block) - known}
    return secrets_for(used, platform.secret_forms, declared.words()) if used else []


def _declare_secrets(secrets: Sequence[Secret], pull: Pull) -> None:
    """Write a manifest for each of these secrets that a pulled tool's or agent's manifest names."""
    editor, declared = pull.editor, pull.declared
    by_name = {name: secret for secret in secrets for name in secret.stored_names}
    vault, users = Vault(by_name), defaultdict(set)
    for document in read_documents(editor.result(), []):
        served = declared.served(document)
        item = declared.read(document) if declared.environment.name in served else None
        used: Iterable[str] = ()
        if isinstance(item, Tool) and item.kind == "tool" and item.name in pull.names.pulled:
            used = vault.used_by(item.tool_type, item.definition)
        elif isinstance(item, Agent | Tool) and (document.path in editor.files or pull.extent.settings):
            used = _secrets_in(item.settings if isinstance(item, Agent) else item.definition) & by_name.keys()
        for name in used:
            users[by_name[name].name].update(served)
    wanted, variables = [secret for secret in secrets if secret.name in users], []
    clashes = {each.name: first for each, first in sharing_a_variable([*declared.desired.secrets, *wanted])}
    for secret in wanted:
        manifest = {"kind": "Secret", "name": secret.name} | ({"version": secret.version} if secret.version else {})
        if first := clashes.get(secret.name):
            reason = f"it would share {first.variable} with the secret {first.name}; rename one in the console"
            pull.note_passed_over("secret", secret.name, reason)
        elif declared.why_invalid(drafted_document(manifest)):
            pull.note_passed_over("secret", secret.name, "no manifest can have this name; rename it in the console")
        else:
            is_local = declared.others and users[secret.name].isdisjoint(declared.others)
            only_here = bool(is_local or declared.homes["secret", secret.name])
            editor.create("secret", secret.name, manifest, only_here=only_here)
            variables.append(f"  {secret.variable}")
    if variables:
        editor.hints += ["To create the secrets in an environment that lacks them, set:", *variables]


def _hint_at_withheld(pull: Pull) -> None:
    """Say how to manage the values that were ignored only to be careful."""
    editor, plain = pull.editor, pull.declared.environment.plain_headers
    names = (entry.partition("headers.")[2] for entry in editor.ignored if not entry.startswith("requestBody"))
    if headers := {name for name in names if name and not is_sensitive_name(name) and name.lower() not in plain}:
        editor.hints.append(
            f"Some ignored headers look harmless: {some(sorted(headers))}. To manage those that hold no credential, "
            "list them under plainHeaders in toolsync.yaml, remove them from ignore, and pull again."
        )
    touched = {note.subject for note in editor.notes if note.verb in ("created", "updated", "left")}
    withheld = pull.drafter.random_looking
    if fields := [f"{field} of {name}" for name in withheld if f"tool {name}" in touched for field in withheld[name]]:
        editor.hints.append(
            f"A value that looks random was withheld from {some(fields)}. If it is only an id, list it under "
            "plainValues in toolsync.yaml. Then write it in place of its ignore entry, or delete the tool's manifest "
            "and pull with --overwrite NAME."
        )


def unpinned_account(environment: Environment, observed: Observed, client: Client) -> str | None:
    """Return the id of the key's account, if the environment lacks one and the key may read it."""
    if environment.account_id or environment.sandbox:
        return None
    try:
        return next((tool.account_id for tool in observed.tools if tool.account_id), None) or client.account_id()
    except PlatformError:
        return None


def pin_account(editor: Editor, account_id: str) -> None:
    """Write the account's id into toolsync.yaml. A project without that file gets one."""
    platform, subject = editor.declared.environment.platform, f"environment {editor.declared.environment.name}"
    line, gain = f"{platform.account_setting}: {account_id}", "another account's key is refused"
    if reason := editor.configure(platform.account_setting, account_id):
        editor.notes.append(Note("left", subject, CONFIG_FILE, f"{reason}; add `{line}` yourself, so that {gain}"))
    else:
        cost = f", and every key now needs {platform.account_permission}" if platform.account_permission else ""
        editor.notes.append(Note("pinned", subject, CONFIG_FILE, f"{line}; {gain}{cost}"))
