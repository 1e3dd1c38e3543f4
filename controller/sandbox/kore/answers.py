"""The vendor's error envelope."""

from http import HTTPStatus

from controller.sandbox.wire import Response

_CODES = {status.value: status.name for status in HTTPStatus}


class RefusedError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        error = {"code": code or _CODES.get(status, "ERROR"), "message": message}
        self.response = Response(status, {"success": False, "error": error})
