"""What all calls to ElevenLabs share: the key's header, the form of a failure, and paged lists."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlencode

from controller.http.api import Api, Connection, messages, off_contract
from controller.model.values import records

ROOT = "/v1/convai"
PAGE_SIZE = 100
# A list that gives a new cursor for ever must still end.
_MOST_PAGES = 2000


class ElevenLabsApi(Api):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, {"xi-api-key": connection.key})

    def said(self, envelope: dict[str, Any]) -> Iterable[str]:
        detail = envelope.get("detail")
        if isinstance(detail, list):
            # The other keys of an entry, such as `input` and `ctx`, repeat the request.
            return [f"{_place(each.get('loc'))}: {each.get('msg')}" for each in records(detail)]
        if isinstance(detail, dict):
            return [": ".join(detail[key] for key in ("status", "message") if isinstance(detail.get(key), str))]
        return messages(detail) if detail else super().said(envelope)

    def pages(
        self, path: str, what: str, *, urgent: bool = False, whole_by_default: bool = False, **query: str | int
    ) -> Iterator[dict[str, Any]]:
        """Yield every page of a list, or raise. One that is `whole_by_default` has no `has_more`, only a cursor."""
        seen: set[str] = set()
        if not whole_by_default:
            query["page_size"] = PAGE_SIZE
        while len(seen) < _MOST_PAGES:
            page = self.call("GET", f"{ROOT}{path}?{urlencode(query)}".removesuffix("?"), urgent=urgent)
            yield page
            more, cursor = page.get("has_more"), page.get("next_cursor")
            if not (cursor or whole_by_default or isinstance(more, bool)):
                raise off_contract(f"a page of {what} does not say whether it is the last")
            if more is False or not (more or cursor):
                return
            if not (cursor and isinstance(cursor, str)):
                raise off_contract(f"{what} has more pages but gives no cursor, and toolsync will not act on a part")
            if cursor in seen:
                raise off_contract(f"{what} repeats a cursor, and toolsync will not act on a part")
            seen.add(cursor)
            query["cursor"] = cursor
        raise off_contract(f"{what} has more than {_MOST_PAGES:,} pages")


def _place(location: Any) -> str:
    return ".".join(map(str, location)) if isinstance(location, list) else "the request"
