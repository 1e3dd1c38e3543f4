"""What Git declares, and the commits that change it. The pools are small, so that names collide."""

from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from controller.model.desired import Agent, Desired, External, Prompt, Secret, Tool, prompt_path
from tests.simulation.prompts import USABLE, VALUE, prompt_text
from tests.simulation.settings import NODES, VALUES, Layout

NAMES = ("orders_get", "orders_list", "orders_cancel", "greet")
# Another team's tools. Git declares no more of them than that the first is `external`.
FOREIGN_NAMES = ("crm_find", "crm_note")
EXTERNAL = FOREIGN_NAMES[0]
MAIN = "toolRefs"
# The traits that a tool can have besides those in `prompts.USABLE`: the enum itself, using the variable, and being off.
ENUM, NEEDS, OFF = "speed", "needs", "off"
# In place of a name in an act: the agent or the tool that a run is working on.
THIS = "this"


@dataclass
class Commit:
    tool_type: Any
    # Given a name, a variant, the name of a secret and a set of traits, it returns a definition.
    define: Callable
    layout: Layout | None = None
    made_at: float = 0
    tools: dict = field(default_factory=lambda: {"orders_get": "plain", "orders_list": "plain"})
    old_names: dict = field(default_factory=dict)
    agents: dict = field(default_factory=dict)
    keepers: set = field(default_factory=set)
    secret_version: int = 0
    # By agent and list, how often the prompt has been reworded.
    prompts: dict = field(default_factory=dict)
    # By tool, the traits that it has, and those that the declared prompts use.
    traits: dict = field(default_factory=dict)
    used: dict = field(default_factory=dict)
    externals: set = field(default_factory=set)
    # The agents that have `replaceInline`.
    replacers: set = field(default_factory=set)
    # By the name of a tool or an agent, the code in its `accept`.
    accepted: dict = field(default_factory=dict)
    # By agent and setting, the declared value.
    settings: dict = field(default_factory=dict)

    @property
    def secret(self):
        return f"TOKEN_V{self.secret_version}" if self.secret_version else None

    def definition(self, name):
        """An external tool is as its owners made it."""
        variant = "plain" if name in self.externals else self.tools[name]
        return self.define(name, variant, self.secret or "TOKEN_V1", self.traits.get(name, frozenset()))

    def prompt(self, place):
        """A declared prompt names every tool that Git gives it, so a commit that changes those rewrites it."""
        agent, list_name = place
        names = [*self.agents[agent][list_name], *self.agents[agent].get(MAIN, ())]
        return prompt_text(f"Wording {self.prompts[place]}.", {name: self.used.get(name, ()) for name in names})

    def prompts_of(self, agent):
        return {place[1]: self.prompt(place) for place in self.prompts if place[0] == agent}

    def claims(self, name):
        return name in self.tools or name in self.old_names.values()

    def keeps(self, agent, name):
        return agent in self.keepers and fnmatchcase(name, "crm_*")

    def gives(self, name):
        return self.claims(name) or name in self.externals

    def prunes(self, environment, name):
        owned = not any(fnmatchcase(name, pattern[1:]) for pattern in environment.owned if pattern[0] == "!")
        return owned and name not in self.externals and any(fnmatchcase(name, each) for each in environment.prune)

    def switches_off(self, name):
        return OFF in self.traits.get(name, ())

    def replaced_inline(self, agent):
        return set(self.agents.get(agent, {}).get(MAIN, ())) if agent in self.replacers else set()

    def desired(self):
        old = {name: (old_name,) for name, old_name in self.old_names.items()}
        accept = defaultdict(frozenset, {name: frozenset([code]) for name, code in self.accepted.items()})
        return Desired(
            tools=tuple(
                Tool(self.tool_type, self.definition(name), renamed_from=old.get(name, ()), accept=accept[name])
                for name in self.tools
            ),
            agents=tuple(
                Agent(
                    name,
                    {key: tuple(names) for key, names in lists.items()},
                    keep=("crm_*",) * (name in self.keepers),
                    prompts={prompt_path(key): Prompt(text) for key, text in self.prompts_of(name).items()},
                    replace_inline=name in self.replacers,
                    accept=accept[name],
                    settings=self.layout.block(self.settings[name]) if name in self.settings else {},
                )
                for name, lists in self.agents.items()
            ),
            externals=tuple(map(External, self.externals)),
            secrets=(Secret("TOKEN", self.secret_version),) if self.secret else (),
        )

    def after(self, changes):
        commit = deepcopy(self, {id(each): each for each in (self.tool_type, self.layout)})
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
            for by_tool in (self.traits, self.used):
                by_tool[new] = by_tool.get(old, frozenset())
            for names in self._lists():
                names[:] = [new if name == old else name for name in names]
            self._remove(old)
            self.old_names[new] = old

    def _remove(self, name):
        self.externals.discard(name)
        for by_tool in (self.tools, self.old_names, self.traits, self.used, self.accepted):
            by_tool.pop(name, None)
        for names in self._lists():
            names[:] = [each for each in names if each != name]

    def _reshape(self, name, trait):
        """Gives the tool the trait, or takes it away, and leaves the prompts as they are."""
        self._declare(name, self.tools.get(name, "plain"))
        self.traits[name] = (self.traits.get(name, frozenset()) ^ {trait}) | ({ENUM} if trait == VALUE else set())

    def _fit(self, name):
        """Has the declared prompts use just what the tool offers."""
        self.used[name] = self.traits.get(name, frozenset()).intersection(USABLE)

    def _borrow(self):
        self.externals.add(EXTERNAL)

    def _attach(self, agent, list_name, name):
        if name == EXTERNAL:
            self._borrow()
        else:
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
        self.accepted.pop(agent, None)
        self.settings.pop(agent, None)
        self.prompts = {place: wording for place, wording in self.prompts.items() if place[0] != agent}

    def _word(self, agent, list_name):
        """Declares the prompt, or rewords it."""
        self.agents.setdefault(agent, {}).setdefault(list_name, [])
        self.prompts[agent, list_name] = self.prompts.get((agent, list_name), 0) + 1

    def _unword(self, agent, list_name):
        """Leaves the prompt to the console."""
        self.prompts.pop((agent, list_name), None)

    def _set(self, agent, setting, choice):
        self._settings_of(agent)[setting] = VALUES[setting][choice]

    def _link(self, agent, *names):
        """Declares a workflow whose one node calls these tools, or with no tool, one that has no nodes."""
        for name in names:
            self._declare(name, self.tools.get(name, "plain"))
        self._settings_of(agent)[NODES] = list(names)

    def _unset(self, agent, setting):
        """Leaves the setting to the console."""
        self.settings.get(agent, {}).pop(setting, None)

    def _settings_of(self, agent):
        self.agents.setdefault(agent, {})
        return self.settings.setdefault(agent, {})

    def _replace_inline(self, agent):
        """Starts or stops."""
        self.replacers ^= {agent}

    def _accept(self, name, code):
        if name in self.tools or name in self.agents:
            self.accepted[name] = code

    def _rotate(self):
        self.secret_version += 1

    def _lists(self):
        linked = [declared[NODES] for declared in self.settings.values() if NODES in declared]
        return [names for lists in self.agents.values() for names in lists.values()] + linked
