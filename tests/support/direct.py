"""Takes the place of `Wire`, and hands each request straight to a sandbox."""

from urllib.parse import parse_qsl, unquote, urlsplit

from controller.http.wire import Answer
from controller.model.errors import UnknownOutcome
from controller.sandbox.protocol import Request


class DirectWire:
    def __init__(self, sandbox):
        self._sandbox = sandbox

    def exchange(self, method, url, headers, content=None):
        address = urlsplit(url)
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        lowered = {"host": address.netloc} | {name.lower(): value for name, value in headers.items()}
        response = self._sandbox.handle(Request(method, unquote(address.path), query, lowered, content or b""))
        assert not response.trickle, "a trickling answer needs a test that is marked `wire`"
        if response.drop:
            raise UnknownOutcome("no whole answer (ReadError)", public="the connection closed before the answer")
        return Answer(response.status, response.wire_headers, response.content)

    def close(self):
        pass
