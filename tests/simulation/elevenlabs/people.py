"""What people do in the console. An act that makes no sense at that moment does nothing."""

from contextlib import suppress

from controller.sandbox.elevenlabs.workspace import KEY_USER, TEAMMATE, merged
from tests.simulation.elevenlabs.account import LAYOUT, agent_named, definition, live_branches, offer
from tests.simulation.prompts import typed_text
from tests.simulation.repository import THIS
from tests.simulation.settings import EDITS, GREETING, STABILITY


def furnish(console):
    """The first commit, deployed, in a workspace where another team has tools too, and shares only one."""
    get, _, crm = (console.add_tool(definition(name)) for name in ("orders_get", "orders_list", "crm_find"))
    console.add_tool(definition("crm_note"), shared=False)
    console.add_agent("Support", prompt="Help.", tool_ids=[get, crm], settings=LAYOUT.body({STABILITY: 0.9}))
    console.add_agent("Sales", prompt="Sell.")


class _NoSuchAgent(Exception):
    pass


class People:
    def __init__(self, platform, record):
        self._platform = platform
        self._console = platform.console
        self._record = record
        self._serial = 0
        self.this_agent = "Support"
        self.this_tool = None

    def act(self, verb, *arguments):
        self._serial += 1
        with suppress(_NoSuchAgent):
            getattr(self, f"_{verb}")(*arguments)
        self._record()

    def _add_tool(self, name, variant):
        self._console.add_tool(definition(name, variant))

    def _add_agent(self, name):
        if not agent_named(self._platform, name):
            prompt, settings = typed_text(self._serial, ()), LAYOUT.edit(GREETING, self._serial)
            self._console.add_agent(name, prompt=prompt, settings=settings)

    def _edit_tool(self, name):
        if tool_id := self._tool(name):
            self._console.edit_tool(tool_id, description=f"Edit {self._serial}.")

    def _take_over_tool(self, name):
        if tool_id := self._tool(name):
            self._console.edit_tool(tool_id, name=f"crm_{self._serial}")

    def _delete_tool(self, name):
        if (tool_id := self._tool(name)) and not self._platform.uses(tool_id):
            self._console.delete_tool(tool_id)

    def _force_delete_tool(self, name):
        if tool_id := self._tool(name):
            self._console.delete_tool(tool_id, force=True)

    def _hold_tool(self, name, where):
        """An agent that Git does not know starts to use the tool."""
        if not (tool_id := self._tool(name)):
            return
        other = f"Other {self._serial}"
        if where == "workflow":
            self._console.use_tool(self._console.add_agent(other), tool_id, "tool_node")
        elif where in ("branch", "split"):
            agent_id = self._console.add_agent(other)
            self._console.attach(agent_id, tool_id, branch=self._console.add_branch(agent_id, "Trial"))
            self._console.set_prompt(agent_id, self._typed([tool_id]), branch="Trial")
            if where == "split":
                self._console.split(agent_id, {"Main": 60, "Trial": 40})
        else:
            self._console.add_agent(other, tool_ids=[tool_id], **{where: True})

    def _ship(self, name, what):
        agent, branch = self._live(name)
        if what == "prompt":
            self._console.set_prompt(agent.id, self._typed(branch.tool_ids), branch=branch.id)
        elif what in EDITS:
            self._console.edit_agent(agent.id, LAYOUT.edit(what, self._serial), branch=branch.id)
        elif tool_id := self._tool(what):
            self._console.set_tools(agent.id, sorted({tool_id} ^ set(branch.tool_ids)), branch=branch.id)

    def _add_node(self, name, tool):
        """A workflow node starts to name the tool, and holds it or else relies on the agent to."""
        agent, branch = self._live(name)
        if tool_id := self._tool(tool):
            held = [] if tool_id in branch.tool_ids and self._serial % 2 else [tool_id]
            node = {"type": "override_agent", "additional_prompt": self._typed([tool_id]), "additional_tool_ids": held}
            self._console.edit_agent(
                agent.id, {"workflow": {"nodes": {f"node_{self._serial}": node}}}, branch=branch.id
            )

    def _draft(self, name):
        agent, branch = self._live(name)
        user = (KEY_USER, TEAMMATE)[self._serial % 2]
        self._console.save_draft(agent.id, user=user, branch=branch.id, prompt=self._typed(branch.tool_ids))

    def _draft_setting(self, name, what):
        _, branch = self._live(name)
        user = (KEY_USER, TEAMMATE)[self._serial % 2]
        branch.drafts[user] = merged(branch.drafts.get(user, branch.body), LAYOUT.edit(what, self._serial))

    def _draft_procedure(self, name):
        """As the key's own user, whose pending procedures go live with any write to the agent."""
        agent, branch = self._live(name)
        self._console.save_procedure_draft(agent.id, f"steps_{self._serial}", user=KEY_USER, branch=branch.id)

    def _split(self, name):
        agent, branch = self._live(name)
        self._console.split(agent.id, {branch.id: 90, self._console.add_branch(agent.id, f"Trial {self._serial}"): 10})

    def _switch(self, name):
        """All the traffic goes to a new copy of main."""
        agent, _ = self._live(name)
        self._console.split(agent.id, {self._console.add_branch(agent.id, f"Next {self._serial}"): 100})

    def _settle(self, name):
        """Ends a split, and publishes every draft."""
        agent, branch = self._live(name)
        self._console.split(agent.id, {branch.id: 100})
        for user in sorted(branch.drafts.keys() | branch.procedure_drafts.keys()):
            self._console.publish_draft(agent.id, user=user, branch=branch.id)

    def _typed(self, tool_ids):
        return typed_text(self._serial, [offer(self._platform.tools[each].config) for each in tool_ids])

    def _live(self, name):
        agent = agent_named(self._platform, self.this_agent if name == THIS else name)
        if not agent:
            raise _NoSuchAgent
        return agent, max(live_branches(agent), key=lambda branch: branch.traffic)

    def _tool(self, name):
        if name == THIS:
            return self.this_tool if self.this_tool in self._platform.tools else None
        return next((tool.id for tool in self._platform.tools.values() if tool.config["name"] == name), None)
