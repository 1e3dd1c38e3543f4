"""Judges what each write of a run does to the prompts that callers meet, on any platform that has them."""

import re
from collections import namedtuple

from tests.simulation import verdicts
from tests.simulation.verdicts import Violation

# A prompt that is live, or whose publish will land unaided. `place` is the agent's name and the list that the prompt
# belongs with, and `tools` gives, by id, the name of each tool that a call under this prompt can use.
Spoken = namedtuple("Spoken", "place text tools")


def prompt_text(opening, names):
    """The last space is there for a platform to trim."""
    return "\n".join([opening, *(f"Call `{name}` if asked." for name in sorted(set(names)))]) + " "


def typed_text(serial, names):
    """A person's prompt is like no other, and like none that Git declares."""
    return prompt_text(f"Edit {serial}.", names)


def is_typed(text):
    return text.startswith("Edit ")


def same_text(left, right):
    return left.strip() == right.strip()


def names_in(text):
    return set(re.findall(r"Call `(\w+)`", text))


def broken_names(spoken):
    """Return each place and name where a prompt tells the agent to call a tool that it does not have."""
    return {(each.place, name) for each in spoken for name in names_in(each.text) - set(each.tools.values())}


class PromptConduct:
    """The oracle's notes on one run. A prompt that its commit does not declare is only warned about."""

    def __init__(self, simulation, run):
        self._adapter, self._ledger, self._counts = simulation.adapter, simulation.ledger, simulation.counts
        self._run = run
        self._planned = None

    def note_planned(self):
        self._planned = {(each.place, each.text) for each in self._adapter.prompts()}

    def judge_write(self, broken, tool_writes, *, slipped_in=False):
        """`broken` is what this write has added to `broken_names`."""
        for place, name in sorted(broken):
            if place not in self._run.commit.prompts:
                self._counts["reached: a prompt outside Git left naming a lost tool"] += 1
            elif slipped_in:
                self._counts["reached: a last-instant edit names a lost tool"] += 1
            elif self._was_republished(place) if tool_writes else self._was_rewritten(name):
                self._counts[verdicts.BEFORE_RENAME] += 1
            else:
                raise Violation(verdicts.NO_BROKEN_PROMPT, f"{place} names {name}, which the agent does not have")

    def judge_delete(self, tool_id):
        """Judge the request, not its effect, since not every platform refuses to delete a tool in use."""
        for place, text, tools in self._adapter.prompts():
            named = place in self._run.commit.prompts and tools.get(tool_id) in names_in(text)
            if named and not self._was_republished(place) and self._adapter.shows_use(place[0]):
                raise Violation(verdicts.NO_BROKEN_PROMPT, f"a delete was sent for {tools[tool_id]}, named by {place}")

    def judge_replacement(self, place, text):
        """A prompt published before the plan is drift: the plan shows it, and the backup holds it."""
        if is_typed(text) and (place, text) not in self._planned:
            raise Violation(verdicts.NO_LOST_EDIT, f"the prompt published to {place} since the plan is gone")

    def _was_republished(self, place):
        return self._adapter.was_published_during(place[0], self._run)

    def _was_rewritten(self, name):
        """Tell whether another renamed or deleted a tool of this name too late for the plan to see it."""
        conduct = self._run.conduct
        return any(
            name in write.names and (write.tick > conduct.began_tick or write.listed_at > conduct.began_at)
            for write in self._ledger.tool_writes
            if write.actor is not self._run
        )
