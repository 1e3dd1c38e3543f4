"""Opens an environment's account. Addresses and keys come from the process's variables, never from the repository."""

import hmac
import math
import re
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import httpx

from controller.http.api import Connection, Traffic
from controller.http.pacing import PATIENT, Clock, Limiter, Skew
from controller.http.wire import checked_address, is_loopback
from controller.model.desired import Environment
from controller.model.errors import SetupError
from controller.model.observed import RemoteTool
from controller.planning.library import Library
from controller.platforms.base import Client, Platform, Tools

_STAND_IN_VALUE = "embedded-stand-in"
# How old a listing may be when a write relies on it.
_FRESH_SECONDS = 2.0
_FRESH_SECONDS_AT_MOST = 10.0
# A create that cannot overwrite loses nothing on an old listing. At worst it makes a twin.
_FRESH_SECONDS_FOR_A_CREATE = 30.0


@dataclass(frozen=True)
class Account:
    """A connection to one account, with what must last from one run of the daemon to the next."""

    platform: Platform
    client: Client
    limiter: Limiter
    skew: Skew
    library: "RemoteLibrary"
    secret_value: Callable[[str], str | None]
    seal: bytes = field(default=b"", repr=False)  # made from the key and the address, to sign what is cached
    is_local: bool = False  # its address is on this machine


def connect(
    environment: Environment,
    variables: Mapping[str, str],
    clock: Clock,
    *,
    transport: httpx.BaseTransport | None = None,
    traffic: Traffic | None = None,
) -> Account:
    """With a `transport`, requests go to it instead of the network, and neither a key nor a secret is read."""
    platform = environment.platform
    address_variable = f"{platform.variable_prefix}BASE_URL"
    address = "http://localhost" if transport else variables.get(address_variable) or platform.base_url
    base_url = checked_address(address, address_variable)
    if base_url.userinfo or base_url.query or base_url.fragment:
        raise SetupError(f"{address_variable} cannot hold a user, a query or a fragment")

    def key(name: str) -> str:
        return _STAND_IN_VALUE if transport else read_key(variables, name, environment)

    rate = math.inf if transport and environment.sandbox else environment.rate_limit or platform.rate_limit
    connection = Connection(
        base_url=base_url,
        key=key(environment.api_key_variable),
        key_variable=environment.api_key_variable,
        limiter=Limiter(rate, clock),
        clock=clock,
        deadline=seconds_from(variables, "TOOLSYNC_HTTP_TIMEOUT", default=30),
        transport=transport,
        traffic=traffic or Traffic(),
        other_key=lambda name: key(name) if transport or variables.get(name, "").strip() else None,
    )
    client = platform.open(connection, environment)
    values = (lambda _: _STAND_IN_VALUE) if transport else partial(secret_value, variables)
    seal = hmac.digest(connection.key.encode(), f"toolsync cache {platform.name} {base_url}".encode(), "sha256")
    library = RemoteLibrary(client.tools, clock)
    return Account(
        platform, client, connection.limiter, connection.skew, library, values, seal, is_loopback(base_url.host)
    )


def secret_value(variables: Mapping[str, str], stored_name: str) -> str | None:
    return variables.get(f"TOOLSYNC_SECRET_{stored_name}")


def read_key(variables: Mapping[str, str], name: str, environment: Environment) -> str:
    key = variables.get(name, "").strip()
    if not key:
        raise SetupError(f"{name} is not set, and environment '{environment.name}' needs a key; export it")
    if not re.fullmatch(r"[!-~]+", key):
        raise SetupError(f"{name} holds a space, a line break or a character that no key has; copy it again")
    return key


def seconds_from(variables: Mapping[str, str], name: str, *, default: int) -> float:
    given = variables.get(name) or str(default)
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", given) or not float(given):
        raise SetupError(f"{name} must be a number of seconds")
    return float(given)


class RemoteLibrary:
    """The platform's list of tools, shared by all workers, with our own writes that it may not show yet.

    Without those, a pass right after another would create its tools a second time.
    """

    def __init__(self, tools: Tools, clock: Clock) -> None:
        self._tools = tools
        self._clock = clock
        self._lock = threading.Lock()
        self._listed: dict[str, RemoteTool] = {}
        self._library = Library(())
        self._written: dict[str, tuple[float, RemoteTool]] = {}
        self._unlisted: set[str] = set()  # ids that the list may lack though they exist
        # Listings are numbered as they begin.
        self._begun = self._finished = self._doubted = 0
        self._began_at = self._ended_at = -math.inf

    def read(self) -> Library:
        """Return a listing that began after this call did. Workers that ask at the same time share one."""
        return self._after(self._begun)

    def recent(self, *, overwrites: bool) -> Library:
        """Return a listing that is fresh enough for a write to rely on. One for each write would double a large run."""
        if overwrites:
            # Where listing is slow, it would otherwise take up nearly all of the time.
            lasts = min(max(_FRESH_SECONDS, self._ended_at - self._began_at), _FRESH_SECONDS_AT_MOST)
            stale = self._clock.now() > self._ended_at + lasts
        else:
            stale = self._clock.now() > self._began_at + _FRESH_SECONDS_FOR_A_CREATE
        return self._after(self._finished if stale else self._doubted)

    def look_for(self, ids: Collection[str]) -> bool:
        """Have later listings include these tools even if the list lacks them. Return whether one of them exists."""
        found = {each for each in ids if self._tools.reads_by_id and self._tools.read(each)}
        with self._lock:
            self._unlisted |= found
        return bool(found)

    def doubt(self) -> None:
        """Make the next write rely on a new listing."""
        self._doubted = self._begun

    def note(self, tool: RemoteTool) -> None:
        self._written[tool.id] = (self._clock.now() + sum(PATIENT), tool)

    def forget(self, tool_id: str) -> None:
        """Stop standing in for the list with a tool that has been deleted."""
        with self._lock:
            self._written.pop(tool_id, None)

    def missing(self, ids: Collection[str]) -> list[str]:
        """Return the ids that the list still lacks once it has had time to catch up."""
        return self._watch(ids, listed=True)

    def remaining(self, ids: Collection[str], pauses: Sequence[float] = PATIENT) -> list[str]:
        """Return the ids that the list still has once it has had time to catch up."""
        return self._watch(ids, listed=False, pauses=pauses)

    def _watch(self, ids: Collection[str], *, listed: bool, pauses: Sequence[float] = PATIENT) -> list[str]:
        behind = list(ids)
        for pause in pauses if behind else ():
            if pause:
                self._clock.sleep(pause)
            self.read()
            behind = [each for each in ids if (each in self._listed) != listed]
            if self._tools.reads_by_id:
                behind = [each for each in behind if bool(self._tools.read(each)) != listed]
            if not behind:
                break
        return behind

    def _after(self, number: int) -> Library:
        with self._lock:
            if self._finished <= number:
                self._begun += 1
                began_at = self._clock.now()
                self._listed = {tool.id: tool for tool in self._tools.list()}
                if self._tools.reads_by_id:
                    self._correct_listing()
                self._library = Library({**self._listed, **self._unlisted_writes()}.values())
                self._finished, self._began_at, self._ended_at = self._begun, began_at, self._clock.now()
            return self._library

    def _correct_listing(self) -> None:
        """Read singly each tool of which the list may be wrong, until the list agrees with that reading."""
        for tool_id, (expires, written) in list(self._written.items()):
            listed = self._listed.get(tool_id)
            # With no dates, a late list looks just like someone's newer edit.
            if listed.definition != written.definition if listed else self._clock.now() > expires:
                self._unlisted.add(tool_id)
                del self._written[tool_id]
        for tool_id in sorted(self._unlisted):
            listed, now = self._listed.pop(tool_id, None), self._tools.read(tool_id)
            if now:
                self._listed[tool_id] = replace(now, position=listed.position) if listed else now
            if now == listed:
                self._unlisted.discard(tool_id)

    def _unlisted_writes(self) -> dict[str, RemoteTool]:
        for tool_id, (expires, written) in list(self._written.items()):
            listed = self._listed.get(tool_id)
            expired = self._clock.now() > expires and not self._tools.reads_by_id
            if expired or (listed and not is_older(listed, written)):
                del self._written[tool_id]
        return {tool_id: written for tool_id, (_, written) in list(self._written.items())}


def is_older(tool: RemoteTool, other: RemoteTool) -> bool:
    """Tell whether a tool was read from a listing that has yet to show the write that gave `other`."""
    return bool(tool.updated_at and other.updated_at and tool.updated_at < other.updated_at)
