"""JSON calls to a platform: paced, retried where that is safe, and with errors that hold no credential."""

import json
import random
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from controller.model.errors import (
    Deferred,
    PlatformError,
    Rejected,
    Unauthorized,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
)
from controller.model.scrubbing import scrub_echo
from controller.targets.clock import Clock
from controller.targets.limiter import Limiter
from controller.targets.wire import Answer, Wire

_ATTEMPTS = 5
_RATE_LIMITED_ATTEMPTS = 10
_LONGEST_PAUSE = 300.0
_LONGEST_MESSAGE = 1000


def back_off(attempt: int) -> float:
    return min(30.0, 0.5 * 2.0**attempt) * random.uniform(0.75, 1.0)


@dataclass
class Traffic:
    """Answers by HTTP status; 0 stands for none."""

    by_status: Counter[int] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, status: int) -> None:
        with self._lock:
            self.by_status[status] += 1


@dataclass(frozen=True)
class Connection:
    """What any platform's client needs to reach it."""

    base_url: httpx.URL
    key: str = field(repr=False)
    key_variable: str
    limiter: Limiter
    clock: Clock
    deadline: float = 30.0
    transport: httpx.BaseTransport | None = None
    traffic: Traffic = field(default_factory=Traffic)


class Api:
    def __init__(self, connection: Connection, headers: Mapping[str, str]) -> None:
        self.clock = connection.clock
        self._connection = connection
        self._headers = {**headers, "accept": "application/json"}
        self._base = str(connection.base_url).rstrip("/")
        self._wire = Wire(connection.base_url, deadline=connection.deadline, transport=connection.transport)
        self._refusal: str | None = None

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        repeatable: bool = False,
        once: bool = False,
        urgent: bool = False,
        hidden: Collection[str] = (),
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Send a request and give its JSON answer.

        A request that certainly had no effect is sent again, unless it is to be tried only `once` because it relies
        on a check just made. One that may have had an effect is sent again only if it is a GET or `repeatable`.
        `hidden` are the credentials in `body`.
        """
        failures = refusals = 0
        while True:
            try:
                return self._attempt(method, path, body, headers or {}, urgent or once, once, hidden, refusals)
            except Unavailable as error:
                limited = isinstance(error, _RateLimited)
                refusals, failures = refusals + limited, failures + (not limited)
                safe = isinstance(error, Deferred) or repeatable or method == "GET"
                if once or not safe or failures >= _ATTEMPTS or refusals >= _RATE_LIMITED_ATTEMPTS:
                    raise
                if not limited:
                    self.clock.sleep(back_off(failures - 1))

    def close(self) -> None:
        # A daemon's next pass may find that the key works again.
        self._refusal = None
        self._wire.close()

    def _attempt(
        self,
        method: str,
        path: str,
        body: Any,
        headers: Mapping[str, str],
        urgent: bool,
        once: bool,
        hidden: Collection[str],
        refusals: int,
    ) -> Any:
        connection = self._connection
        call = f"{method} {path.partition('?')[0]}"
        if once and connection.limiter.paused():
            raise _RateLimited(f"{call}: the platform asked for a pause")
        departure = None if self._refusal else connection.limiter.wait(urgent=urgent)
        # The refusal may have come while this request waited.
        if departure is None or self._refusal:
            raise Unauthorized(self._refusal)
        content = None if body is None else json.dumps(body).encode()
        sent = {**self._headers, **headers, **({"content-type": "application/json"} if content else {})}
        try:
            answer = self._wire.exchange(method, self._base + path, sent, content)
        except PlatformError as error:
            connection.traffic.count(0)
            raise type(error)(f"{call}: {error}") from None
        connection.traffic.count(answer.status)
        if answer.status != 429:
            connection.limiter.accepted(departure)
        try:
            payload = json.loads(answer.content)
        except (ValueError, RecursionError):
            payload = None
        envelope = payload if isinstance(payload, dict) else {}
        if 200 <= answer.status < 300 and envelope.get("status") is not False and envelope.get("success") is not False:
            if isinstance(payload, dict) or answer.status == 204:
                return envelope
            # A proxy's page in place of the answer says nothing of whether a write landed.
            raise (UnexpectedAnswer if method == "GET" else UnknownOutcome)(f"{call}: the answer is not a JSON object")
        raise self._failure(self._describe(call, answer, envelope, hidden), answer, envelope, refusals)

    def _describe(self, call: str, answer: Answer, envelope: dict[str, Any], hidden: Collection[str]) -> str:
        said = "; ".join(messages(envelope.get("errors") or envelope.get("error") or envelope.get("message")))
        said = scrub_echo(said, [self._connection.key, *hidden])[:_LONGEST_MESSAGE]
        request_id = answer.headers.get("x-request-id")
        return (
            f"{call} answered {answer.status}"
            + (f": {said}" if said else "")
            + (f" (x-request-id {request_id[:100]})" if request_id else "")
        )

    def _failure(self, message: str, answer: Answer, envelope: dict[str, Any], refusals: int) -> PlatformError:
        status, error_type = answer.status, str(envelope.get("error_type") or "")
        if status == 401:
            self._refusal = f"{message}; check the key in {self._connection.key_variable}"
            return Unauthorized(self._refusal)
        if status == 429:
            pause = retry_after(answer, envelope) or back_off(refusals)
            if pause > _LONGEST_PAUSE:
                self._connection.limiter.refused(_LONGEST_PAUSE)
                return Rejected(f"{message}; it asks for a pause of {pause:.0f} s", status=status)
            self._connection.limiter.refused(pause)
            return _RateLimited(message)
        if status == 423 and error_type != "config_freeze_active":
            return Deferred(message)
        if status >= 500 or status == 408:
            return UnknownOutcome(message)
        if 300 <= status < 400:
            return UnexpectedAnswer(f"{message}; toolsync follows no redirect, so check the base URL")
        return Rejected(message, status=status, error_type=error_type)


class _RateLimited(Deferred):
    """The limiter holds the pause, so the caller need not sleep."""


def messages(value: Any) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and item.get("message"):
            yield ": ".join(str(item[key]) for key in ("code", "path", "message") if item.get(key))
        elif item:
            yield item if isinstance(item, str) else json.dumps(item)


def retry_after(answer: Answer, envelope: dict[str, Any]) -> float | None:
    for given in (answer.headers.get("retry-after"), envelope.get("retry_after")):
        with suppress(TypeError, ValueError):
            return max(0.0, float(given))  # type: ignore[arg-type]
        with suppress(TypeError, ValueError, AttributeError):
            return max(0.0, (parsedate_to_datetime(str(given)) - datetime.now(UTC)).total_seconds())
    return None
