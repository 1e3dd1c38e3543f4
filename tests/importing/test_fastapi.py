"""A real FastAPI app judges the requests of the tools that are derived from its own spec."""

import json
import socket
import threading
from enum import IntEnum, StrEnum
from typing import Annotated, Literal

import httpx
import pytest
import uvicorn
import yaml
from fastapi import Body, Depends, FastAPI, Form, Header, Query
from fastapi.security import APIKeyHeader, APIKeyQuery, HTTPBasic, HTTPBearer
from pydantic import BaseModel, ConfigDict

from tests.support.world import secret

ODD = 'Zoë & "Sons" 100%+\\ =?#'
accepted = []
app = FastAPI(generate_unique_id_function=lambda route: route.name)


class Speed(StrEnum):
    SLOW = "slow"
    FAST = "fast"


class Floor(IntEnum):
    GROUND = 0
    FIRST = 1


class Strict(BaseModel):
    """Refuses "2" for 2, "true" for true, and any unknown key."""

    model_config = ConfigDict(strict=True, extra="forbid")


class Address(Strict):
    city: str
    floor: Literal[0, 1]
    note: str | None = None


class Order(Strict):
    id: int
    kind: Literal["order"]
    price: float
    gift: bool
    speed: Literal["slow", "fast"]
    address: Address
    tags: list[str] = []
    discount: float | None = None
    extra: dict | None = None


@app.get("/shops/{shop}/items/{number}")
def find(
    shop: str,
    number: int,
    text: str,
    speed: Speed,
    floor: Floor,
    open_now: bool,
    size: Annotated[float, Query(alias="page[size]")],
    x_trace: Annotated[str, Header()],
    limit: int | None = None,
):
    accepted.append([shop, number, text, speed, floor, open_now, size, x_trace, limit])


@app.put("/orders/{id}")
def place(id: str, order: Order):
    accepted.append([id, order.model_dump(exclude_unset=True)])


@app.post("/messages")
def message(to: Annotated[str, Form(alias="To")], count: Annotated[int, Form()], urgent: Annotated[bool, Form()]):
    accepted.append([to, count, urgent])


@app.post("/notes")
def note(text: Annotated[str, Body()]):
    accepted.append(text)


@app.get("/bearer")
def bearer(given: Annotated[object, Depends(HTTPBearer())]):
    accepted.append([given.credentials])


@app.get("/basic")
def basic(given: Annotated[object, Depends(HTTPBasic())]):
    accepted.append([given.username, given.password])


@app.get("/header-key")
def header_key(given: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
    accepted.append([given])


@app.get("/query-key")
def query_key(given: Annotated[str, Depends(APIKeyQuery(name="key"))]):
    accepted.append([given])


@pytest.fixture(scope="module")
def served():
    """The app's origin, and the spec that it serves."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
            yield origin, httpx.get(f"{origin}/openapi.json", trust_env=False, timeout=60).content
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def send(project, served):
    """Imports an operation, adds `choices` to its `from`, sends it, and gives what the app's handler received."""
    origin, spec = served

    def send(name, arguments, *flags, **choices):
        imported = project.run("import", project.write("shop.json", spec), name, "--server", origin, *flags)
        assert imported.status == 0, imported.text
        if choices:
            file = project.root / f"tools.d/{name}.yaml"
            manifest = yaml.safe_load(file.read_text())
            manifest["from"].update(choices)
            file.write_text(yaml.safe_dump(manifest))
        accepted.clear()
        result = project.run("test", name, "--send", "--input", json.dumps(arguments))
        assert result.status == 0, result.text
        (call,) = accepted
        return call

    return send


linked_and_copied = pytest.mark.parametrize("flags", [(), ("--copy",)], ids=["from", "copy"])
SEARCH = {"shop": ODD, "number": 7, "text": ODD, "speed": "fast", "floor": 1, "open_now": False}
SEARCH |= {"page_size_": 2.5, "x_trace": "a b"}
ORDER = {"id": "A 1", "body_id": 3, "price": 9.5, "gift": True, "speed": "slow", "address_city": ODD}
ORDER |= {"address_floor": 0}
PLACED = {"id": 3, "kind": "order", "price": 9.5, "gift": True, "speed": "slow", "address": {"city": ODD, "floor": 0}}


@linked_and_copied
def test_path_query_and_header(send, flags):
    assert send("find", SEARCH, *flags) == [ODD, 7, ODD, Speed.FAST, Floor.FIRST, False, 2.5, "a b", None]


def test_a_named_query_input(send):
    assert send("find", {**SEARCH, "limit": 5}, inputs=["limit"])[-1] == 5


def test_fixed_inputs_are_encoded_for_their_place(send):
    fixed = {"shop": ODD, "text": ODD, "open_now": True, "x-trace": "c d", "limit": 0}
    arguments = {"number": 7, "speed": "slow", "floor": 0, "page_size_": 1}
    assert send("find", arguments, fixed=fixed) == [ODD, 7, ODD, Speed.SLOW, Floor.GROUND, True, 1, "c d", 0]


@linked_and_copied
def test_a_nested_body_keeps_its_types(send, flags):
    assert send("place", ORDER, *flags) == ["A 1", PLACED]


def test_named_and_fixed_parts_of_a_body(send):
    extra = {"a": [1, {"b": None}], "c": ODD}
    arguments = {**ORDER, "tags": "red", "discount": 0.5, "address_note": "ring"}
    _, order = send("place", arguments, inputs=["tags", "discount", "address.note"], fixed={"extra": extra})
    address = {**PLACED["address"], "note": "ring"}
    assert order == {**PLACED, "tags": ["red"], "discount": 0.5, "extra": extra, "address": address}


@linked_and_copied
def test_a_form(send, flags):
    assert send("message", {"To": ODD, "count": 2, "urgent": True}, *flags) == [ODD, 2, True]


def test_a_fixed_field_of_a_form(send):
    assert send("message", {"count": 2}, fixed={"To": ODD, "urgent": False}) == [ODD, 2, False]


def test_a_body_that_is_a_string(send):
    assert send("note", {"body": ODD}) == ODD


@pytest.mark.parametrize(
    ("name", "secrets"),
    [("bearer", ["TOKEN"]), ("basic", ["USERNAME", "PASSWORD"]), ("header_key", ["KEY"]), ("query_key", ["KEY"])],
)
def test_auth(project, send, monkeypatch, name, secrets):
    project.declare(*(secret(f"127_0_0_1_{each}") for each in secrets))
    values = [f"the/{each}+value" for each in secrets]
    for each, value in zip(secrets, values, strict=True):
        monkeypatch.setenv(f"TOOLSYNC_SECRET_127_0_0_1_{each}", value)
    assert send(name, {}) == values
