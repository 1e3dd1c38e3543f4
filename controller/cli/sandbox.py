"""toolsync sandbox"""

from collections.abc import Sequence
from contextlib import ExitStack
from enum import StrEnum
from typing import Annotated, Any

import typer

from controller.cli.output import say, tell
from controller.cli.session import stopping_gently
from controller.model.errors import SetupError
from controller.sandbox.atoms import readings as atoms_readings
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.kore import readings as kore_readings
from controller.sandbox.kore.platform import KorePlatform
from controller.sandbox.protocol import Platform
from controller.sandbox.server import serve
from controller.targets.clock import Clock


class Vendor(StrEnum):
    ATOMS = "atoms"
    KORE = "kore"


_EXPORTS = {
    Vendor.ATOMS: "export SMALLEST_BASE_URL={base_url} SMALLEST_API_KEY=any",
    Vendor.KORE: "export KORE_BASE_URL={base_url} KORE_API_KEY=any KORE_API_TOKEN=any",
}


def sandbox(
    target: Annotated[Vendor, typer.Option(help="The platform to stand in for.")] = Vendor.ATOMS,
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
    build = _kore if target is Vendor.KORE else _atoms
    platform = build(reading or (), agent or (), scan_seconds)
    clock = Clock()
    with stopping_gently(clock), ExitStack() as stack:
        stand_in = Sandbox(platform, latency=latency, rate_limit=rate_limit, keep_log=False)
        try:
            origin = stack.enter_context(serve(stand_in, port=port))
        except OSError as error:
            raise SetupError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None
        tell("The sandbox is listening; stop it with Ctrl-C. In another shell:")
        say(_EXPORTS[target].format(base_url=origin + platform.path_prefix))
        clock.stop.wait()


def _atoms(assignments: Sequence[str], agents: Sequence[str], seconds: float) -> Platform:
    platform = AtomsPlatform(atoms_readings.Readings(**_readings(assignments, atoms_readings.READINGS)))
    platform.scan_seconds = seconds
    for name in agents:
        platform.console.add_agent(name)
    return platform


def _kore(assignments: Sequence[str], agents: Sequence[str], seconds: float) -> Platform:
    platform = KorePlatform(kore_readings.Readings(**_readings(assignments, kore_readings.READINGS)))
    platform.operation_seconds = seconds
    for name in agents:
        platform.console.put_agent(name)
    return platform


def _readings(assignments: Sequence[str], known: dict[str, tuple[Any, ...]]) -> dict[str, Any]:
    chosen = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if name not in known:
            raise SetupError(f"there is no reading '{name}'; choose from {', '.join(known)}")
        values = {str(value).lower(): value for value in known[name]}
        if text.lower() not in values:
            raise SetupError(f"the reading {name} must be one of {', '.join(values)}")
        chosen[name] = values[text.lower()]
    return chosen
