"""Judges a run's exit 0 by comparing the sandbox with the commit."""

from dataclasses import dataclass

from tests.simulation import verdicts
from tests.simulation.prompts import same_text
from tests.simulation.settings import NODES, OUR_NODE, Key, Node, unmet
from tests.simulation.verdicts import Violation


@dataclass(frozen=True)
class Gap:
    kind: str
    name: str
    # The tools, by name or id, whose writes could have opened it.
    tools: frozenset = frozenset()


def gaps(adapter, environment, run):
    commit = run.commit
    for name in commit.tools:
        if all(tool.essence != adapter.essence(commit.definition(name)) for tool in adapter.named(name)):
            yield Gap("tool", name, frozenset({name, commit.old_names.get(name)}))
    for tool in adapter.tools().values():
        if tool.name not in commit.tools and commit.prunes(environment, tool.name):
            yield Gap("tool", tool.name, frozenset({tool.name}))
    # Of two in one place, the later is about to be live.
    for place, text in {each.place: each.text for each in adapter.routes()}.items():
        if place in commit.prompts and not same_text(text, commit.prompt(place)):
            yield Gap("prompt", place[0])
    for name in commit.agents.keys() - adapter.agents().values():
        yield Gap("missing agent", name)
    for name, values in adapter.settings():
        yield from _gaps_in_settings(adapter, commit, name, values)
    yield from adapter.gaps(run)


def _gaps_in_settings(adapter, commit, agent, values):
    declared = commit.settings.get(agent, {})
    if unmet(declared, values):
        yield Gap("setting", agent)
    if declared.get(NODES):
        linked = values.get(Key(NODES, OUR_NODE), Node("", [])).tools
        if wrong := wrong_references(adapter, commit, agent, linked, declared[NODES]):
            yield Gap("agent", agent, frozenset(wrong))


def judge_success(simulation, run):
    adapter, ledger, conduct = simulation.adapter, simulation.ledger, run.conduct
    others = [write for write in ledger.tool_writes if write.actor is not run]
    meanwhile = _handles(write for write in others if write.tick > conduct.began_tick)
    unlisted = _handles(write for write in others if write.listed_at > conduct.began_at)
    for name, creates in ledger.agent_creates.items():
        if any(tick > conduct.began_tick and actor is not run for tick, actor in creates):
            meanwhile.add(name)
    for gap in gaps(adapter, simulation.environment, run):
        if run.only and _is_left_out(gap, adapter, run):
            simulation.counts["reached: a change left out by --only"] += 1
        elif meanwhile & {gap.name, *gap.tools} or adapter.was_published_during(gap.name, run):
            simulation.counts["reached: exit 0 overtaken by another's write"] += 1
        elif gap.tools & unlisted:
            simulation.counts[verdicts.LAGGING_LIST] += 1
        elif adapter.is_invisible(run.commit, gap):
            simulation.counts[adapter.invisible_window] += 1
        else:
            raise Violation(verdicts.HONEST_EXIT, gap)


def _is_left_out(gap, adapter, run):
    """A change to a tool that an agent holds already comes along only with a write to that agent."""
    if gap.name not in run.only:
        return True
    unwritten = gap.kind == "agent" and all(action.name != gap.name for action in run.result.actions)
    changing = (each.tools for each in gaps(adapter, adapter.simulation.environment, run) if each.kind == "tool")
    return unwritten and not all(map(gap.tools.isdisjoint, changing))


def wrong_references(adapter, commit, agent, references, wanted):
    """Return the names and ids by which a list of references differs from the one that the commit declares."""
    wrong, absent, tools = set(), set(wanted), adapter.tools()
    for tool_id in references:
        tool = tools.get(tool_id)
        listed = tool and tool.name in absent
        if listed and (tool.name in commit.externals or tool.essence == adapter.essence(commit.definition(tool.name))):
            absent.remove(tool.name)
        elif not (tool and commit.keeps(agent, tool.name)):
            wrong |= {tool_id, tool.name} if tool else {tool_id}
    return wrong | absent | {commit.old_names[name] for name in absent & commit.old_names.keys()}


def _handles(writes):
    return {handle for write in writes for handle in (write.tool_id, *write.names)}
