"""Works out a whole pull in memory."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from controller.adoption.agents import AgentPull, Extent
from controller.adoption.declared import Declared
from controller.adoption.files import ManifestFolder, Note, Outcome, Recorder
from controller.adoption.limits import limit_environments
from controller.adoption.tools import ToolPull
from controller.documents.files import MemoryTree
from controller.manifests.loading import load_one
from controller.model.desired import Environment
from controller.model.errors import InvalidInput, Problem, SetupError, did_you_mean
from controller.model.observed import Observed


def work_out(folder: ManifestFolder, declared: Declared, observed: Observed, extent: Extent) -> Outcome:
    """Return the files and notes of a pull, without writing anything."""
    _check_names(extent.names, declared, observed)
    old_names = {old for tool in declared.desired.tools for old in tool.renamed_from}
    heads = [agent.head for agent in observed.agents.values() if agent.head]
    inline = {tool.name for head in heads for tools in head.replaceable.values() for tool in tools if extent.inline}
    if declared.awaited - ({*inline, *(tool.name for tool in observed.tools)} - old_names):
        # No pull can mend this reference, so the loader's error stands.
        load_one(declared.snapshot, declared.config, declared.environment, declared.variables)
    wanted, recorder = frozenset(extent.names), Recorder(folder, declared)
    tools = ToolPull(declared, observed, wanted, recorder)
    tools.run()
    if declared.environment.platform.writes_agents:
        AgentPull(declared, observed, extent, tools.names, recorder).run()
    for name in sorted(declared.awaited - tools.names.pulled):
        recorder.note(Note("left", f"tool {name}", detail="an agent lists it; pull it too, or move it to 'keep'"))
    limit_environments(declared, tools.names, recorder.outcome)
    if recorder.outcome.files:
        _check_result(replace(declared.snapshot, files={**declared.snapshot.files, **recorder.outcome.files}), declared)
    return recorder.outcome


def _check_names(names: Collection[str], declared: Declared, observed: Observed) -> None:
    known = dict.fromkeys(
        [
            *(tool.name for tool in observed.tools),
            *(row.name for row in observed.agent_rows if not row.archived),
            *(tool.name for tool in declared.desired.tools),
            *(agent.label for agent in declared.desired.agents),
        ]
    )
    for name in names:
        if name not in known:
            remedy = did_you_mean(name, known, "pull without a name to get them all")
            for agent in observed.agents.values():
                if agent.head and any(tool.name == name for tool in agent.head.inline_tools):
                    remedy = f"that is an inline tool, so name its agent, '{agent.row.name}', with --inline"
            raise SetupError(f"environment '{declared.environment.name}' has no tool or agent '{name}'; {remedy}")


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
