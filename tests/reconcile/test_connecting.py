import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from controller.http.wire import Wire, checked_address
from controller.model.errors import Deferred
from tests.support.world import KEY, client_tool

pytestmark = pytest.mark.wire


def test_a_missing_key_is_an_error_and_never_the_sandbox(world, monkeypatch):
    monkeypatch.delenv("SMALLEST_API_KEY")
    (world.root / "toolsync.yaml").unlink()
    world.declare(client_tool("a"))
    result = world.apply()
    assert (result.status, world.requests()) == (1, [])
    assert "SMALLEST_API_KEY is not set" in result.err


@pytest.mark.parametrize(("key", "status"), [(f"{KEY}\n", 0), (f"{KEY}\nmore", 1), (f"{KEY}é", 1)])
def test_a_badly_pasted_key_is_trimmed_or_refused_and_never_shown(world, monkeypatch, key, status):
    monkeypatch.setenv("SMALLEST_API_KEY", key)
    result = world.plan()
    assert result.status == status
    assert KEY not in result.text


@pytest.mark.parametrize(
    "address", ["http://platform.invalid", "ftp://127.0.0.1", "nonsense", "http://u:MARK@127.0.0.1:0"]
)
def test_an_address_must_be_https_or_loopback(world, monkeypatch, address):
    monkeypatch.setenv("SMALLEST_BASE_URL", address)
    result = world.plan()
    assert result.status == 1
    assert result.err.startswith("error: SMALLEST_BASE_URL")
    assert "MARK" not in result.text


def test_a_no_proxy_that_httpx_cannot_parse_is_harmless(world, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:0")
    assert world.plan().status == 0


def test_a_connection_that_never_opened_is_safe_to_try_again():
    address = checked_address("https://127.0.0.1:0", "the address")
    wire = Wire(address, deadline=5)
    with pytest.raises(Deferred, match="cannot connect"):
        wire.exchange("POST", address, {})
    wire.close()


def test_a_connection_serves_whichever_thread_asks_next(world, monkeypatch):
    opened, connect = [], socket.create_connection
    monkeypatch.setattr(socket, "create_connection", lambda *to, **how: opened.append(to) or connect(*to, **how))
    address = checked_address(os.environ["SMALLEST_BASE_URL"], "the address")
    with closing(Wire(address, deadline=30)) as wire, ThreadPoolExecutor(1) as pool:
        ask = partial(wire.exchange, "GET", f"{address}/tool", {"authorization": f"Bearer {KEY}"})
        assert (pool.submit(ask).result().status, ask().status, len(opened)) == (200, 200, 1)
