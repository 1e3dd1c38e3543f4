"""Judges a run's exit 0 by comparing the sandbox with the commit."""

from dataclasses import dataclass

from tests.simulation import verdicts
from tests.simulation.account import agent_named, essence, lists_of, name_of, prunable, tools_named
from tests.simulation.verdicts import Violation


@dataclass(frozen=True)
class Gap:
    kind: str
    name: str
    # The tools, by name or id, whose writes could have opened it.
    tools: frozenset = frozenset()


def gaps(platform, environment, commit):
    if commit.secret and commit.secret not in platform.secret_names:
        yield Gap("secret", commit.secret)
    for name in commit.tools:
        if not any(_is_as_declared(tool, commit) for tool in tools_named(platform, name)):
            yield Gap("tool", name, frozenset({name, commit.old_names.get(name)}))
    for tool in platform.tools.values():
        if name_of(tool) not in commit.tools and prunable(environment, name_of(tool)):
            yield Gap("tool", name_of(tool), frozenset({name_of(tool)}))
    for agent, lists in commit.agents.items():
        live = lists_of(_soon_live(agent_named(platform, agent).live_branch))
        for list_name, wanted in lists.items():
            if wrong := _wrong_references(platform, commit, agent, live[list_name], wanted):
                yield Gap("agent", agent, frozenset(wrong))


def judge_success(simulation, run, conduct):
    platform, ledger = simulation.platform, simulation.ledger
    others = [write for write in ledger.tool_writes if write.actor is not run]
    meanwhile = _handles(write for write in others if write.tick > conduct.began_tick)
    unlisted = _handles(write for write in others if write.listed_at > conduct.began_at)
    for gap in gaps(platform, simulation.environment, run.commit):
        publishes = ledger.publishes[gap.name] if gap.kind == "agent" else ()
        if gap.tools & meanwhile or any(tick > conduct.began_tick and actor is not run for tick, actor in publishes):
            simulation.counts["reached: exit 0 overtaken by another's write"] += 1
        elif gap.tools & unlisted:
            simulation.counts[verdicts.LAGGING_LIST] += 1
        elif is_invisible(platform, run.commit, gap):
            simulation.counts[verdicts.HIDDEN_REFERENCES] += 1
        else:
            raise Violation(verdicts.HONEST_EXIT, gap)


def is_invisible(platform, commit, gap):
    """An agent that is to hold nothing looks just like one whose references are not shown."""
    hidden = platform.readings.references == "hidden" and gap.kind == "agent"
    single = hidden and agent_named(platform, gap.name).workflow_type == "single_prompt"
    return single and not any(commit.agents[gap.name].values())


def _handles(writes):
    return {handle for write in writes for handle in (write.tool_id, *write.names)}


def _soon_live(branch):
    """A publish that is being scanned will land with nobody's help, so it is as good as live."""
    landing = branch.draft and branch.draft.scan_state == "running" and not branch.draft.latest.scan.failure
    return branch.working_config if landing else branch.head.config


def _is_as_declared(tool, commit):
    return essence(tool["definition"]) == essence(commit.definition(name_of(tool)))


def _wrong_references(platform, commit, agent, references, wanted):
    wrong, absent = set(), set(wanted)
    for tool_id in references:
        tool = platform.tools.get(tool_id)
        if tool and name_of(tool) in absent and _is_as_declared(tool, commit):
            absent.remove(name_of(tool))
        elif not (tool and commit.keeps(agent, name_of(tool))):
            wrong |= {tool_id, name_of(tool)} if tool else {tool_id}
    return wrong | absent | {commit.old_names[name] for name in absent & commit.old_names.keys()}
