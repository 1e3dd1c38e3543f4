"""What all calls to ElevenLabs share: the key's header, the form of a failure, and paged lists."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlencode

from controller.http.api import Api, Connection, labelled, messages, need, off_contract
from controller.model.regex import regex
from controller.model.values import as_mapping, dig, records

ROOT = "/v1/convai"
PAGE_SIZE = 100
# A list that gives a new cursor for ever must still end.
_MOST_PAGES = 2000
_PERMISSION = regex(r"\b[a-z_]{1,40}_(?:read|write)\b")


class ElevenLabsApi(Api):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, {"xi-api-key": connection.key})

    def said(self, envelope: dict[str, Any]) -> Iterable[str]:
        detail = envelope.get("detail")
        if isinstance(detail, list):
            # The other keys of an entry, such as `input` and `ctx`, repeat the request.
            return [labelled(each.get("msg"), _place(each.get("loc"))) for each in records(detail)]
        if isinstance(detail, dict):
            texts = _detail(envelope)
            return [labelled(texts.get("message"), texts.get("code") or texts.get("status"), texts.get("param"))]
        return messages(detail) if detail else super().said(envelope)

    def request_id(self, envelope: dict[str, Any]) -> str | None:
        return _detail(envelope).get("request_id")

    def missing_permission(self, envelope: dict[str, Any]) -> str | None:
        texts = _detail(envelope)
        if "missing_permissions" not in (texts.get("code"), texts.get("status")):
            return None
        named = _PERMISSION.search(texts.get("message", ""))
        return f"the permission {named[0]}" if named else "the permission for this call"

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

    def numbered(self, path: str, what: str, *, once: bool = False) -> list[Any]:
        """Return every row of a list whose pages have numbers, or raise. `path` has a query already."""
        rows: dict[str, Any] = {}
        for number in range(1, _MOST_PAGES + 1):
            page = self.call("GET", f"{path}&limit={PAGE_SIZE}&page={number}", once=once)
            found, known, total = need(list, page, "results", of=what), len(rows), dig(page, "meta", "total")
            rows |= {need(str, row, "id", of=what): row for row in found}
            if len(rows) >= total if isinstance(total, int) else len(found) < PAGE_SIZE:
                return list(rows.values())
            if len(rows) == known:
                break
        raise off_contract(f"{what} cannot be read to the end, and toolsync will not act on a part")


def _detail(envelope: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in as_mapping(envelope.get("detail")).items() if isinstance(value, str)}


def _place(location: Any) -> str:
    return ".".join(map(str, location)) if isinstance(location, list) else "the request"
