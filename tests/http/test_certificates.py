"""A server on loopback whose certificate nobody has signed."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.world import api_tool, code_tool


class Server(HTTPServer):
    connections = 0

    def get_request(self):
        self.connections += 1
        return super().get_request()


@pytest.fixture
def self_signed(tmp_path, monkeypatch, program):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    command = [program("openssl"), *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("SMALLEST_BASE_URL", "KORE_BASE_URL"):
            monkeypatch.setenv(name, f"https://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.mark.parametrize("command", ["doctor", "plan"])
@pytest.mark.parametrize("platform", ["world", "kore"])
def test_an_untrusted_certificate_is_named_with_its_remedy(request, platform, command):
    world = request.getfixturevalue(platform)
    request.getfixturevalue("self_signed")
    world.declare((api_tool if platform == "world" else code_tool)("a"))
    result = world.run(command)
    assert result.status == 1
    assert "certificate" in result.text
    assert "SSL_CERT_FILE" in result.text


def test_an_untrusted_certificate_is_not_tried_again(world, self_signed):
    world.declare(api_tool("a"))
    world.plan()
    assert self_signed.connections == 1
