"""Shares one listing of a kind between workers, and corrects it where it is late or has left something out."""

import math
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import replace

from controller.http.pacing import PATIENT, Clock
from controller.model.observed import RemoteTool
from controller.planning.library import Library
from controller.platforms.client import Store

# How old a listing may be when a write relies on it.
_FRESH_SECONDS = 2.0
_FRESH_SECONDS_AT_MOST = 10.0
# A create that cannot overwrite loses nothing on an old listing. At worst it makes a twin.
_FRESH_SECONDS_FOR_A_CREATE = 30.0


class Listing:
    """The platform's list of one kind, shared by all workers, with our own writes that it may not show yet.

    Without those, a pass right after another would create its tools a second time.
    """

    def __init__(self, store: Store, clock: Clock) -> None:
        self.store = store
        self._clock = clock
        self._lock = threading.Lock()
        self._listed: dict[str, RemoteTool] = {}
        self._library = Library(())
        self._written: dict[str, tuple[float, RemoteTool]] = {}
        self._unlisted: set[str] = set()  # ids that the list may lack though they exist
        self._deleted: set[str] = set()  # since the last listing
        # Listings are numbered as they begin.
        self._begun = self._finished = self._invalid = 0
        self._began_at = self._ended_at = -math.inf
        self._ahead: Future[Library] | None = None

    def read_ahead(self) -> None:
        """Begin a listing in the background. The next `read` raises its error, or returns it unless it is old."""
        ahead: Future[Library] = Future()
        self._ahead = ahead

        def work() -> None:
            try:
                ahead.set_result(self._after(self._begun))
            except Exception as error:
                ahead.set_exception(error)

        # A run that ends over its manifests must not wait for the platform.
        threading.Thread(target=work, daemon=True).start()

    def read(self) -> Library:
        """Return a listing that began after this call did, or was read ahead. Workers that ask at once share one."""
        ahead, self._ahead = self._ahead, None
        if ahead:
            library = ahead.result()
            # A plan with nothing to write is never checked again.
            if self._clock.now() <= self._ended_at + _FRESH_SECONDS_AT_MOST:
                return library
        return self._after(self._begun)

    def recent(self, *, overwrites: bool) -> Library:
        """Return a listing that is fresh enough for a write to rely on. One for each write would double a large run."""
        if overwrites:
            # Where listing is slow, it would otherwise take up nearly all of the time.
            lasts = min(max(_FRESH_SECONDS, self._ended_at - self._began_at), _FRESH_SECONDS_AT_MOST)
            stale = self._clock.now() > self._ended_at + lasts
        else:
            stale = self._clock.now() > self._began_at + _FRESH_SECONDS_FOR_A_CREATE
        return self._after(self._finished if stale else self._invalid)

    def look_for(self, ids: Collection[str]) -> bool:
        """Have later listings include these tools even if the list lacks them. Return whether one of them exists."""
        found = {each for each in ids if self.store.reads_by_id and self.store.read(each)}
        with self._lock:
            self._unlisted |= found
        return bool(found)

    def whole(self, item: RemoteTool) -> RemoteTool | None:
        """Return a listed item with all of its definition, or None if it has gone since."""
        whole = self.store.read(item.id) if item.is_brief else item
        return whole and replace(whole, updated_at=whole.updated_at or item.updated_at)

    def invalidate(self) -> None:
        """Make the next write rely on a new listing."""
        self._invalid = self._begun

    def note(self, tool: RemoteTool) -> None:
        self._written[tool.id] = (self._clock.now() + sum(PATIENT), tool)

    def forget(self, tool_id: str) -> None:
        """Stop standing in for the list with a tool that has been deleted."""
        with self._lock:
            self._written.pop(tool_id, None)
            self._deleted.add(tool_id)

    def missing(self, ids: Collection[str]) -> list[str]:
        """Return the ids that the list still lacks once it has had time to catch up."""
        return self._watch(ids, listed=True)

    def remaining(self, ids: Collection[str], pauses: Sequence[float] = PATIENT) -> list[str]:
        """Return the ids that the list still has once it has had time to catch up."""
        return self._watch(ids, listed=False, pauses=pauses)

    def _watch(self, ids: Collection[str], *, listed: bool, pauses: Sequence[float] = PATIENT) -> list[str]:
        behind = list(ids)
        for pause in pauses:
            if not behind:
                break
            if pause:
                self._clock.sleep(pause)
            self.read()
            behind = [each for each in ids if (each in self._listed) != listed]
            if self.store.reads_by_id:
                behind = [each for each in behind if bool(self.store.read(each)) != listed]
        return behind

    def _after(self, number: int) -> Library:
        with self._lock:
            if self._finished <= number:
                self._begun += 1
                began_at = self._clock.now()
                known, self._listed = self._listed, {tool.id: tool for tool in self.store.list()}
                if self.store.reads_by_id:
                    # Pages shift while items are deleted, so one that a list misses is not gone.
                    self._unlisted |= known.keys() - self._listed.keys() - self._deleted
                    self._correct_listing()
                self._deleted.clear()
                self._library = Library({**self._listed, **self._unlisted_writes()}.values())
                self._finished, self._began_at, self._ended_at = self._begun, began_at, self._clock.now()
            return self._library

    def _correct_listing(self) -> None:
        """Read singly each tool of which the list may be wrong, until the list agrees with that reading."""
        for tool_id, (expires, written) in list(self._written.items()):
            listed = self._listed.get(tool_id)
            # With no dates, a late list looks just like someone's newer edit.
            differs = listed and not listed.is_brief and listed.definition != written.definition
            if differs if listed else self._clock.now() > expires:
                self._unlisted.add(tool_id)
                del self._written[tool_id]
        for tool_id in sorted(self._unlisted):
            listed, now = self._listed.pop(tool_id, None), self.store.read(tool_id)
            if now:
                self._listed[tool_id] = replace(now, position=listed.position) if listed else now
            if now == listed or (now and listed and listed.is_brief):
                self._unlisted.discard(tool_id)

    def _unlisted_writes(self) -> dict[str, RemoteTool]:
        for tool_id, (expires, written) in list(self._written.items()):
            listed = self._listed.get(tool_id)
            expired = self._clock.now() > expires and not self.store.reads_by_id
            if expired or (listed and not is_older(listed, written)):
                del self._written[tool_id]
        return {tool_id: written for tool_id, (_, written) in list(self._written.items())}


def is_older(tool: RemoteTool, other: RemoteTool) -> bool:
    """Tell whether a tool was read from a listing that has yet to show the write that gave `other`."""
    return bool(tool.updated_at and other.updated_at and tool.updated_at < other.updated_at)
