from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from controller.sandbox.faults import Fault


def statuses(atoms, count):
    return [atoms.http.get("/tool").status_code for _ in range(count)]


def test_requests_are_logged_without_the_prefix(atoms):
    atoms.create()
    atoms.http.get("http://127.0.0.1/tool")
    atoms.sandbox.keep_log = False
    atoms.create()
    assert [(entry.method, entry.path, entry.status, entry.body) for entry in atoms.sandbox.log] == [
        ("POST", "/tool", 201, {"definition": atoms.definition()}),
        ("GET", "/tool", 200, None),
    ]


def test_every_answer_has_its_own_request_id(atoms):
    atoms.sandbox.rate_limit = 3
    atoms.sandbox.inject(Fault(status=502, body=b"<html>", headers={"Content-Type": "text/html"}))
    answers = [atoms.http.get(path) for path in ("/tool", "/tool", "/nowhere", "/tool")]
    assert [answer.status_code for answer in answers] == [502, 200, 404, 429]
    assert (answers[0].text, answers[0].headers["content-type"]) == ("<html>", "text/html")
    assert len({answer.headers["x-request-id"] for answer in answers}) == 4


def test_the_rate_limit_slides(atoms):
    atoms.sandbox.rate_limit, atoms.sandbox.retry_after = 2, 60
    assert statuses(atoms, 1) == [200]
    atoms.now += 0.5
    assert statuses(atoms, 2) == [200, 429]
    atoms.now += 0.5
    assert statuses(atoms, 2) == [200, 429]
    answer = atoms.http.get("/tool")
    assert (answer.headers["retry-after"], answer.json()["retry_after"]) == ("60", 60)


def test_a_fault_counts_only_the_requests_that_match(atoms):
    atoms.sandbox.inject(Fault(method="GET", path="^/tool$", status=503, skip=1, times=2))
    atoms.get("/user")
    atoms.new_tool()
    assert statuses(atoms, 4) == [200, 503, 503, 200]
    atoms.sandbox.inject(Fault(status=500, times=None))
    assert statuses(atoms, 3) == [500] * 3
    atoms.sandbox.clear_faults()
    assert statuses(atoms, 1) == [200]


@pytest.mark.parametrize("lands", [False, True])
def test_a_failed_write_may_have_landed(atoms, lands):
    atoms.sandbox.inject(Fault(status=502, lands=lands))
    atoms.sandbox.inject(Fault(drop=True, lands=lands))
    assert atoms.create().status_code == 502
    with pytest.raises(httpx.ReadError):
        atoms.create()
    assert len(atoms.console.tools()) == (2 if lands else 0)


def test_hooks_may_use_the_console_and_may_raise(atoms):
    def crash(request, response):
        raise KeyboardInterrupt

    atoms.sandbox.before = lambda request: atoms.console.add_secret("TOKEN")
    assert len(atoms.get("/secret")) == 1
    atoms.sandbox.after = crash
    with pytest.raises(KeyboardInterrupt):
        atoms.create()
    assert len(atoms.console.tools()) == 1


def test_latency_is_slept_outside_the_lock(atoms, monkeypatch):
    seen = []
    atoms.sandbox.latency = 30
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(
            "time.sleep", lambda seconds: seen.append((seconds, pool.submit(atoms.console.tools).result(30)))
        )
        atoms.get("/tool")
    assert seen == [(30, [])]


def test_threads_get_distinct_ids(atoms):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: atoms.new_tool(), range(200)))) == 200
