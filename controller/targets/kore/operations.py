"""Imports and exports, which the platform runs in the background."""

import uuid
from collections.abc import Collection, Mapping
from contextlib import closing
from typing import Any

import httpx

from controller.model.errors import (
    Deferred,
    PlatformError,
    Rejected,
    SetupError,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
)
from controller.model.scrubbing import scrub_echo
from controller.targets.failures import CHECK_KORE_ADDRESS
from controller.targets.http import Api, Connection, back_off, messages, retry_after
from controller.targets.kore.archive import MAX_ARCHIVE_BYTES
from controller.targets.shapes import need, segment
from controller.targets.wire import Wire, checked_address

_RUNNING = ("queued", "validating", "staging", "activating", "packaging", "processing", "rolling_back")
_PATIENCE = 600.0
_DOWNLOAD_ATTEMPTS = 4


class Operations:
    def __init__(self, connection: Connection, project_id: str) -> None:
        self._connection = connection
        self._key_header = {"x-api-key": connection.key}
        self._api = Api(connection, self._key_header)
        self._project = f"/v1/projects/{segment(project_id)}"

    def export(self) -> bytes:
        result = self._run("export", {"format": "zip", "layers": ["core"], "dslFormat": "source"})
        return self._download(need(str, result, "downloadUrl", of="a finished export"))

    def import_files(self, files: Mapping[str, str], hidden: Collection[str]) -> None:
        # Tools share their layer with agents, so `replace` or `deleteUnmatched: true` could delete agents.
        body = {"files": files, "layers": ["core"], "conflictStrategy": "merge", "deleteUnmatched": False}
        self._run("import", body, hidden)

    def close(self) -> None:
        self._api.close()

    def _run(self, kind: str, body: object, hidden: Collection[str] = ()) -> dict[str, Any]:
        clock = self._api.clock
        deadline = clock.now() + _PATIENCE
        operation = need(str, self._start(kind, body, hidden, deadline), "operationId", of=f"a started {kind}")
        pause = 0.25
        while clock.now() < deadline:
            answer = self._api.call("GET", f"{self._project}/{kind}/{segment(operation)}", hidden=hidden)
            status = need(str, answer, "data", "status", of=f"an {kind}")
            # HTTP 200 and `success: true` only say that the status could be read.
            if status == "completed" and not answer["data"].get("errors"):
                return dict(answer["data"])
            if status not in _RUNNING:
                said = "; ".join(messages(answer["data"].get("errors"))) or "no reason given"
                said = scrub_echo(said, [self._connection.key, *hidden])[:1000]
                raise PlatformError(f"the {kind} ended as {status[:40]}: {said}")
            clock.sleep(pause)
            pause = min(5.0, pause * 2)
        raise UnknownOutcome(f"the {kind} has not ended after {_PATIENCE:.0f} s")

    def _start(self, kind: str, body: object, hidden: Collection[str], deadline: float) -> object:
        # Random, since the same files must be imported again after a console edit. It makes a resend safe.
        headers = {"idempotency-key": f"toolsync-{uuid.uuid4()}"}
        attempt = 0
        while True:
            try:
                path = f"{self._project}/{kind}"
                return self._api.call("POST", path, body, repeatable=True, hidden=hidden, headers=headers)
            except Rejected as error:
                if error.status == 404:
                    raise Rejected(f"{error}; {CHECK_KORE_ADDRESS}", status=404) from None
                # Someone else's import is running.
                if error.status != 409 or self._api.clock.now() > deadline:
                    raise
            self._api.clock.sleep(back_off(attempt))
            attempt += 1

    def _download(self, given: str) -> bytes:
        """The address may be signed, so no message repeats it. The key goes only to the platform's own origin."""
        connection, home = self._connection, self._connection.base_url
        try:
            url = checked_address(str(home.join(given)), "the export's download address")
        except (SetupError, httpx.InvalidURL, ValueError):
            raise UnexpectedAnswer("the export's downloadUrl is not https; run `toolsync doctor`") from None
        at_home = (url.scheme, url.netloc) == (home.scheme, home.netloc)
        failure: PlatformError = Deferred("the export was not downloaded")
        with closing(Wire(url, deadline=connection.deadline, transport=connection.transport)) as wire:
            for attempt in range(_DOWNLOAD_ATTEMPTS):
                if attempt:
                    connection.clock.sleep(back_off(attempt))
                if at_home:
                    connection.limiter.wait()
                try:
                    answer = wire.exchange(
                        "GET", url, self._key_header if at_home else {}, most_bytes=MAX_ARCHIVE_BYTES
                    )
                except Unavailable as error:
                    failure = Deferred(f"downloading the export: {error}")
                    continue
                connection.traffic.count(answer.status)
                if answer.status == 200:
                    return answer.content
                failure = Deferred(f"downloading the export answered {answer.status}")
                if answer.status == 429:
                    connection.limiter.refused(retry_after(answer, {}) or back_off(attempt))
                elif answer.status < 500:
                    break
        raise failure
