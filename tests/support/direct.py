"""Takes the place of `Wire`, and hands each request straight to a sandbox."""

from urllib.parse import parse_qsl, unquote, urlsplit

from controller.http.wire import MAX_ANSWER_BYTES, Answer
from controller.model.errors import UnknownOutcome
from controller.sandbox.protocol import Request


class DirectWire:
    def __init__(self, sandbox):
        self._sandbox = sandbox

    def exchange(self, method, url, headers, content=None, *, most_bytes=MAX_ANSWER_BYTES):
        address = urlsplit(str(url))
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        lowered = {"host": address.netloc} | {name.lower(): value for name, value in headers.items()}
        response = self._sandbox.handle(Request(method, unquote(address.path), query, lowered, content or b""))
        answer = Answer(response.status, response.wire_headers, response.content)
        assert not response.trickle and len(answer.content) <= most_bytes, "mark this test `wire`"
        if response.drop:
            raise UnknownOutcome("no whole answer (ReadError)", public="the connection closed before the answer")
        return answer

    def close(self):
        pass
