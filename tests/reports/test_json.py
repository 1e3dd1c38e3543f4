import json

from controller.planning.public import redact
from controller.reports.json_plan import plan_document, to_json
from tests.planning.building import planned, remote, tool


def test_the_documented_form():
    plan = redact(planned([tool(timeout=8000)], [remote(), remote("foreign")]))
    action = {"kind": "tool", "name": "a", "action": "update", "status": "pending", "reason": None, "agents": []}
    change = {"path": "timeout", "before": 5000, "after": 8000, "origin": "unknown"}
    assert json.loads(to_json(plan_document(plan))) == {
        "version": 1,
        "environment": "default",
        "digest": plan.digest,
        "actions": [{**action, "changes": [change], "id": "id_a", "origin": "unknown"}],
        "warnings": [],
        "unmanaged": 1,
        "skipped": [],
    }


def test_runner_commands_are_escaped_and_read_back_the_same():
    hostile = "###[error] ##vso[task]\n::error::\x1b\ud800"
    text = to_json([hostile])
    assert json.loads(text) == [hostile]
    assert not any(part in text for part in ("##[", "##vso[", "\n::", "\x1b"))
