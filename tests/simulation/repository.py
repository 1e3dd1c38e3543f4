"""What Git declares, and the commits that change it. The pools are small, so that names collide."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from controller.model.desired import MAIN_LIST, Agent, Desired, Prompt, Secret, Tool, prompt_path
from tests.simulation.prompts import prompt_text

NAMES = ("orders_get", "orders_list", "orders_cancel", "greet")
# Another team's tools. Git never declares them.
FOREIGN_NAMES = ("crm_find", "crm_note")
# In place of a name in an act: the agent or the tool that a run is working on.
THIS = "this"


@dataclass
class Commit:
    tool_type: Any
    # Given a name, a variant and the name of a secret, it returns a definition.
    define: Callable
    tools: dict = field(default_factory=lambda: {"orders_get": "plain", "orders_list": "plain"})
    old_names: dict = field(default_factory=dict)
    agents: dict = field(default_factory=dict)
    keepers: set = field(default_factory=set)
    secret_version: int = 0
    # By agent and list, how often the prompt has been reworded.
    prompts: dict = field(default_factory=dict)

    @property
    def secret(self):
        return f"TOKEN_V{self.secret_version}" if self.secret_version else None

    def definition(self, name):
        return self.define(name, self.tools[name], self.secret or "TOKEN_V1")

    def prompt(self, place):
        """A declared prompt names every tool that Git gives it, so a commit that changes those rewrites it."""
        agent, list_name = place
        names = [*self.agents[agent][list_name], *self.agents[agent].get(MAIN_LIST, ())]
        return prompt_text(f"Wording {self.prompts[place]}.", names)

    def prompts_of(self, agent):
        return {place[1]: self.prompt(place) for place in self.prompts if place[0] == agent}

    def claims(self, name):
        return name in self.tools or name in self.old_names.values()

    def keeps(self, agent, name):
        return agent in self.keepers and fnmatchcase(name, "crm_*")

    def desired(self):
        old = {name: (old_name,) for name, old_name in self.old_names.items()}
        return Desired(
            tools=tuple(
                Tool(self.tool_type, self.definition(name), renamed_from=old.get(name, ())) for name in self.tools
            ),
            agents=tuple(
                Agent(
                    name,
                    {key: tuple(names) for key, names in lists.items()},
                    keep=("crm_*",) * (name in self.keepers),
                    prompts={prompt_path(key): Prompt(text) for key, text in self.prompts_of(name).items()},
                )
                for name, lists in self.agents.items()
            ),
            secrets=(Secret("TOKEN", self.secret_version),) if self.secret else (),
        )

    def after(self, changes):
        commit = deepcopy(self, {id(self.tool_type): self.tool_type})
        for verb, *arguments in changes:
            getattr(commit, f"_{verb}")(*arguments)
        return commit

    def _declare(self, name, variant):
        """Creates the tool, or changes it."""
        self.tools[name] = variant
        self.old_names = {new: old for new, old in self.old_names.items() if old != name}

    def _rename(self, old, new):
        if old in self.tools and new not in self.tools:
            self._declare(new, self.tools[old])
            for names in self._lists():
                names[:] = [new if name == old else name for name in names]
            self._remove(old)
            self.old_names[new] = old

    def _remove(self, name):
        self.tools.pop(name, None)
        self.old_names.pop(name, None)
        for names in self._lists():
            names[:] = [each for each in names if each != name]

    def _attach(self, agent, list_name, name):
        self._declare(name, self.tools.get(name, "plain"))
        names = self.agents.setdefault(agent, {}).setdefault(list_name, [])
        names += [name] * (name not in names)

    def _detach(self, agent, list_name):
        del self.agents.setdefault(agent, {}).setdefault(list_name, [])[:1]

    def _keep(self, agent):
        """Starts or stops keeping the other team's references."""
        self.keepers ^= {agent}

    def _release(self, agent):
        self.agents.pop(agent, None)
        self.prompts = {place: wording for place, wording in self.prompts.items() if place[0] != agent}

    def _word(self, agent, list_name):
        """Declares the prompt, or rewords it."""
        self.agents.setdefault(agent, {}).setdefault(list_name, [])
        self.prompts[agent, list_name] = self.prompts.get((agent, list_name), 0) + 1

    def _unword(self, agent, list_name):
        """Leaves the prompt to the console."""
        self.prompts.pop((agent, list_name), None)

    def _rotate(self):
        self.secret_version += 1

    def _lists(self):
        return [names for lists in self.agents.values() for names in lists.values()]


def prunable(environment, name):
    return any(fnmatchcase(name, pattern) for pattern in environment.prune)
