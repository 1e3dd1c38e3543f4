"""`toolsync run`, which starts the daemon and sets up its log."""

import hashlib
import json
import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.options import assigned
from controller.cli.output import ExitStatus, exit_status, report_for, stopping_gently
from controller.connections import Connections
from controller.daemon.access import TOKEN_VARIABLE
from controller.daemon.loop import CheckedSelection, Loop, watching
from controller.daemon.notices import Logbook, Notifier
from controller.daemon.passes import FollowedDirectory, Passes, PassRecord
from controller.daemon.status import Metrics, StatusBoard
from controller.daemon.web import build_app, serving
from controller.http.pacing import Clock
from controller.http.wire import is_loopback
from controller.model.desired import Desired
from controller.model.environment import Environment
from controller.model.errors import SetupError
from controller.project import with_process_variables, workspace_in
from controller.reconcile.account import seconds_from
from controller.reconcile.source import GitSource, Source
from controller.sources.git import RemoteBranch

log = logging.getLogger("toolsync")

_STYLES = {"WARNING": ("yellow",), "ERROR": ("red",)}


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
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Serve the page, health, metrics and the webhook. "
            f"Beyond loopback, the page and /status need {TOKEN_VARIABLE}.",
        ),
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
    clock, workspace = Clock(), workspace_in(directory.resolve())
    connections = Connections(workspace, clock)
    selection = CheckedSelection(env, with_process_variables(assigned(var)), partial(_try_key, connections))
    followed = FollowedDirectory(directory.absolute(), selection)
    source: Source = followed
    if git:
        name = hashlib.sha256(repr((git, branch, path, env, mode.value)).encode()).hexdigest()[:16]
        timeout = seconds_from(os.environ, "TOOLSYNC_GIT_TIMEOUT", default=120)
        remote = RemoteBranch(git, branch, workspace.folder("git") / name, timeout=timeout, stop=clock.stop)
        source = GitSource(remote, Path(path).as_posix(), selection)
    board, metrics = StatusBoard(mode.value, workspace, env), Metrics(connections.traffic)
    observers: list[Callable[[PassRecord], None]] = [metrics, board, Logbook()]
    if notify_url := os.environ.get("TOOLSYNC_NOTIFY_URL"):
        observers.append(Notifier(notify_url))
    passes = Passes(source, connections.for_snapshot, workspace, clock, writes=mode is Mode.APPLY)
    loop = Loop(source, passes, clock, interval=interval, observers=observers, on_activity=board.show_activity)

    start_logging(as_json=log_format is options.ReportFormat.JSON)
    with stopping_gently(clock), ExitStack() as stack:
        if listen:
            secret = os.environ.get("TOOLSYNC_WEBHOOK_SECRET", "").strip()
            token = os.environ.get(TOKEN_VARIABLE, "").strip()
            app = build_app(board, metrics, webhook_secret=secret, hurry=loop.hurry, status_token=token)
            url = stack.enter_context(serving(app, listen))
            log.info("Listening on %s", url, extra={"fields": {"event": "listening", "url": url}})
            if not (token or is_loopback(app.state.listener)):
                log.warning("%s is not set, so the page and /status refuse every request.", TOKEN_VARIABLE)
        if once:
            raise typer.Exit(_one_pass(loop, clock))
        if not git:
            stack.enter_context(watching(directory, loop.hurry, followed.depends_on))
        log.info("Following %s every %g s, in %s mode.", f"branch {branch}" if git else "the directory", interval, mode)
        loop.run()
        if loop.gave_up:
            raise typer.Exit(ExitStatus.ERROR)
        log.info("Stopped.")


def _try_key(connections: Connections, environment: Environment) -> None:
    """Read the key and the address as a pass would. No request is sent, so an outage does not show here."""
    if not environment.sandbox:
        with connections.open(environment, Desired(), writes=False):
            pass


def _one_pass(loop: Loop, clock: Clock) -> ExitStatus:
    record = None
    while record is None and not clock.stop.is_set():
        record = loop.step()
    return exit_status(record.plan) if record and record.plan else ExitStatus.ERROR


def start_logging(*, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if as_json else _TextFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("toolsync").setLevel(logging.INFO)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        paint = report_for(sys.stderr).paint
        first, *rest = (paint(line, *_STYLES.get(record.levelname, ())) for line in record.getMessage().split("\n"))
        commit = getattr(record, "fields", {}).get("commit")
        head = f"{paint(self.formatTime(record, '%Y-%m-%d %H:%M:%S'), 'dim')} {first}"
        return "\n    ".join([head + (paint(f" [{commit[:8]}]", "dim") if commit else ""), *rest])


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(entry | getattr(record, "fields", {}))
