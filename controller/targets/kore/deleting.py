"""Deletes go through the console's own routes, which take a user's token rather than the API key."""

import threading
from dataclasses import replace

from controller.model.errors import Blocked, Rejected, UnexpectedAnswer
from controller.targets.http import Api, Connection
from controller.targets.settling import settle
from controller.targets.shapes import dig, need, segment

TOKEN_VARIABLE = "KORE_API_TOKEN"


class Deleter:
    def __init__(self, connection: Connection, project_id: str, token: str) -> None:
        origin = connection.base_url.copy_with(raw_path=b"/")
        headers = {"authorization": f"Bearer {token}", "origin": str(origin).rstrip("/")}
        self._api = Api(replace(connection, base_url=origin, key=token, key_variable=TOKEN_VARIABLE), headers)
        self._path = f"/api/projects/{segment(project_id)}/tools"
        self._ids: dict[str, str] = {}
        self._lock = threading.Lock()

    def ids(self) -> dict[str, str]:
        """By name."""
        ids: dict[str, str] = {}
        page = 0
        while True:
            page += 1
            answer = self._api.call("GET", f"{self._path}?page={page}&limit=200")
            before = len(ids)
            for row in need(list, answer, "data", of="the tool list"):
                ids[need(str, row, "name", of="a listed tool")] = need(str, row, "id", of="a listed tool")
            if not dig(answer, "pagination", "hasMore"):
                return ids
            if len(ids) == before:
                raise UnexpectedAnswer("the pages of the tool list do not add up")

    def delete(self, name: str) -> None:
        with self._lock:
            if name not in self._ids:
                self._ids = self.ids()
            tool_id = self._ids.pop(name, None)
        if tool_id is None:
            raise UnexpectedAnswer("the export has this tool, but the tool list does not; run again")

        def gone() -> bool | None:
            return name not in self.ids() or None

        def write() -> bool:
            try:
                self._api.call("DELETE", f"{self._path}/{segment(tool_id)}")
            except Rejected as error:
                if error.status == 409:
                    raise Blocked(f"{error}; something still refers to it, so remove that in the console") from None
                if error.status != 404 or not gone():
                    raise
            return True

        settle(write, gone, self._api.clock)

    def close(self) -> None:
        self._ids = {}
        self._api.close()
