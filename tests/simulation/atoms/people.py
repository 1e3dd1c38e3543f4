"""What people do in the console. An act that makes no sense at that moment does nothing."""

from contextlib import suppress
from copy import deepcopy

from controller.sandbox.atoms import versioning
from tests.simulation.atoms.account import FRAUD, LAYOUT, agent_named, definition, holders, lists_of, offer, tools_named
from tests.simulation.prompts import USABLE, typed_text
from tests.simulation.repository import ENUM, MAIN, THIS
from tests.simulation.settings import EDITS, GREETING, STABILITY


def furnish(console):
    """The first commit, deployed, in an account that another team uses too."""
    get, _, crm, _ = (
        console.add_tool(definition(name)) for name in ("orders_get", "orders_list", "crm_find", "crm_note")
    )
    tuned, hang_up = LAYOUT.body({STABILITY: 0.9}), _inline_tool("hang_up")
    console.add_agent("Support", prompt="Help.", tool_refs=[get, crm], inline_tools=[hang_up], settings=tuned)
    console.add_agent("Sales", prompt="Sell.", settings=tuned)
    playbooks = {
        "router": {"fallbackPlaybookId": "general"},
        "globalToolRefs": [],
        "playbooks": [
            {"id": "fraud", "prompt": "Freeze.", "toolRefs": []},
            {"id": "general", "prompt": "Help.", "toolRefs": [crm]},
        ],
        "verifications": [{"id": "pin", "toolRefs": [crm]}],
    }
    console.add_agent("Bank", workflow_type="multi_agents", playbooks=playbooks)


def _inline_tool(name):
    return {"type": "end_call", "name": name, "description": "Ends the call."}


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
        # A scan that takes no time ends now, not in the midst of the next act.
        versioning.finish_due_scans(self._platform)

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
        if (tool_id := self._tool(name)) and not holders(self._platform, tool_id):
            self._console.delete_tool(tool_id)

    def _force_delete_tool(self, name):
        if tool_id := self._tool(name):
            self._console.delete_tool(tool_id)

    def _hold_tool(self, name, where):
        """An agent that Git does not know starts to use the tool."""
        if tool_id := self._tool(name):
            text = typed_text(self._serial, [offer(self._platform.tools[tool_id]["definition"])])
            state = {} if where == "live" else {where: True}
            self._console.add_agent(f"Other {self._serial}", prompt=text, tool_refs=[tool_id], **state)

    def _add_inline(self, name, tool):
        """An inline tool that offers all there is goes live under a library tool's name, with a prompt that uses it."""
        agent = self._agent(name)
        config = agent.live_branch.working_config
        if not config.playbooks and all(each["name"] != tool for each in config.inline_tools):
            inline = definition(tool, traits=(*USABLE, ENUM))
            self._console.edit_draft(agent.id, inline_tools=[*config.inline_tools, inline])
            self._record()
            self._ship(name, "prompt")

    def _draft(self, name, what):
        agent = self._agent(name)
        config = agent.live_branch.working_config
        playbooks = deepcopy(config.playbooks)
        if what in ("prompt", "prompt_as_key_user") or (what == "inline" and playbooks):
            self._type_prompt(agent, None if what == "prompt_as_key_user" else "Teammate")
            return
        if (setting := what.removesuffix("_as_key_user")) in EDITS:
            editor = "Teammate" if setting == what else None
            edit = {"settings": LAYOUT.edit(setting, self._serial), "editor": editor}
        elif what == "inline":
            edit = {"inline_tools": [*config.inline_tools, _inline_tool(f"inline_{self._serial}")]}
        elif not (tool_id := self._tool(what)):
            return
        elif playbooks:
            playbooks["globalToolRefs"] = sorted({tool_id} ^ set(playbooks["globalToolRefs"]))
            edit = {"playbooks": playbooks}
        else:
            edit = {"tool_refs": sorted({tool_id} ^ set(config.tool_refs))}
        self._console.edit_draft(agent.id, **edit)

    def _type_prompt(self, agent, editor):
        config, tools = agent.live_branch.working_config, self._platform.tools
        lists = lists_of(config)
        held = [tools[each]["definition"] for each in sorted(lists[MAIN] | lists.get(FRAUD, set())) if each in tools]
        held += [each for each in config.inline_tools if each["type"] == "api_call"]
        playbook = "fraud" if config.playbooks else None
        self._console.type_prompt(
            agent.id, typed_text(self._serial, map(offer, held)), playbook=playbook, editor=editor
        )

    def _publish(self, name):
        agent = self._agent(name)
        if agent.live_branch.draft:
            self._console.publish(agent.id)

    def _ship(self, name, what):
        self._draft(name, what)
        self._record()
        self._publish(name)

    def _submit(self, name, what):
        """Like `_ship`, but through a scan that takes its time."""
        self._draft(name, what)
        agent = self._agent(name)
        branch = agent.live_branch
        if branch.draft and not branch.draft.scan_state:
            versioning.start_scan(self._platform, agent, branch, branch.draft.latest)

    def _start_afresh(self, name, what):
        self._discard(name)
        self._draft(name, what)

    def _discard(self, name):
        self._console.discard_draft(self._agent(name).id)

    def _agent(self, name):
        if agent := agent_named(self._platform, self.this_agent if name == THIS else name):
            return agent
        raise _NoSuchAgent

    def _tool(self, name):
        if name == THIS:
            return self.this_tool if self.this_tool in self._platform.tools else None
        return next((tool["toolId"] for tool in tools_named(self._platform, name)), None)
