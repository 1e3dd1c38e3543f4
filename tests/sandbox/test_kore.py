import io
import json
import zipfile

import httpx
import pytest

from controller.sandbox.gateway import Sandbox
from controller.sandbox.kore.platform import KorePlatform
from controller.sandbox.kore.project import MOST_OPERATIONS
from controller.sandbox.kore.readings import READINGS, Readings
from controller.sandbox.transport import SandboxTransport
from tests.support.stored import open_sandbox

ORIGIN = "http://127.0.0.1:8765"
PROJECT = "/api/public/v1/projects/p"
TOOLS = "/api/projects/p/tools"
KEY = {"x-api-key": "key"}
USER = {"authorization": "Bearer token", "origin": ORIGIN}
PATH = "tools/add_tax.tools.abl"
TOOL = r"""TOOLS:
  add_tax(net: number, region: string = "a, b", extra?: object) -> {gross: number}
    description: "Add \"sales\" tax."
    type: sandbox
    runtime: "javascript"
    timeout: 5000
    params:
      extra:
        schema: "{\"type\":\"object\"}"
    code: |
      const rate = 1.2;

      return { gross: $net * rate };"""


class Kore(KorePlatform):
    def __init__(self):
        self.now = 0
        super().__init__(clock=lambda: self.now)
        self.http = httpx.Client(base_url=ORIGIN, transport=SandboxTransport(Sandbox(self)))

    def send(self, files=None, headers=KEY, **body):
        body = {"files": files or {PATH: TOOL}, "conflictStrategy": "merge", **body}
        return self.http.post(f"{PROJECT}/import", json=body, headers=headers)

    def report(self, started):
        answer = self.http.get(started.json()["statusUrl"], headers=KEY)
        assert (started.status_code, answer.status_code, answer.json()["success"]) == (202, 200, True)
        return answer.json()["data"]

    def export(self):
        return self.report(self.http.post(f"{PROJECT}/export", json={"format": "zip"}, headers=KEY))["downloadUrl"]


@pytest.fixture
def kore():
    return Kore()


def test_readings_list_the_default_first_and_refuse_others():
    assert Readings(**{name: values[0] for name, values in READINGS.items()}) == Readings()
    with pytest.raises(ValueError, match="merge"):
        Readings(merge="deep")


@pytest.mark.parametrize(("reading", "folder"), [("flat", ""), ("wrapped", "sandbox-project/")])
def test_an_import_shows_in_the_export(kore, reading, folder):
    kore.readings = Readings(archive=reading)
    kore.console.put_agent("Billing")
    assert kore.report(kore.send({PATH: TOOL + "\n"}))["applied"]["created"] == 1
    archive = zipfile.ZipFile(io.BytesIO(kore.http.get(kore.export(), headers=KEY).content))
    assert archive.namelist() == [folder + p for p in ("project.json", "abl.lock", PATH, "agents/billing.agent.abl")]
    assert archive.read(folder + PATH).decode() == TOOL
    assert json.loads(archive.read(folder + "project.json"))["tools"] == {"add_tax": {"path": PATH}}


@pytest.mark.parametrize("reading", READINGS["comments"])
@pytest.mark.parametrize("merge", READINGS["merge"])
def test_comment_lines_are_accepted_anywhere(kore, reading, merge):
    kore.readings = Readings(comments=reading, merge=merge)
    plain = TOOL.replace("      const", "      # part of the code\n      const")
    commented = f"# top\n{plain}\n    # end"
    for line in ("  add_tax(", "    type:", "      extra:", "        schema:"):
        commented = commented.replace(f"\n{line}", f"\n# margin\n      # indented: |\n{line}")
    kore.console.put_tool("add_tax", commented)
    assert kore.report(kore.send({PATH: commented}))["errors"] == []
    archive = zipfile.ZipFile(io.BytesIO(kore.http.get(kore.export(), headers=KEY).content))
    assert archive.read(PATH).decode() == (commented if reading == "kept" else plain)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# only a comment", "line 1: expected TOOLS:"),
        ("# top\nTOOLS:", "line 3: expected a signature"),
        ("# top\n\n" + TOOL.replace("add_tax", "other"), "line 4: other belongs in one file"),
        ("# top\n" + TOOL.replace("5000", "5000 # inline"), "line 7: timeout must be"),
    ],
)
def test_an_error_counts_the_comment_lines(kore, text, problem):
    (error,) = kore.report(kore.send({PATH: text}))["errors"]
    assert error["message"].startswith(f"{PATH}: {problem}")


def test_a_comment_does_not_hide_an_agents_tool(kore):
    kore.console.put_tool("add_tax", TOOL)
    kore.console.put_agent("Billing", text="AGENT: Billing\nTOOLS:\n# taxes\n  add_tax(net: number) -> object")
    (tool,) = kore.http.get(TOOLS, headers=USER).json()["data"]
    assert kore.http.delete(f"{TOOLS}/{tool['id']}", headers=USER).status_code == 409


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("TOOLS:", "tools:"),
        ("add_tax", "other"),
        ("net: number", "net: float"),
        ('"a, b"', "bare"),
        (r"\"sales\"", '"sales"'),
        ("    timeout", "     timeout"),
        ("5000", "5s"),
        ("javascript", "ruby"),
        ("      extra:", "      other:"),
        (r"\"type\"", "type"),
        ("      return", "return"),
    ],
)
def test_one_bad_file_fails_the_whole_import(kore, good, bad):
    files = {"tools/fine.tools.abl": TOOL.replace("add_tax", "fine"), PATH: TOOL.replace(good, bad)}
    (error,) = kore.report(kore.send(files))["errors"]
    assert error["message"].startswith(f"{PATH}: line ")
    assert kore.console.tool_names() == []


@pytest.mark.parametrize(
    ("switch", "value"), [("import_failure", "No room"), ("readings", Readings(tools_alone="refused"))]
)
def test_a_failure_hides_behind_200(kore, switch, value):
    setattr(kore, switch, value)
    assert kore.report(kore.send())["status"] == "failed"
    assert kore.console.tool_names() == []


@pytest.mark.parametrize(("reading", "kept"), [("replaces", ""), ("keeps_properties", "\n    side_effects: true")])
def test_merge(kore, reading, kept):
    kore.readings = Readings(merge=reading)
    kore.console.put_tool("add_tax", TOOL.replace("5000", "9\n    side_effects: true"))
    kore.send()
    assert kore.console.tool_text("add_tax") == TOOL + kept


@pytest.mark.parametrize("body", [{"deleteUnmatched": True}, {"conflictStrategy": "replace"}])
def test_dangerous_options_really_delete(kore, body):
    kore.console.put_agent("Billing")
    kore.console.put_tool("old", "anything")
    kore.send(**body)
    assert (kore.console.tool_names(), kore.console.agent_names()) == (["add_tax"], [])


@pytest.mark.parametrize(
    ("switch", "value", "status"),
    [
        ("api_key", "other", 401),
        ("project_id", "other", 404),
        ("most_files", 0, 413),
        ("most_file_bytes", 10, 413),
        ("most_request_bytes", 10, 413),
    ],
)
def test_refusals(kore, switch, value, status):
    setattr(kore, switch, value)
    answer = kore.send()
    assert (answer.status_code, answer.json()["success"]) == (status, False)


@pytest.mark.parametrize("body", [{"dryRun": True}, {"deleteUnmatched": 0}, {"files": {PATH: 1}}])
def test_a_bad_body_is_refused(kore, body):
    assert kore.send(**body).status_code == 400


def test_operations_follow_the_clock_and_idempotency_keys(kore):
    kore.operation_seconds = 4
    keyed = {**KEY, "idempotency-key": "once"}
    started = kore.send(headers=keyed)
    assert kore.send(headers=keyed).json() == started.json()
    assert kore.send().status_code == 409
    for status in ("queued", "validating", "staging", "activating", "completed"):
        assert kore.report(started)["status"] == status
        assert bool(kore.console.tool_names()) == (status == "completed")
        kore.now += 1
    assert kore.send(headers=keyed, layers=["core"]).status_code == 409


def test_old_operations_are_dropped(kore):
    first = kore.send()
    for _ in range(MOST_OPERATIONS):
        kore.send()
    assert len(kore.operations) == MOST_OPERATIONS
    assert kore.http.get(first.json()["statusUrl"], headers=KEY).status_code == 404


def test_downloads(kore):
    kore.archive_override = b"junk"
    assert kore.http.get(kore.export()).status_code == 401
    kore.readings = Readings(download="other_origin")
    url = kore.export()
    assert url.startswith("http://localhost:8765/")
    assert (kore.http.get(url).content, kore.keys_seen_elsewhere) == (b"junk", [])
    assert kore.http.get(url + "0", headers=KEY | USER).status_code == 403
    assert kore.keys_seen_elsewhere == ["key", "token"]
    kore.download_origin = "https://files.invalid"
    assert kore.export().startswith("https://files.invalid/")


def test_listing_and_deleting(kore):
    kore.page_cap = 1
    kore.console.put_tool("add_tax", TOOL)
    kore.console.put_tool("not_a_tool", "anything")
    kore.console.put_agent("Billing", ["add_tax(net: number) -> object"])
    pages = [kore.http.get(f"{TOOLS}?page={page}&limit=200", headers=USER).json() for page in (1, 2)]
    assert [page["pagination"]["hasMore"] for page in pages] == [True, False]
    used, unused = (f"{TOOLS}/{page['data'][0]['id']}" for page in pages)
    assert kore.http.delete(unused, headers=KEY).status_code == 401
    assert kore.http.delete(unused, headers={"authorization": "Bearer token"}).status_code == 403
    assert [kore.http.delete(path, headers=USER).status_code for path in (used, unused, unused)] == [409, 200, 404]


def test_the_state_survives_storage(kore, tmp_path):
    with open_sandbox(tmp_path / "kore.json", kore):
        kore.send()
        kore.console.put_agent("Billing")
    restored = KorePlatform()
    with open_sandbox(tmp_path / "kore.json", restored):
        assert restored.console.tool_text("add_tax") == TOOL
    with pytest.raises(TypeError):
        restored.load({"tools": {}, "agents": {"Billing": 1}, "tools_created": 0})
    assert restored.dump() == kore.dump()
