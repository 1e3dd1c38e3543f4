import http.client
from contextlib import closing

import httpx
import pytest

from controller.sandbox import server
from controller.sandbox.faults import Fault
from controller.sandbox.server import serve

KEY = {"Authorization": "Bearer key"}


def connect(origin):
    return closing(http.client.HTTPConnection(origin.removeprefix("http://"), timeout=30))


@pytest.fixture
def remote(atoms):
    with serve(atoms.sandbox) as origin, httpx.Client(base_url=origin, headers=KEY, trust_env=False) as client:
        yield client


def test_a_connection_is_kept_alive_until_the_server_stops(atoms, capfd):
    with serve(atoms.sandbox) as origin:
        connection = http.client.HTTPConnection(origin.removeprefix("http://"), timeout=30)
        sockets = set()
        for _ in range(2):
            connection.request("GET", "/atoms/v1/tool", headers=KEY)
            assert connection.getresponse().read() == b'{"status":true,"data":[]}'
            sockets.add(connection.sock)
    with closing(connection):
        assert len(sockets) == 1
        assert connection.sock.recv(1) == b""
    assert capfd.readouterr() == ("", "")


def test_a_dropped_write_lands(atoms, remote):
    atoms.sandbox.inject(Fault(drop=True, lands=True))
    with pytest.raises(httpx.TransportError):
        remote.post("/tool", json={"definition": atoms.definition()})
    assert len(remote.get("/tool").json()["data"]) == 1


def test_a_trickled_answer_is_whole_in_the_end(atoms, remote, monkeypatch):
    monkeypatch.setattr(server, "TRICKLE_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(server, "TRICKLE_SECONDS", 0.01)
    atoms.sandbox.inject(Fault(trickle=True))
    assert remote.get("/tool").json() == {"status": True, "data": []}


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ({"Content-Length": str(server.MAX_BODY_BYTES + 1)}, 413),
        ({"Content-Length": "-1"}, 411),
        ({"Transfer-Encoding": "chunked"}, 411),
    ],
)
def test_a_body_without_a_fair_length_is_refused_unread(atoms, header, status):
    with serve(atoms.sandbox) as origin, connect(origin) as connection:
        connection.request("POST", "/tool", headers=KEY | header)
        with connection.getresponse() as answer:
            assert answer.status == status
