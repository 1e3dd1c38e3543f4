"""Opens an environment's target. Addresses and keys come from the process's variables, never from the repository."""

import math
import re
from collections.abc import Mapping

import httpx

from controller.model.config import KORE, Environment
from controller.model.errors import SetupError
from controller.targets.clock import Clock
from controller.targets.http import Connection, Traffic
from controller.targets.limiter import Limiter
from controller.targets.protocol import Target
from controller.targets.wire import checked_address


def connect(
    environment: Environment,
    variables: Mapping[str, str],
    clock: Clock,
    *,
    transport: httpx.BaseTransport | None = None,
    traffic: Traffic | None = None,
) -> Target:
    """With a `transport`, requests go to it instead of the network, and no key is read."""
    address_variable = f"{environment.platform.key_prefix}BASE_URL"
    address = "http://localhost" if transport else variables.get(address_variable) or environment.platform.base_url
    base_url = checked_address(address, address_variable)
    if base_url.userinfo or base_url.query or base_url.fragment:
        raise SetupError(f"{address_variable} cannot hold a user, a query or a fragment")
    connection = Connection(
        base_url=base_url,
        key="embedded-stand-in" if transport else read_key(variables, environment.api_key_variable, environment),
        key_variable=environment.api_key_variable,
        limiter=Limiter(math.inf if transport and environment.sandbox else environment.rate_limit, clock),
        clock=clock,
        deadline=seconds_from(variables, "TOOLSYNC_HTTP_TIMEOUT", default=30),
        transport=transport,
        traffic=traffic or Traffic(),
    )
    # Imported here, so that a run pays only for its own platform.
    if environment.platform is KORE:
        from controller.targets.kore.deleting import TOKEN_VARIABLE
        from controller.targets.kore.target import KoreTarget

        token = connection.key if transport else None
        if not transport and variables.get(TOKEN_VARIABLE, "").strip():
            token = read_key(variables, TOKEN_VARIABLE, environment)
        return KoreTarget(connection, environment.account_id or "sandbox", token)
    from controller.targets.atoms.target import AtomsTarget

    return AtomsTarget(connection)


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
