"""`toolsync sandbox`, which serves a stand-in for a platform over HTTP."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from controller.cli.output import say, stopping_gently, tell
from controller.connections import stand_in_of
from controller.http.pacing import Clock
from controller.model.errors import SetupError
from controller.platforms import DEFAULT_PLATFORM, platform_named
from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve


def sandbox(
    target: Annotated[
        str, typer.Option(metavar="PLATFORM", help="The platform to stand in for, as in toolsync.yaml.")
    ] = DEFAULT_PLATFORM,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. 0 picks a free one.")] = 8765,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An agent to create. Can be repeated.")
    ] = None,
    reading: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="How to read an unknown of the contract. Can be repeated."),
    ] = None,
    latency: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="Delay every answer.")] = 0,
    rate_limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Answer 429 past N requests a second.")
    ] = None,
    scan_seconds: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, help="How long a publish is scanned (atoms), or an import or export runs (kore)."
        ),
    ] = 0,
) -> None:
    """Serve a stand-in for a platform over HTTP. It keeps nothing once it is stopped."""
    kind = stand_in_of(platform_named(target))
    platform = kind.create(_readings(reading or (), kind.known_readings), scan_seconds)
    for name in agent or ():
        platform.add_agent(name)
    clock = Clock()
    with stopping_gently(clock), ExitStack() as stack:
        stand_in = Sandbox(platform, latency=latency, rate_limit=rate_limit, keep_log=False)
        try:
            origin = stack.enter_context(serve(stand_in, port=port))
        except OSError as error:
            raise SetupError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None
        tell("The sandbox is listening; stop it with Ctrl-C. In another shell:")
        say(platform.exports.format(base_url=origin + platform.path_prefix))
        clock.stop.wait()


def _readings(assignments: Sequence[str], known: Mapping[str, tuple[Any, ...]]) -> dict[str, Any]:
    chosen = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if name not in known:
            remedy = f"choose from {', '.join(known)}" if known else "this stand-in has none"
            raise SetupError(f"there is no reading '{name}'; {remedy}")
        values = {str(value).lower(): value for value in known[name]}
        if text.lower() not in values:
            raise SetupError(f"the reading {name} must be one of {', '.join(values)}")
        chosen[name] = values[text.lower()]
    return chosen
