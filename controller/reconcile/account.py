"""Opens an environment's account. Addresses and keys come from the process's variables, never from the repository."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name

import httpx

from controller.http.api import Connection, Traffic
from controller.http.pacing import Clock, Limiter
from controller.http.wire import checked_address, is_loopback
from controller.model.desired import secret_variable
from controller.model.environment import Environment
from controller.model.errors import SetupError
from controller.model.frozen import frozen
from controller.model.public import Diagnosis
from controller.platforms import platform_of
from controller.platforms.base import Platform
from controller.platforms.client import Client, Examination
from controller.reconcile.listings import Listing

_STAND_IN_VALUE = "embedded-stand-in"


@frozen()
class Account:
    """A connection to one account, with what must last from one run of the daemon to the next."""

    platform: Platform
    client: Client
    connection: Connection
    listings: Mapping[str, Listing]  # by kind
    secret_value: Callable[[str], str | None]

    @property
    def is_local(self) -> bool:
        return is_loopback(self.connection.base_url.host)

    def diagnose(self, *, account_id: str | None, write: bool) -> Diagnosis:
        examine: Examination = resolve_name(self.platform.doctor)
        return examine(self.connection, account_id=account_id, write=write)


def connect(
    environment: Environment,
    variables: Mapping[str, str],
    clock: Clock,
    *,
    transport: httpx.BaseTransport | None = None,
    traffic: Traffic | None = None,
) -> Account:
    """With a `transport`, requests go to it instead of the network, and neither a key nor a secret is read."""
    platform = platform_of(environment)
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
    client: Client = resolve_name(platform.client)(connection, environment.account_id)
    values = (lambda _: _STAND_IN_VALUE) if transport else partial(secret_value, variables)
    listings = {kind: Listing(store, clock) for kind, store in client.stores.items()}
    return Account(platform, client, connection, listings, values)


def secret_value(variables: Mapping[str, str], stored_name: str) -> str | None:
    return variables.get(secret_variable(stored_name))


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
