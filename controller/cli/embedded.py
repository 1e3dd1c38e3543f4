"""The stand-in behind `sandbox: true`."""

from collections.abc import Iterator
from contextlib import contextmanager

from controller.model.config import KORE, Environment
from controller.model.desired import MAIN_LIST, Agent, Desired, playbook_list
from controller.model.errors import SetupError
from controller.reconcile.workspace import Workspace
from controller.sandbox.atoms.console import Console
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.kore.platform import KorePlatform
from controller.sandbox.storage import SandboxDataError, StoredSandbox
from controller.sandbox.transport import SandboxTransport


@contextmanager
def embedded_transport(
    workspace: Workspace, environment: Environment, desired: Desired, *, saves: bool
) -> Iterator[SandboxTransport]:
    platform = KorePlatform() if environment.platform is KORE else AtomsPlatform()
    try:
        sandbox = StoredSandbox(workspace.root / "sandbox" / f"{environment.name}.json", platform)
        sandbox.keep_log = False
        if isinstance(platform, AtomsPlatform):
            _provide(platform.console, desired)
        try:
            yield SandboxTransport(sandbox)
        finally:
            if saves:
                workspace.folder("sandbox")
                sandbox.save()
    except SandboxDataError as error:
        raise SetupError(str(error)) from None


def _provide(console: Console, desired: Desired) -> None:
    """On a real account, someone has made the agents and the pinned tools in the console."""
    pinned = [tool for tool in desired.tools if tool.id]
    tool_ids = {tool["toolId"] for tool in console.tools()} if pinned else set()
    for tool in pinned:
        if tool.id not in tool_ids:
            console.add_tool(tool.definition, tool_id=tool.id)
    ids = dict(zip(console.agent_names(), console.agent_ids(), strict=True))
    known_ids = set(console.agent_ids())
    for agent in desired.agents:
        agent_id = agent.id or ids.get(agent.label)
        playbooks = _playbooks(agent)
        if agent_id is None or agent_id not in known_ids:
            console.add_agent(
                agent.label,
                agent_id=agent.id,
                workflow_type="multi_agents" if playbooks else "single_prompt",
                playbooks={"playbooks": playbooks} if playbooks else None,
            )
        elif held := console.live(agent_id).playbooks:
            present = {playbook["id"] for playbook in held["playbooks"]}
            if added := [playbook for playbook in playbooks if playbook["id"] not in present]:
                console.edit_draft(agent_id, playbooks={**held, "playbooks": held["playbooks"] + added})
                console.publish(agent_id)


def _playbooks(agent: Agent) -> list[dict[str, str]]:
    ids = [name.removeprefix(playbook_list("")) for name in agent.lists if name != MAIN_LIST]
    return [{"id": playbook_id, "name": playbook_id} for playbook_id in ids]
