"""JSON calls to a platform: paced, retried where that is safe, and with errors that hold no credential."""

import json
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from controller.http.pacing import Clock, Limiter, Skew, back_off, retried
from controller.http.wire import Answer, Wire
from controller.model.errors import (
    Deferred,
    LongPause,
    PlatformError,
    RateLimited,
    Rejected,
    Unauthorized,
    Unavailable,
    UnexpectedAnswer,
    UnknownOutcome,
)
from controller.model.frozen import frozen
from controller.model.values import dig, one_or_many
from controller.redaction.scrubbing import scrub_echo

_LONGEST_MESSAGE = 1000
_KEY_REFUSED = "the platform refused the key (401); check that it is whole and not revoked"

T = TypeVar("T")
_WORDS: dict[type, str] = {dict: "an object", list: "a list", str: "text", int: "a number"}


@dataclass(eq=False, repr=False)
class Traffic:
    """Answers by HTTP status; 0 stands for none."""

    by_status: Counter[int] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, status: int) -> None:
        with self._lock:
            self.by_status[status] += 1


@frozen()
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
    skew: Skew = field(default_factory=Skew)
    other_key: Callable[[str], str | None] = field(default=lambda _: None, repr=False)  # by its variable's name


class Api:
    """A platform's JSON API. A subclass overrides the public methods that read an answer, for the vendor's ways."""

    def __init__(self, connection: Connection, headers: Mapping[str, str]) -> None:
        self.clock = connection.clock
        self._connection = connection
        self._headers = {**headers, "accept": "application/json"}
        self._base = str(connection.base_url).rstrip("/")
        self._wire = Wire(connection.base_url, deadline=connection.deadline, transport=connection.transport)
        self._refusal: str | None = None
        self._refusals = 0  # 429s in a row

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
        any_answer: bool = False,
    ) -> Any:
        """Send a request and return its JSON answer.

        A request that certainly had no effect is sent again, unless it is to be tried only `once` because it relies
        on a check just made. One that may have had an effect is sent again only if it is a GET or `repeatable`.
        `hidden` are the credentials in `body`. With `any_answer`, a success need not be a JSON object.
        """
        attempt = partial(self._attempt, method, path, body, headers or {}, urgent or once, once, hidden, any_answer)
        harmless = Unavailable if repeatable or method == "GET" else Deferred
        return attempt() if once else retried(attempt, self.clock, harmless)

    def last_word(self, method: str, path: str) -> bool:
        """Send a request that cleans up, with no wait that a stop could end. Return whether it succeeded."""
        try:
            status = self._wire.exchange(method, self._base + path, self._headers, None).status
        except PlatformError:
            status = 0
        self._connection.traffic.count(status)
        return 200 <= status < 300

    def platform_time(self) -> float:
        """Return the time of day on the platform, in seconds since 1970."""
        return self.clock.wall() + self._connection.skew.lead.total_seconds()

    def says_failed(self, envelope: dict[str, Any]) -> bool:
        """Tell whether an answer with a status of 2xx reports a failure all the same."""
        return False

    def said(self, envelope: dict[str, Any]) -> Iterable[str]:
        """Return the vendor's messages in a failed answer."""
        return messages(envelope.get("errors") or envelope.get("error") or envelope.get("message"))

    def request_id(self, envelope: dict[str, Any]) -> str | None:
        """Return the id by which the vendor's support can find a failed request, if the answer's body has one."""
        return None

    def missing_permission(self, envelope: dict[str, Any]) -> str | None:
        """Return a phrase for the permission that a good key lacks, if that is the cause of a refusal."""
        return None

    def is_locked(self, status: int, envelope: dict[str, Any]) -> bool:
        """Tell whether a refusal lasts only a moment."""
        return status == 423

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
        any_answer: bool,
    ) -> Any:
        connection = self._connection
        call = f"{method} {path.partition('?')[0]}"
        departure = None if self._refusal else connection.limiter.wait(urgent=urgent, checked=once)
        # The refusal may have come while this request waited.
        if departure is None or self._refusal:
            raise Unauthorized(str(self._refusal), public=_KEY_REFUSED)
        content = None if body is None else json.dumps(body).encode()
        sent = {**self._headers, **headers, **({"content-type": "application/json"} if content else {})}
        sent_at = self.clock.wall()
        try:
            answer = self._wire.exchange(method, self._base + path, sent, content)
        except PlatformError as error:
            connection.traffic.count(0)
            raise type(error)(f"{call}: {error}", public=error.public) from None
        answered_at = self.clock.wall()
        connection.traffic.count(answer.status)
        if answer.status != 429:
            self._refusals = 0
            connection.limiter.accepted(departure)
        try:
            payload = json.loads(answer.content)
        except (ValueError, RecursionError):
            payload = None
        envelope = payload if isinstance(payload, dict) else {}
        if 200 <= answer.status < 300 and not self.says_failed(envelope):
            # An answer from a cache keeps the date of the first one.
            if "age" not in answer.headers and (dated := _http_date(answer.headers.get("date"))) is not None:
                connection.skew.note(dated, sent_at, answered_at)
            if isinstance(payload, dict) or answer.status == 204 or any_answer:
                return envelope
            # A proxy's page in place of the answer says nothing of whether a write landed.
            cause = "the answer is not a JSON object"
            kind = UnexpectedAnswer if method == "GET" else UnknownOutcome
            raise kind(f"{call}: {cause}", public=f"{cause}; check the base URL")
        failure = self._failure(self._describe(call, answer, envelope, hidden), answer, envelope)
        if isinstance(failure, Unavailable):
            self._pause_as_asked(failure, retry_after(answer, envelope), writes=method != "GET")
        raise failure

    def _pause_as_asked(self, failure: Unavailable, seconds: float | None, *, writes: bool) -> None:
        limiter = self._connection.limiter
        if isinstance(failure, RateLimited):
            seconds = seconds or back_off(self._refusals)
            self._refusals += not limiter.paused()
        try:
            if seconds:
                limiter.refused(seconds)
        except LongPause as pause:
            doubt = "it may have landed; " if writes and isinstance(failure, UnknownOutcome) else ""
            raise LongPause(f"{failure}; {doubt}{pause}", public=pause.public) from None

    def _describe(self, call: str, answer: Answer, envelope: dict[str, Any], hidden: Collection[str]) -> str:
        said = scrub_echo("; ".join(self.said(envelope)), [self._connection.key, *hidden])[:_LONGEST_MESSAGE]
        in_body = self.request_id(envelope)
        label, request_id = ("request_id", in_body) if in_body else ("x-request-id", answer.headers.get("x-request-id"))
        return (
            f"{call} answered {answer.status}"
            + (f": {said}" if said else "")
            + (f" ({label} {request_id[:100]})" if request_id else "")
        )

    def _failure(self, message: str, answer: Answer, envelope: dict[str, Any]) -> PlatformError:
        status, public = answer.status, f"the platform answered {answer.status}"
        if status in (401, 403) and (permission := self.missing_permission(envelope)):
            # The key's other calls still work.
            public = f"the key lacks {permission}"
            remedy = f"give the key in {self._connection.key_variable} {permission}"
            return Rejected(f"{message}; {remedy}", status=401, body=envelope, public=public)
        if status == 401:
            self._refusal = f"{message}; check the key in {self._connection.key_variable}"
            return Unauthorized(self._refusal, public=_KEY_REFUSED)
        if status == 429:
            return RateLimited(message, public=public)
        if self.is_locked(status, envelope):
            return Deferred(message, public=public)
        if status >= 500 or status == 408:
            return UnknownOutcome(message, public=public)
        if 300 <= status < 400:
            return UnexpectedAnswer(f"{message}; toolsync follows no redirect, so check the base URL", public=public)
        return Rejected(message, status=status, body=envelope)


def labelled(message: object, *labels: object) -> str:
    """Return a message with its code and place. They follow it, since "api_key: The…" would be masked as a key."""
    known = ", ".join(str(label) for label in labels if label)
    return f"{message} ({known})" if message and known else str(message or known)


def messages(value: Any) -> Iterator[str]:
    for item in one_or_many(value):
        if isinstance(item, dict) and item.get("message"):
            yield labelled(item["message"], item.get("code"), item.get("path"))
        elif item:
            yield item if isinstance(item, str) else json.dumps(item)


def retry_after(answer: Answer, envelope: dict[str, Any]) -> float | None:
    """Return the longest pause that an answer asks for, in seconds. It is infinite for a number past all measure."""
    asked = []
    for given in (answer.headers.get("retry-after"), envelope.get("retry_after")):
        if (until := _http_date(given)) is not None:
            asked.append(until - (_http_date(answer.headers.get("date")) or time.time()))
        # By way of text, a whole number too large for a float becomes infinite.
        with suppress(ValueError):
            seconds = float(str(given))
            asked.append(math.inf if math.isnan(seconds) else seconds)
    return max(0.0, *asked) if asked else None


def _http_date(given: object) -> float | None:
    try:
        moment = parsedate_to_datetime(str(given))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def off_contract(fault: str) -> UnexpectedAnswer:
    """Return the error for an answer that breaks the contract. `fault` names a place in it, never what that holds."""
    return UnexpectedAnswer(f"{fault}; run `toolsync doctor`", public=fault)


def need(kind: type[T], value: Any, *path: str, of: str) -> T:
    """Return the part of an answer at this path, or raise an error that names it if it is not of this type."""
    found = dig(value, *path)
    if not isinstance(found, kind):
        raise off_contract(f"{'.'.join(path) or 'an entry'} of {of} is not {_WORDS[kind]}")
    return found


def timestamp(value: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def segment(identifier: str) -> str:
    return quote(identifier, safe="")
