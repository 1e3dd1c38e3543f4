"""What the planner knows of a platform."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from controller.model.desired import Tool
from controller.model.kinds import Kind
from controller.model.plan import Action
from controller.model.public import Advice
from controller.model.settings import SettingsShape
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition


class Target:
    """The facts about one vendor. Each default is the careful one: what is not declared is not done."""

    name: ClassVar[str]
    """The value of `target` in toolsync.yaml."""
    title: ClassVar[str]
    variable_prefix: ClassVar[str]
    """The key is read from <prefix>API_KEY, and another address from <prefix>BASE_URL."""
    kinds: ClassVar[Mapping[str, Kind]]
    """What its library holds, by name. A manifest of any kind but a tool or a secret has a block named after it."""
    tool_types: ClassVar[Mapping[str, ToolShape]]
    translates: ClassVar[frozenset[str]] = frozenset()
    """The portable types that `translate` takes. Their manifests may have a block named after this platform."""
    secret_forms: ClassVar[Mapping[str, str]] = {}
    """Secrets that are made from a declared one: by the suffix of the name, the text that goes before the value."""
    takes_any_secret_name: ClassVar[bool] = False
    """If not, a secret's name has only letters, digits and underscores."""

    account_setting: ClassVar[str]
    """Which key of an environment names the account."""
    needs_account_id: ClassVar[bool] = False
    account_permission: ClassVar[str | None] = None
    """What a key needs before `Client.account_id` answers, where not every key has it."""

    renames_in_place: ClassVar[bool] = False
    writes_agents: ClassVar[bool] = False
    writes_prompts: ClassVar[bool] = False
    creates_agents: ClassVar[bool] = False
    agent_settings: ClassVar[SettingsShape | None] = None
    """With one, an agent's manifest may have a block named after this platform."""
    lacks_playbooks: ClassVar[bool] = False
    """Whether no agent there can have any, so that a manifest which counts on them is refused before any request."""
    refuses_deletes_in_use: ClassVar[bool] = False
    """Whether it refuses to delete a tool that an agent uses. If not, every agent is read again before a delete."""

    most_prompt_characters: ClassVar[int | None] = None
    most_playbook_characters: ClassVar[int | None] = None
    """The longest prompt that it takes for an agent, and for a playbook, where it has published a limit."""

    write_note: ClassVar[str | None] = None
    """What is still to do before callers meet a write, if anything. Every plan and result with a write says it."""

    def must_be_sent(self, variable: str) -> bool:
        """Tell whether a call fails if its agent uses this variable and the caller does not send it."""
        return False

    def calls_real_tools(self, test: Definition) -> bool:
        """Tell whether a run of this test could call the agent's tools. Needed only with the kind `test`."""
        return True

    def advise(self, tools: Sequence[Tool], actions: Sequence[Action]) -> Iterable[Advice]:
        """Return the warnings about a plan that only this platform has."""
        return ()
