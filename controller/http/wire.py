"""One HTTP exchange, bounded in time and size, without redirects."""

import socket
import threading
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from ipaddress import ip_address
from ssl import PROTOCOL_TLS_CLIENT, SSLCertVerificationError, SSLContext
from typing import Any

import httpx

from controller.model.errors import Deferred, SetupError, UnexpectedAnswer, UnknownOutcome, UntrustedCertificate
from controller.model.frozen import frozen
from controller.model.release import __version__

MAX_ANSWER_BYTES = 256 * 2**20
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_CERTIFICATE_REMEDY = "if a proxy or a private authority signs it, set SSL_CERT_FILE to that authority's PEM file"


@frozen()
class Answer:
    status: int
    headers: Mapping[str, str]
    content: bytes


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_address(text: str, what: str) -> httpx.URL:
    """Return an https or loopback URL. The error does not repeat the text, which may hold a password."""
    try:
        url = httpx.URL(text.strip())
    except (httpx.InvalidURL, ValueError):
        raise SetupError(f"{what} is not a URL") from None
    if not url.host or not (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host))):
        raise SetupError(f"{what} must start with https://, or with http:// for a loopback address")
    return url


def load_transport() -> None:
    """Import what httpx would for its first request. Beside a busy thread, an import takes several times as long."""
    import_module("httpcore")


class Wire:
    """Talks to one origin. Each request under way has its own client: one shared pool is slow under many threads."""

    def __init__(self, origin: httpx.URL, *, deadline: float, transport: httpx.BaseTransport | None = None) -> None:
        self._origin = origin
        self._deadline = deadline
        self._transport = transport
        self._lines: list[_Line] = []
        self._idle: list[_Line] = []
        self._lock = threading.Lock()

    def exchange(
        self,
        method: str,
        url: str | httpx.URL,
        headers: Mapping[str, str],
        content: bytes | None = None,
        *,
        most_bytes: int = MAX_ANSWER_BYTES,
    ) -> Answer:
        line = self._take_line()
        # httpx's time-outs are per read, so an answer that trickles in would never trip them.
        watchdog = threading.Timer(self._deadline, line.cut)
        watchdog.daemon = True
        line.was_cut = False
        if self._transport is None:
            watchdog.start()
        try:
            extensions = {"trace": line.trace}
            with line.client.stream(method, url, headers=headers, content=content, extensions=extensions) as response:
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > most_bytes:
                        raise UnexpectedAnswer(f"the answer is larger than {most_bytes // 2**20} MiB")
            if line.was_cut:
                raise httpx.ReadTimeout("cut")
            return Answer(response.status_code, response.headers, bytes(body))
        except _NEVER_SENT as error:
            if refusal := _certificate_error(error):
                cause = f"the certificate of {self._origin.netloc.decode()} is not trusted ({refusal.verify_message})"
                public = f"the server's certificate is not trusted; {_CERTIFICATE_REMEDY}"
                raise UntrustedCertificate(f"{cause}; {_CERTIFICATE_REMEDY}", public=public) from None
            public = "cannot connect; check the network, the proxy and the base URL"
            raise Deferred(f"cannot connect to {self._origin.netloc.decode()} ({error})", public=public) from None
        except httpx.HTTPError as error:
            # The library's own message can quote a header, so only its kind is passed on.
            late = line.was_cut or isinstance(error, httpx.TimeoutException)
            cause = f"no answer within {self._deadline:g} s" if late else f"no whole answer ({type(error).__name__})"
            public = "no answer in time" if late else "the connection closed before the answer"
            raise UnknownOutcome(cause, public=public) from None
        finally:
            watchdog.cancel()
            with self._lock:
                if line in self._lines:
                    self._idle.append(line)

    def close(self) -> None:
        with self._lock:
            lines, self._lines, self._idle = self._lines, [], []
        for line in lines:
            line.client.close()

    def _take_line(self) -> "_Line":
        with self._lock:
            if self._idle:
                return self._idle.pop()
            self._lines.append(line := _Line(self._new_client()))
            return line

    def _new_client(self) -> httpx.Client:
        direct = self._transport is not None or is_loopback(self._origin.host)
        try:
            return httpx.Client(
                transport=self._transport,
                # Loading the certificates takes longer than a request, and plain HTTP has no use for them.
                verify=_certificates() if self._origin.scheme == "https" and not self._transport else _no_trust(),
                # httpx cannot parse some common NO_PROXY values, so the standard library chooses the proxy.
                trust_env=False,
                proxy=None if direct else _proxy_for(self._origin),
                timeout=self._deadline,
                headers={"user-agent": f"toolsync/{__version__}"},
            )
        except (ImportError, ValueError, httpx.InvalidURL, OSError):
            raise SetupError("cannot use the proxy or certificates; check HTTPS_PROXY and SSL_CERT_FILE") from None


class _Line:
    """A client, and the socket through which its request can be cut off."""

    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        self.was_cut = False
        self._socket: socket.socket | None = None

    def trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")

    def cut(self) -> None:
        self.was_cut = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


def _certificate_error(error: BaseException | None) -> SSLCertVerificationError | None:
    while error and not isinstance(error, SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, SSLCertVerificationError) else None


@cache
def _certificates() -> SSLContext:
    return httpx.create_ssl_context()


@cache
def _no_trust() -> SSLContext:
    return SSLContext(PROTOCOL_TLS_CLIENT)


def _proxy_for(origin: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = None if urllib.request.proxy_bypass(origin.host) else proxies.get(origin.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
