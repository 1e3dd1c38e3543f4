import io
import zipfile

import pytest

from controller.http.pacing import Clock
from controller.platforms.kore.operations import MAX_ARCHIVE_BYTES
from controller.platforms.kore.tool_file import write_tool
from controller.sandbox.faults import Fault
from controller.sandbox.kore.readings import READINGS, Readings
from tests.support.world import agent, api_tool, code_tool

NET = {"name": "net", "type": "number", "description": "Net.", "required": True}
HTTP_TOOL = 'TOOLS:\n  crm() -> object\n    type: http\n    headers:\n      X-Key: "MARK-token"'


def imports(kore):
    return [each.body for each in kore.sandbox.log if each.path.endswith("/import") and each.status == 202]


@pytest.mark.parametrize("reading", [{}, {"archive": "wrapped"}, {"download": "other_origin"}], ids=str)
def test_all_changes_go_in_one_import_that_touches_nothing_else(kore, reading):
    kore.platform.readings, kore.platform.operation_seconds = Readings(**reading), 3
    kore.console.put_tool("crm", HTTP_TOOL)
    kore.console.put_tool("a", write_tool(code_tool("a", code="return 0")))
    kore.console.put_agent("Desk", ["crm() -> object"])
    desk = kore.console.agent_text("Desk")
    kore.configure(prune=True)
    kore.add_sandbox("atoms")
    kore.declare(code_tool("a"), code_tool("b"), api_tool("elsewhere"), agent("Support", "elsewhere"))
    result = kore.apply()
    assert (result.status, result.json["skipped"]) == (0, ["elsewhere", "agent Support"])
    (sent,) = imports(kore)
    assert sorted(sent.pop("files")) == ["tools/a.tools.abl", "tools/b.tools.abl"]
    assert sent == {"layers": ["core"], "conflictStrategy": "merge", "deleteUnmatched": False}
    assert (kore.console.tool_text("crm"), kore.console.agent_text("Desk")) == (HTTP_TOOL, desk)
    assert (kore.platform.keys_seen_elsewhere, "MARK" in result.text) == ([], False)


def test_imports_are_split_only_at_the_limits(kore):
    kore.declare(*(code_tool(f"tool_{number}") for number in range(501)))
    assert kore.apply().status == 0
    assert sorted(len(each["files"]) for each in imports(kore)) == [1, 500]
    kore.sandbox.log.clear()
    kore.platform.most_files = 2
    kore.declare(*(code_tool(name) for name in "abcd"))
    assert (kore.apply().status, [len(each["files"]) for each in imports(kore)]) == (0, [2, 2])


def test_an_import_that_fails_behind_http_200_is_an_error_with_the_vendors_message(kore):
    kore.platform.import_failure = "Syntax error near MARK-literal"
    kore.declare(code_tool("a", code='api_key = "MARK-literal"\nreturn 1'))
    result = kore.apply()
    assert (result.status, kore.tool_names()) == (1, [])
    assert "Syntax error near (masked)" in result.action("a")["reason"]
    assert "MARK" not in result.text


def test_a_platform_that_refuses_tool_files_alone_is_named(kore):
    kore.platform.readings = Readings(tools_alone="refused")
    kore.declare(code_tool("a"))
    assert "the import ended as failed" in kore.apply().action("a")["reason"]


@pytest.mark.parametrize("merge", READINGS["merge"])
def test_a_removed_property_is_gone_or_named(kore, merge):
    kore.platform.readings = Readings(merge=merge)
    kore.console.put_tool("a", write_tool(code_tool("a", parameters=[NET])))
    kore.declare(code_tool("a", parameters=[{**NET, "description": ""}]))
    result = kore.apply()
    assert result.status == (0 if merge == "replaces" else 1)
    assert merge == "replaces" or "parameters.net.description" in result.action("a")["reason"]


def test_someone_elses_import_is_waited_out_and_the_same_change_can_be_made_twice(kore):
    kore.declare(code_tool("a"))
    for _ in range(2):
        kore.sandbox.inject(Fault("POST", "/import$", status=409, times=2))
        assert (kore.apply().status, kore.tool_names()) == (0, ["a"])
        kore.console.delete_tool("a")


def test_the_plan_names_stale_signatures_and_what_does_not_carry_over(kore):
    kore.console.put_tool("a", write_tool(code_tool("a", parameters=[NET])))
    kore.console.put_agent("Stale", ["a(net: number) -> object"])
    kore.console.put_agent("Ready", ["a(net: number, size?: string) -> object"])
    size = {"name": "size", "type": "enum", "values": ["s", "m"]}
    kore.declare(code_tool("a", parameters=[NET, size], includeInArtifacts=True))
    result = kore.plan()
    assert result.action("a")["agents"] == ["Ready", "Stale"]
    assert result.warning_codes == ["not-carried-over", "not-carried-over", "stale-signature"]
    assert "agent 'Stale'" in result.action("a")["reason"]


def test_deletes_need_the_token_read_every_page_and_respect_a_refusal(kore, monkeypatch):
    kore.platform.page_cap = 1
    kore.configure(prune=["z"])
    for name in "abz":
        kore.console.put_tool(name, write_tool(code_tool(name)))
    kore.declare(code_tool("a"))
    with monkeypatch.context() as patch:
        patch.delenv("KORE_API_TOKEN")
        assert "KORE_API_TOKEN" in kore.plan().action("z")["reason"]
    kore.sandbox.inject(Fault("DELETE", status=409))
    assert kore.apply().status == 3
    kore.sandbox.inject(Fault("DELETE", drop=True, lands=True))
    assert (kore.apply().status, kore.tool_names()) == (0, ["a", "b"])


def test_an_unreadable_tool_file_blocks_only_its_own_name(kore):
    kore.configure(prune=True)
    for name in ("a", "odd"):
        kore.console.put_tool(name, "nonsense")
    kore.declare(code_tool("a"), code_tool("b"))
    assert kore.apply().actions == [("update", "a", "blocked"), ("create", "b", "done")]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as file:
        for name, content in files.items():
            file.writestr(name, content)
    return buffer.getvalue()


BAD_ARCHIVES = {
    "not a readable zip": lambda: b"<html>",
    "has no project.json": lambda: zipped({}),
    "is not JSON": lambda: zipped({"project.json": "{"}),
    "lacks a file": lambda: zipped({"project.json": '{"tools": {"a": {"path": "tools/a.tools.abl"}}}'}),
    "unpacks to more than": lambda: zipped({"project.json": "{}", "tools/a.tools.abl": " " * 9 * 2**20}),
    "compression method": lambda: zipped({"project.json": "{}"}, zipfile.ZIP_BZIP2),
    "more than 50,000 files": lambda: b"PK\x01\x02" * 50_001,
    "larger than 64 MiB": lambda: bytes(MAX_ARCHIVE_BYTES + 1),
}


@pytest.mark.wire
@pytest.mark.parametrize("cause", BAD_ARCHIVES)
def test_a_bad_archive_stops_the_run(kore, cause):
    kore.platform.archive_override = BAD_ARCHIVES[cause]()
    kore.declare(code_tool("a"))
    result = kore.apply()
    assert (result.status, kore.writes()) == (1, [])
    assert cause in result.err


@pytest.mark.parametrize("name", ["archive", "tools_alone", "merge"])
def test_the_doctor_tells_the_readings_apart(kore, name):
    for value in READINGS[name]:
        kore.platform.readings = Readings(**{name: value})
        readings = kore.run("doctor", "--write", "--format", "json").json["readings"]
        assert ({each["name"]: each["value"] for each in readings}[name], kore.tool_names()) == (value, [])


def test_the_embedded_sandbox(project):
    project.configure(target="kore", sandbox=True, prune=True)
    project.declare(code_tool("a"))
    assert project.apply().status == 0
    project.declare(code_tool("b"))
    assert project.apply().actions == [("create", "b", "done"), ("delete", "a", "done")]


def test_a_stop_starts_no_further_import_and_does_not_deny_the_one_under_way(kore, monkeypatch):
    monkeypatch.setattr("controller.platforms.kore.client._MOST_FILES", 1)
    clock = Clock()
    monkeypatch.setattr(Clock, "__init__", lambda self: setattr(self, "stop", clock.stop))
    kore.configure(rateLimit=100_000)
    kore.platform.operation_seconds = 3
    kore.declare(*(code_tool(name) for name in "abc"))
    kore.on_request("POST", "/import", clock.stop.set)
    result = kore.apply()
    assert sorted(status for *_, status in result.actions) == ["failed", "skipped", "skipped"]
    assert (result.status, len(imports(kore)), "may have landed" in result.out) == (1, 1, True)
