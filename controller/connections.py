"""Connects a run to its environment's platform, or to the stand-in behind `sandbox: true`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from controller.http.api import Traffic
from controller.http.pacing import Clock
from controller.http.wire import load_transport
from controller.model.desired import MAIN_LIST, Agent, Desired, playbook_list, prompt_path
from controller.model.environment import Environment
from controller.model.errors import SetupError
from controller.model.links import links_in
from controller.platforms import platform_of
from controller.platforms.base import Platform
from controller.reconcile.account import Account, connect
from controller.reconcile.source import Snapshot
from controller.reconcile.workspace import Workspace

if TYPE_CHECKING:
    from controller.sandbox.protocol import StandIn


class Connections:
    """Opens an account for each run. A real one is kept between runs, with its pace and what it has read."""

    def __init__(self, workspace: Workspace, clock: Clock) -> None:
        self.traffic = Traffic()
        self._workspace = workspace
        self._clock = clock
        self._connected: tuple[Environment, Account] | None = None

    def for_snapshot(self, snapshot: Snapshot, writes: bool) -> AbstractContextManager[Account]:
        return self.open(snapshot.environment, snapshot.desired, writes=writes)

    @contextmanager
    def open(self, environment: Environment, desired: Desired, *, writes: bool) -> Iterator[Account]:
        if environment.sandbox:
            with self._embedded(environment, desired, saves=writes) as account:
                yield account
            return
        account = self._account(environment)
        with closing(account.client):
            yield account

    @contextmanager
    def head_start(self, environment: Environment, *, writes: bool) -> Iterator[None]:
        """List the tools in the background, for the one run that follows. Leaving this stops the clock for good.

        A run that `writes` gets its lock first, or it could plan against what another apply has since changed.
        """
        with ExitStack() as stack:
            if platform_of(environment).lists_without_effect and not environment.sandbox:
                # The run meets such an error again, once the manifests have had their turn.
                with suppress(SetupError):
                    account = self._account(environment)
                    if writes:
                        stack.enter_context(self._workspace.lock(environment.name))
                    stack.enter_context(closing(account.client))
                    stack.callback(self._clock.stop.set)
                    load_transport()
                    account.listings["tool"].read_ahead()
            yield

    def _account(self, environment: Environment) -> Account:
        if self._connected is None or self._connected[0] != environment:
            if self._connected and self._connected[0].api_key_variable == environment.api_key_variable:
                # A pause that the platform asked for outlasts a change of settings.
                self._connected[1].connection.limiter.wait_out_pause()
            self._connected = environment, connect(environment, os.environ, self._clock, traffic=self.traffic)
        return self._connected[1]

    @contextmanager
    def _embedded(self, environment: Environment, desired: Desired, *, saves: bool) -> Iterator[Account]:
        # Imported here, so that a run against a real account does not pay for them.
        from controller.sandbox.protocol import AgentSeed
        from controller.sandbox.storage import SandboxDataError, StoredSandbox
        from controller.sandbox.transport import SandboxTransport

        stand_in = stand_in_of(platform_of(environment)).create({}, 0)
        try:
            sandbox = StoredSandbox(self._workspace.root / "sandbox" / f"{environment.name}.json", stand_in)
            sandbox.keep_log = False
            # On a real account, someone has made in the console what toolsync does not create.
            made = [agent for agent in desired.agents if agent.id or _playbooks(agent) or not environment.create_agents]
            stand_in.provide(
                [AgentSeed(agent.label, agent.id, _playbooks(agent)) for agent in made],
                {tool.id: tool.definition for tool in desired.tools if tool.id},
            )
            if desired.externals and environment.platform.writes_agents:
                stand_in.provide_external({each.name: each.id for each in desired.externals})
            for link in links_in([agent.settings for agent in desired.agents]):
                stand_in.provide_named(link.kind, [link.name])
            try:
                transport = SandboxTransport(sandbox)
                yield connect(environment, os.environ, self._clock, transport=transport, traffic=self.traffic)
            finally:
                if saves:
                    self._workspace.folder("sandbox")
                    sandbox.save()
        except SandboxDataError as error:
            raise SetupError(str(error)) from None


def stand_in_of(platform: Platform) -> "type[StandIn]":
    if platform.stand_in is None:
        raise SetupError(f"{platform.title} has no stand-in, so it cannot be used as a sandbox")
    stand_in: type[StandIn] = resolve_name(platform.stand_in)
    return stand_in


def _playbooks(agent: Agent) -> tuple[str, ...]:
    """Return the ids of the playbooks for which a manifest declares references or a prompt."""
    lists = [
        *agent.tool_refs,
        *(path.removesuffix(".prompt") for path in agent.prompts if path != prompt_path(MAIN_LIST)),
    ]
    return tuple(dict.fromkeys(name.removeprefix(playbook_list("")) for name in lists if name != MAIN_LIST))
