"""Works out a whole pull in memory."""

import glob
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from controller.documents.files import MemoryTree, read_documents
from controller.documents.parsing import decode
from controller.editing.declared import Declared
from controller.editing.drafts import Drafter
from controller.editing.files import ManifestFolder, Note, Outcome, Recorder
from controller.editing.limits import limit_environments
from controller.editing.pull.agents import AgentPull, Extent
from controller.editing.pull.history import Past
from controller.editing.pull.names import ToolNames, Wanted
from controller.editing.pull.tools import ToolPull
from controller.editing.reach import reached
from controller.editing.secrets import CredentialVariables, Vault, secrets_for
from controller.manifests.loading import load_one
from controller.model.desired import Environment, Secret, Tool
from controller.model.errors import InvalidInput, Problem, SetupError, did_you_mean, some
from controller.model.observed import Observed, RemoteTool
from controller.model.patterns import selects


def work_out(folder: ManifestFolder, declared: Declared, observed: Observed, past: Past, extent: Extent) -> Outcome:
    """Return the files and notes of a pull, without writing anything."""
    wanted = _wanted([*extent.patterns, *extent.overwrite] if extent.patterns else (), declared, observed)
    wanted = replace(wanted, overwritten=_wanted(extent.overwrite, declared, observed).patterns)
    old_names = {old for tool in declared.desired.tools for old in tool.renamed_from}
    heads = [agent.head for agent in observed.agents.values() if agent.head]
    inline = {tool.name for head in heads for tools in head.replaceable.values() for tool in tools if extent.inline}
    if declared.awaited - ({*inline, *(tool.name for tool in observed.tools)} - old_names):
        # No pull can mend this reference, so the loader's error stands.
        load_one(declared.snapshot, declared.config, declared.environment, declared.variables)
    remotes = [*observed.tools, *(tool for head in heads for tool in head.inline_tools if tool.name in inline)]
    given = declared.variables
    declared, variables = (
        with_variables(declared, remotes, observed.secrets) if extent.secrets_as_vars else (declared, None)
    )
    secrets = _undeclared_secrets(declared, remotes, observed)
    drafter = Drafter([*secrets, *declared.desired.secrets], observed.secrets, variables, declared.spells_out)
    recorder = Recorder(folder, declared)
    tools = ToolPull(declared, observed, past, wanted, drafter, recorder)
    tools.run()
    if declared.environment.platform.writes_agents:
        AgentPull(declared, observed, past, extent, wanted, tools.names, drafter, recorder).run()
    for name in sorted(declared.awaited - tools.names.pulled):
        recorder.note(Note("left", f"tool {name}", detail="an agent lists it; pull it too, or move it to 'keep'"))
    _declare_secrets(secrets, tools.names.pulled, declared, recorder)
    touched = {note.subject for note in recorder.outcome.notes if note.verb in ("created", "updated", "left")}
    recorder.outcome.random_looking = [
        f"{field} of {name}"
        for name, fields in drafter.random_looking.items()
        if f"tool {name}" in touched
        for field in fields
    ]
    return finished(declared, tools.names, recorder.outcome, given)


def with_variables(
    declared: Declared, tools: Sequence[RemoteTool], vault: Collection[str]
) -> tuple[Declared, CredentialVariables]:
    """Name a variable for each credential of these tools, and return the project as it reads once they are set."""
    variables = CredentialVariables(tools, vault, declared.variables, declared.words())
    values = {**declared.variables, **variables.values}
    return Declared(declared.snapshot, declared.config, declared.environment, values), variables


def finished(declared: Declared, names: ToolNames, outcome: Outcome, given: Collection[str]) -> Outcome:
    """Check that the project loads with the outcome's files. `given` are the variables that the user has set."""
    limit_environments(declared, names, outcome)
    if outcome.files:
        _check_result(result := _result(declared, outcome), declared)
        outcome.reached = reached(declared, result, outcome.files)
    texts = (decode(path, content) for path, content in outcome.files.items())
    used = {name for text in texts for name in re.findall(r"\$\{(\w+)\}", text)}
    outcome.variables = sorted(used.intersection(declared.variables).difference(given))
    return outcome


def _result(declared: Declared, outcome: Outcome) -> MemoryTree:
    return replace(declared.snapshot, files={**declared.snapshot.files, **outcome.files})


def _undeclared_secrets(declared: Declared, tools: Sequence[RemoteTool], observed: Observed) -> list[Secret]:
    platform = declared.environment.platform
    known = {name for secret in declared.desired.secrets for pair in secret.stored_names.items() for name in pair}
    vault = Vault(observed.secrets - known if platform.holds_secrets else ())
    used = {name for tool in tools for name in vault.used_by(tool.tool_type, tool.definition)}
    return secrets_for(used, platform.secret_forms, declared.words()) if used else []


def _declare_secrets(
    secrets: Sequence[Secret], pulled: Collection[str], declared: Declared, recorder: Recorder
) -> None:
    """Write a manifest for each of these secrets that a pulled tool's manifest names."""
    if not secrets:
        return
    by_name = {name: secret for secret in secrets for name in secret.stored_names}
    vault, users = Vault(by_name), defaultdict(set)
    for document in read_documents(_result(declared, recorder.outcome), []):
        served = declared.served(document)
        tool = declared.read(document) if declared.environment.name in served else None
        if isinstance(tool, Tool) and tool.name in pulled:
            for name in vault.used_by(tool.tool_type, tool.definition):
                users[by_name[name].name].update(served)
    for secret in secrets:
        if secret.name in users:
            manifest = {"kind": "Secret", "name": secret.name} | ({"version": secret.version} if secret.version else {})
            is_local = bool(declared.others) and users[secret.name].isdisjoint(declared.others)
            is_claimed = bool(declared.homes.get(("secret", secret.name)))
            recorder.create("secret", secret.name, manifest, only_here=is_local or is_claimed)
            recorder.outcome.secrets.append(secret)


def _wanted(entries: Sequence[str], declared: Declared, observed: Observed) -> Wanted:
    known = dict.fromkeys(
        [
            *(tool.name for tool in observed.tools),
            *(row.name for row in observed.agent_rows if not row.archived),
            *(tool.name for tool in declared.desired.tools),
            *(agent.label for agent in declared.desired.agents),
        ]
    )
    # A name that exists means itself, whatever characters it holds.
    patterns = [_literal(each) if each in known else each for each in entries]
    for name, pattern in zip(entries, patterns, strict=True):
        if not (pattern.startswith("!") or any(selects([pattern], each) for each in known)):
            remedy = did_you_mean(name, known, "pull without a name to get them all")
            for agent in observed.agents.values():
                if agent.head and any(tool.name == name for tool in agent.head.inline_tools):
                    remedy = f"that is an inline tool, so name its agent, '{agent.row.name}', with --inline"
            raise SetupError(f"environment '{declared.environment.name}' has no tool or agent '{name}'; {remedy}")
    labels = {*(row.name for row in observed.agent_rows), *(agent.label for agent in declared.desired.agents)}
    ours = [name for name in known if name in labels or not declared.foreign_reason(name)]
    for name, pattern in zip(entries, patterns, strict=True):
        if not (pattern.startswith("!") or any(selects([pattern], each) for each in ours)):
            first = next(each for each in known if selects([pattern], each))
            raise SetupError(
                f"'{name}' selects only other teams' tools, such as '{first}': {declared.foreign_reason(first)}"
            )
    wanted = Wanted(patterns, known.keys() & entries)
    if patterns and not any(map(wanted.takes, known)):
        raise SetupError(f"{some(entries)} leaves nothing to pull; to take all but some names, start with '*'")
    return wanted


def _literal(name: str) -> str:
    """Return a pattern for this name alone. A leading "!" goes in a set, with a character that no name holds."""
    return re.sub(r"^!", "[\0!]", glob.escape(name))


def _check_result(result: MemoryTree, declared: Declared) -> None:
    def errors(snapshot: MemoryTree, environment: Environment) -> Sequence[Problem]:
        try:
            load_one(snapshot, declared.config, environment, declared.variables, check_references=not declared.awaited)
        except InvalidInput as error:
            return error.problems
        return ()

    for environment in declared.config.environments.values():
        # Another environment may need variables that this run lacks.
        if (found := errors(result, environment)) and not errors(declared.snapshot, environment):
            raise SetupError(f"nothing was written, as the pulled manifests would be invalid: {found[0]}")
