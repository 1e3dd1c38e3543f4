"""`toolsync sandbox`, which serves a stand-in for a platform over HTTP."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from controller.cli.output import say, stopping_gently, tell
from controller.connections import stand_in_of
from controller.documents.parsing import free_form, parse
from controller.http.pacing import Clock
from controller.model.errors import InvalidInput, SetupError
from controller.platforms import DEFAULT_PLATFORM, platform_named
from controller.sandbox.gateway import Sandbox
from controller.sandbox.protocol import Request, Response, SeedError, StandIn
from controller.sandbox.server import MAX_BODY_BYTES, serve
from controller.sandbox.storage import SandboxDataError, StoredSandbox


def sandbox(
    target: Annotated[
        str, typer.Option(metavar="PLATFORM", help="The platform to stand in for, as in toolsync.yaml.")
    ] = DEFAULT_PLATFORM,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. 0 picks a free one.")] = 8765,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE",
            help="An agent to create if it is missing: a name, or a JSON or YAML file with its prompt and tools. "
            "Can be repeated.",
        ),
    ] = None,
    organization: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The id of the organization (atoms), project (kore) or workspace (elevenlabs)."
        ),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from this file, and save every change to it.")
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
            metavar="SECONDS",
            min=0,
            help="How long a publish is scanned (atoms), an import or export runs (kore), or a test runs (elevenlabs).",
        ),
    ] = 0,
) -> None:
    """Serve a stand-in for a platform over HTTP. Without --state, it keeps nothing once it is stopped."""
    kind = stand_in_of(platform_named(target))
    platform = kind.create(_readings(reading or (), kind.known_readings), scan_seconds)
    if organization is not None and not organization.strip():
        raise SetupError("--organization needs an id")
    clock = Clock()
    with stopping_gently(clock), ExitStack() as stack:
        stand_in = stack.enter_context(_kept_in(state, platform, clock)) if state else Sandbox(platform)
        stand_in.latency, stand_in.rate_limit, stand_in.keep_log = latency, rate_limit, False
        if organization:
            platform.set_account_id(organization)
        for name_or_file in agent or ():
            _add_agent(platform, name_or_file)
        try:
            origin = stack.enter_context(serve(stand_in, port=port))
        except OSError as error:
            raise SetupError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None
        if isinstance(stand_in, StoredSandbox):
            stand_in.save()
        tell("The sandbox is listening; stop it with Ctrl-C. In another shell:")
        say(platform.exports.format(base_url=origin + platform.path_prefix))
        clock.stop.wait()


@contextmanager
def _kept_in(path: Path, platform: StandIn, clock: Clock) -> Iterator[StoredSandbox]:
    """Yield a sandbox that saves each change before it answers, and that stops if it cannot."""
    # Imported here, so that no other command pays for it.
    from filelock import FileLock, Timeout

    def save(request: Request, response: Response) -> None:
        try:
            stand_in.save()
        except SandboxDataError as error:
            response.status, response.body = 500, platform.failure(500, str(error)).body
            clock.stop.set()

    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SetupError(f"another sandbox is using {path}; stop it, or choose another --state") from None
    except OSError as error:
        raise SetupError(f"{path}: cannot keep the sandbox there: {error.strerror}") from None
    try:
        stand_in = StoredSandbox(path, platform)
        stand_in.after = save
        yield stand_in
        stand_in.save()
    except SandboxDataError as error:
        raise SetupError(str(error)) from None
    finally:
        lock.release()


def _add_agent(platform: StandIn, name_or_file: str) -> None:
    if not name_or_file.lower().endswith((".json", ".yaml", ".yml")):
        platform.add_agent(name_or_file)
        return
    path = Path(name_or_file)
    try:
        if path.stat().st_size > MAX_BODY_BYTES:
            raise SeedError(f"an agent's file may have {MAX_BODY_BYTES // 2**20} MiB at most")
        documents, problems = parse(name_or_file, path.read_bytes())
        if errors := [problem for problem in problems if not problem.warning_code]:
            raise InvalidInput(errors)
        if not documents or not all(isinstance(document, dict) for document, _ in documents):
            raise SeedError("expected an agent: a mapping with name, prompt and tools")
        for document, _ in documents:
            platform.import_agent(free_form(document))
    except OSError as error:
        raise SetupError(f"{path}: cannot read the agent: {error.strerror}") from None
    except SeedError as error:
        raise SetupError(f"{path}: {error}") from None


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
