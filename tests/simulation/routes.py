"""Judges what each write of a run does to the routes that callers meet. It shares no code with the planner."""

from collections import defaultdict, namedtuple
from itertools import starmap

from tests.simulation import verdicts
from tests.simulation.prompts import VALUE, is_typed, named_in
from tests.simulation.repository import MAIN
from tests.simulation.settings import NODES, OUR_NODE
from tests.simulation.verdicts import Violation

# What a tool is to a call. `words` are its parameters and their values, and `sets` and `needs` are variables.
Offer = namedtuple("Offer", "name words sets needs enabled")
# A tool on a route. `where` is the list or the node that holds it, or INLINE.
Held = namedtuple("Held", "where id offer")
# One way in which a call is served, now or once a publish has landed unaided. `place` is the agent's name with the list
# or the node that the instructions belong with, and `version` tells the agent's branches and revisions apart.
# A node that has a model adds its text to the main prompt, which is then `inherited`.
Route = namedtuple("Route", "place branch version text held inherited", defaults=[None])
# Something that a route uses and lacks: a tool, a `word` of that tool, or with no tool, a variable.
Break = namedtuple("Break", "place branch tool word")

INLINE = "inline"
_TOOL, _PARAMETER, _VALUE = "prompt-names-removed-tool", "parameter-removed", "enum-value-removed"
_VARIABLE = ("response-variable-removed", "variable-newly-required")
CODES = (_TOOL, _PARAMETER, _VALUE, *_VARIABLE)


def callable_on(route):
    hidden = {each.offer.name for each in route.held if each.where == INLINE}
    winners = (each for each in route.held if each.where == INLINE or each.offer.name not in hidden)
    return [each.offer for each in winners if each.offer.enabled]


def breaks_in(routes):
    offers = [callable_on(route) for route in routes]
    # A variable lasts for the whole call, whichever playbook or node has set it.
    known = defaultdict(set)
    for route, tools in zip(routes, offers, strict=True):
        known[route.version].update(*(tool.sets for tool in tools))
    found = set()
    for route, tools in zip(routes, offers, strict=True):
        named, words, variables = named_in(route.text + (route.inherited or ""))
        names = {tool.name for tool in tools}
        offered = {(tool.name, word) for tool in tools for word in tool.words}
        lacking = [
            *((name, "") for name in named - names),
            *((name, word) for name, word in words - offered if name in names),
            *(("", name) for name in variables.union(*(tool.needs for tool in tools)) - known[route.version]),
        ]
        found.update(Break(route.place, route.branch, *each) for each in lacking)
    return found


def as_declared(routes, commit, offer_of):
    """Return the routes as they would be if all of the commit were live."""
    new_names = {old: new for new, old in commit.old_names.items()}

    def declared(route):
        agent, own_list = route.place
        lists = {key: names for key, names in commit.agents.get(agent, {}).items() if key in (MAIN, own_list)}
        held = []
        for where, tool_id, offer in route.held:
            name = new_names.get(offer.name, offer.name)
            if where == INLINE:
                held += [] if offer.name in commit.replaced_inline(agent) else [Held(where, tool_id, offer)]
            elif where not in lists or commit.keeps(agent, name):
                held.append(Held(where, tool_id, offer_of(commit.definition(name)) if name in commit.tools else offer))
        for where, names in lists.items():
            held += [Held(where, None, offer_of(commit.definition(name))) for name in names]
        text = commit.prompt(route.place) if route.place in commit.prompts else route.text
        inherits = route.inherited is not None and (agent, MAIN) in commit.prompts
        inherited = commit.prompt((agent, MAIN)) if inherits else route.inherited
        return route._replace(text=text, held=held, inherited=inherited)

    def with_nodes(route):
        agent, own_list = route.place
        linked = commit.settings.get(agent, {}).get(NODES)
        if linked is None or own_list == MAIN:
            yield declared(route)
        if linked and own_list == MAIN:
            held = [Held(OUR_NODE, None, offer_of(commit.definition(name))) for name in linked]
            yield Route((agent, OUR_NODE), route.branch, route.version, "", held)

    missing = commit.agents.keys() - {route.place[0] for route in routes}
    created = [Route((agent, MAIN), agent, agent, "", []) for agent in missing]
    return [each for route in (*routes, *created) for each in with_nodes(route)]


def switched_on(routes):
    return [
        route._replace(held=[each._replace(offer=each.offer._replace(enabled=True)) for each in route.held])
        for route in routes
    ]


def _codes(broken):
    if not broken.tool:
        return set(_VARIABLE)
    # A value also goes when its parameter does.
    return {"": {_TOOL}, VALUE: {_VALUE, _PARAMETER}}.get(broken.word, {_PARAMETER})


def _gives(old, new):
    return new.words - old.words or new.sets - old.sets or old.needs - new.needs or new.enabled > old.enabled


def _describe(broken):
    if not broken.tool:
        return f"{broken.place} uses the variable {broken.word}, which no tool sets"
    lack = f"the {broken.word} of {broken.tool}" if broken.word else broken.tool
    return f"{broken.place} names {lack}, which it does not have"


class RouteConduct:
    """The oracle's notes on one run."""

    def __init__(self, simulation, run):
        self._adapter, self._ledger, self._counts = simulation.adapter, simulation.ledger, simulation.counts
        self._run = run
        self._at_start = self._ledger.routes
        self._planned = None
        # The breaks that a tool's write has made, and that the write of their agent is to mend.
        self._owed = set()

    def note_planned(self):
        self._planned = {(each.place, each.text) for each in self._adapter.routes()}

    def judge_write(self, tool_writes, *, slipped_in=False):
        for broken in sorted(self._ledger.newly_broken):
            excuse = self._meant(broken) or self._unseen(broken, tool_writes, slipped_in)
            if not excuse and self._goes_first(broken, tool_writes):
                self._owed.add(broken)
                excuse = verdicts.GIVES_AND_TAKES
            if not excuse:
                raise Violation(verdicts.NO_BROKEN_ROUTE, _describe(broken))
            self._counts[excuse] += 1

    def judge_delete(self, tool_id):
        """Judge the request, not its effect, since not every platform refuses to delete a tool in use."""
        routes = self._adapter.routes()
        without = [route._replace(held=[each for each in route.held if each.id != tool_id]) for route in routes]
        for broken in sorted(breaks_in(without) - breaks_in(routes)):
            if not self._unseen(broken, [tool_id], slipped_in=False):
                raise Violation(verdicts.NO_BROKEN_ROUTE, f"a delete was sent after which {_describe(broken)}")

    def judge_replacement(self, place, text):
        """A prompt published before the plan is drift: the plan shows it, and the backup holds it."""
        if is_typed(text) and (place, text) not in self._planned:
            if not self._run.conduct.agents.has_created(place[0]):
                raise Violation(verdicts.NO_LOST_EDIT, f"the prompt published to {place} since the plan is gone")
            self._counts[verdicts.BEFORE_FIRST_READ] += 1

    def judge_end(self):
        """A tool goes ahead of its agent only if the plan lets that agent follow."""
        run = self._run
        if run.result is None or not self._owed:
            return
        disturbed = run.conduct.troubled or self._ledger.acted_since(run.conduct.began_tick, besides=run)
        failed = {action.name for action in run.result.actions if action.status == "failed"}
        for broken in sorted(self._owed & breaks_in(self._adapter.routes())):
            if not (disturbed or failed):
                raise Violation(verdicts.NO_BROKEN_ROUTE, f"the tool went without its agent: {_describe(broken)}")

    def _meant(self, broken):
        """Return the excuse for a break that the project has asked for."""
        run, commit, agent = self._run, self._run.commit, broken.place[0]
        routes = [route for route in (*self._at_start, *self._ledger.routes) if route.place[0] == agent]
        offers = [each.offer for route in routes for each in route.held]
        names = (
            {broken.tool} if broken.tool else {each.name for each in offers if broken.word in each.sets | each.needs}
        )
        names |= {new for new, old in commit.old_names.items() if old in names}
        if any(run.waives(code, agent, *names) for code in _codes(broken)):
            return verdicts.ACCEPTED
        if any(commit.switches_off(name) for name in names):
            return verdicts.SWITCHED_OFF
        return verdicts.NEVER_OFFERED if self._was_never_offered(broken) else None

    def _was_never_offered(self, broken):
        """Tell whether a route has come to use a word that it never had, and not by going ahead of its tool."""
        routes = [route for route in self._at_start if route.place[0] == broken.place[0]]
        # An agent that is new, or still empty, has no callers who would have to send a variable.
        has_callers = any(route.text or route.held for route in routes)
        if not broken.word or (not broken.tool and self._adapter.needs_its_variables and has_callers):
            return False
        if broken.tool:
            offers = [offer for route in routes if route.place == broken.place for offer in callable_on(route)]
            had = any(each.name == broken.tool and broken.word in each.words for each in offers)
            return not had and broken in self._declared_breaks()
        had = any(broken.word in offer.sets for route in routes for offer in callable_on(route))
        named = any(broken.word in named_in(each.text)[2] for each in self._ledger.routes if each.place == broken.place)
        return not had and (not named or broken in self._declared_breaks())

    def _unseen(self, broken, tool_writes, slipped_in):
        """Return the window in which the cause of a break escaped the run."""
        agent = broken.place[0]
        if slipped_in:
            return verdicts.SLIPPED_IN
        if not self._adapter.shows_use(agent):
            return self._adapter.unseen_use_window
        # A write to an agent has just read that agent. A write to a tool relies on the plan.
        if (tool_writes and self._adapter.was_published_during(agent, self._run)) or self._was_rewritten(broken):
            return verdicts.SINCE_THE_PLAN
        return None

    def _was_rewritten(self, broken):
        """Tell whether another changed what a tool offers to this break, too late for the plan to see it."""
        conduct = self._run.conduct
        for write in self._ledger.tool_writes:
            late = write.tick > conduct.began_tick or write.listed_at > conduct.began_at
            offers = [side and side.offer for side in (write.before, write.after)]
            if late and write.actor is not self._run and offers[0] != offers[1]:
                variables = {name for offer in offers if offer for name in offer.sets | offer.needs}
                if broken.tool in write.names or broken.word in variables:
                    return True
        return False

    def _goes_first(self, broken, tool_writes):
        """Tell whether a tool that gives as well as takes has gone ahead of the agent that the commit fits to it."""
        sides = [(write.before.offer, write.after.offer) for write in tool_writes if write.before and write.after]
        return broken.word and any(starmap(_gives, sides)) and broken not in self._declared_breaks()

    def _declared_breaks(self):
        return breaks_in(as_declared(self._ledger.routes, self._run.commit, self._adapter.offer))
