"""toolsync run"""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.logs import start_logging
from controller.cli.output import ExitStatus, exit_status
from controller.cli.project import variables_from, workspace_in
from controller.cli.session import Sessions, stopping_gently
from controller.daemon.feeds import DirectoryFeed, Feed, GitFeed, Selection
from controller.daemon.logbook import Logbook
from controller.daemon.loop import Loop
from controller.daemon.metrics import Metrics
from controller.daemon.notifier import Notifier
from controller.daemon.passes import Passes, PassRecord
from controller.daemon.server import serving
from controller.daemon.status import StatusBoard
from controller.daemon.watching import watching
from controller.daemon.web import build_app
from controller.model.config import Policy
from controller.model.errors import SetupError
from controller.sources.remote import RemoteBranch
from controller.targets.clock import Clock
from controller.targets.connecting import seconds_from

log = logging.getLogger("toolsync")


class Mode(StrEnum):
    APPLY = "apply"
    DETECT = "detect"


def run(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    git: Annotated[str | None, typer.Option(metavar="URL", help="Follow this repository, not the directory.")] = None,
    branch: Annotated[str, typer.Option(metavar="NAME", help="With --git: the branch.")] = "main",
    path: Annotated[str, typer.Option(metavar="DIR", help="With --git: the folder that holds tools.d/.")] = ".",
    interval: Annotated[float, typer.Option(metavar="SECONDS", min=0.01, max=86400, help="Between passes.")] = 60,
    mode: Annotated[Mode, typer.Option(case_sensitive=False, help="detect only reports.")] = Mode.APPLY,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve the page, health, metrics and the webhook.")
    ] = None,
    log_format: Annotated[
        options.ReportFormat, typer.Option(case_sensitive=False, help="The form of the log.")
    ] = options.ReportFormat.TEXT,
    once: Annotated[bool, typer.Option("--once", help="Run one pass, and exit as apply or plan would.")] = False,
) -> None:
    """Reconcile again and again, from a directory or a Git branch."""
    if not directory.is_dir():
        raise SetupError(f"{directory} is not a directory")
    if not git and (branch, path) != ("main", "."):
        raise SetupError("--branch and --path go with --git; for a directory, use -C")
    clock, workspace, selection = Clock(), workspace_in(directory.resolve()), Selection(env, variables_from(var))
    feed: Feed = DirectoryFeed(directory.absolute(), selection, clock)
    if git:
        name = hashlib.sha256(repr((git, branch, path, env, mode.value)).encode()).hexdigest()[:16]
        timeout = seconds_from(os.environ, "TOOLSYNC_GIT_TIMEOUT", default=120)
        remote = RemoteBranch(git, branch, workspace.folder("git") / name, timeout=timeout, stop=clock.stop)
        feed = GitFeed(remote, Path(path).as_posix(), selection)
    sessions = Sessions(workspace, clock)
    board, metrics = StatusBoard(mode.value), Metrics(sessions.traffic)
    observers: list[Callable[[PassRecord], None]] = [metrics, board, Logbook()]
    if notify_url := os.environ.get("TOOLSYNC_NOTIFY_URL"):
        observers.append(Notifier(notify_url))
    passes = Passes(
        feed,
        lambda environment, desired, writes: sessions.open(Policy(environment), desired, writes=writes),
        workspace,
        selection.variables,
        writes=mode is Mode.APPLY,
    )
    loop = Loop(feed, passes, clock, interval=interval, observers=observers)

    start_logging(as_json=log_format is options.ReportFormat.JSON)
    with stopping_gently(clock), ExitStack() as stack:
        if listen:
            secret = os.environ.get("TOOLSYNC_WEBHOOK_SECRET", "").strip()
            url = stack.enter_context(
                serving(build_app(board, metrics, webhook_secret=secret, hurry=loop.hurry), listen)
            )
            log.info("Listening on %s", url, extra={"fields": {"event": "listening", "url": url}})
        if once:
            raise typer.Exit(_one_pass(loop, clock))
        if not git:
            stack.enter_context(watching(directory, loop.hurry))
        log.info("Following %s every %g s, in %s mode.", f"branch {branch}" if git else "the directory", interval, mode)
        loop.run()
        log.info("Stopped.")


def _one_pass(loop: Loop, clock: Clock) -> ExitStatus:
    record = None
    while record is None and not clock.stop.is_set():
        record = loop.step()
    return exit_status(record.plan) if record and record.plan else ExitStatus.ERROR
