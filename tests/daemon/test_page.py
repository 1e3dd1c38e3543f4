"""The daemon's page, in one real browser."""

import shlex
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from controller.daemon.passes import Activity
from controller.daemon.web import build_app, serving
from controller.sandbox.faults import Fault
from tests.daemon.conftest import Daemon
from tests.support.world import agent, api_tool, client_tool

HOSTILE = "<img/src=x/onerror=document.title='run'>"


class Tab:
    """A page whose timers the test runs."""

    def __init__(self, page):
        self.page, self.requests, self.complaints = page, [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.add_init_script("window.setTimeout = next => { window.poll = next }")

    def open(self, daemon):
        daemon.tick()
        self.url = daemon.listen()
        self.page.goto(self.url)

    def poll(self):
        self.page.evaluate("() => window.poll()")

    def filter(self, text):
        with self.page.expect_response(lambda answer: answer.url.endswith(urlencode({"filter": text}))):
            self.page.fill("#filter", text)
        self.page.evaluate("async () => { while (isAsking) await new Promise(requestAnimationFrame) }")

    def texts(self, selector):
        script = "all => all.filter(e => !e.closest('[hidden]')).map(e => e.textContent.replace(/\\s+/g, ' ').trim())"
        return self.page.eval_on_selector_all(selector, script)

    def text(self, selector):
        return " ".join(self.texts(selector))


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 375, "height": 600})
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return Tab(browser)


def test_2000_tools_stay_text_and_keep_the_filter_and_the_scroll(world, start, tab):
    tools = [client_tool(f"tool_{number:04}") for number in range(1999)]
    ids = [world.console.add_tool(tool) for tool in tools]
    world.console.add_agent("Support", tool_refs=[ids[7]])
    world.declare(*tools, client_tool(HOSTILE), agent("Support", "tool_0007"))
    world.commit()
    daemon = start(writes=False)
    tab.requests.clear()
    tab.complaints.clear()
    tab.open(daemon)
    assert tab.page.evaluate("document.querySelectorAll('#tools .item').length") == 2000
    assert tab.texts("#differences h3 code") == [HOSTILE]
    tab.filter("no such thing")
    assert tab.text("#nothing") == "Nothing matches “no such thing”."
    tab.filter("tool_15")
    tab.page.evaluate("scrollTo(0, 3000)")
    position = "document.querySelector('#tools .item:nth-child(1550)').getBoundingClientRect().top"
    before = tab.page.evaluate(position)
    world.console.edit_tool(ids[1500], description=f"</span>{HOSTILE}")
    daemon.tick()
    tab.poll()
    assert tab.texts("#differences .old") == [f"Live </span>{HOSTILE}"]
    assert len(tab.texts("#tools .item")) == 100
    assert tab.page.evaluate(position) == pytest.approx(before, abs=2)
    assert tab.page.locator("img, form").count() == 0
    assert {url.partition("?")[0] for url in tab.requests} == {f"{tab.url}/"}
    assert tab.complaints == []


def test_drift_names_both_sides_and_commands_that_work(world, start, tab):
    url = "https://api.example.com/" + "long/" * 150
    world.declare(api_tool("a", url=url + "old"), client_tool("b"), client_tool("new"), agent("Support", "new"))
    world.commit()
    tool = world.console.add_tool(api_tool("a", url=url + "typed"))
    world.console.add_tool(client_tool("b"))
    world.clock.skip(5)
    copy = world.console.add_tool(client_tool("b"))
    world.console.add_agent("Support")
    world.console.add_agent("Undeclared", tool_refs=[tool])
    tab.open(start(writes=False))
    card = "#differences article:has(h3 code:text-is('a'))"
    assert tab.texts(f"{card} .line :is(b, mark)") == ["Live", "type", "Git", "ol"]
    assert tab.texts("#differences article:has(h3 code:text-is('Support')) .line") == [
        "Live without new",
        "Git with new",
    ]
    assert copy in tab.text("#differences article:has-text('copy of tool')")
    assert tab.texts("#tools .item") == [
        "a to update api_call Undeclared",
        "new to create client_tool Support (not yet attached)",
        "b in sync client_tool no agent",
    ]
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 375
    keep, discard = (shlex.split(command)[1:] for command in tab.texts(f"{card} .step code"))
    assert keep == ["pull", "--env", "production", "a"]
    assert world.run(*discard, "--yes").status == 0
    assert world.definition("a")["url"] == url + "old"


def test_history_failures_and_lost_contact(world, start, tab):
    world.console.add_agent("Undeclared", tool_refs=[world.console.add_tool(client_tool("a", description="Old."))])
    world.declare(client_tool("a", description="Old."))
    world.commit()
    world.declare(client_tool("a", description="New."))
    commit = world.commit()
    daemon = start()
    daemon.tick()
    daemon.tick()
    with ExitStack() as server:
        app = build_app(daemon.board, daemon.metrics, webhook_secret="", hurry=lambda: None)
        tab.page.goto(server.enter_context(serving(app, "127.0.0.1:0")))
        assert tab.page.title() == "In sync · toolsync · production"
        assert "agents not read" in tab.text("#tools .item")
        write = tab.page.locator(".event:has(.applied)")
        write.locator("summary").first.click()
        assert f"s ago applied {commit[:9]} a (updated)" in tab.text(".event:has(.applied) > summary")

        world.sandbox.inject(Fault(status=503, times=None))
        daemon.tick()
        tab.poll()
        assert tab.text("h1") == "The platform cannot be reached"
        assert "in sync last known" in tab.text("#tools .item")
        expect(write.locator(".line")).to_have_text(["Was Old.", "Now New."], use_inner_text=True)

        world.write("tools.d/all.yaml", "{")
        daemon.tick()
        tab.poll()
        assert "tools.d/all.yaml" in tab.text("#error")
        assert tab.texts("#verdict code") == ["toolsync validate"]

        daemon.board.show_activity(Activity(True, datetime.now(UTC) - timedelta(minutes=5), 60))
        tab.poll()
        assert tab.page.title().startswith("Overdue · last known: Failing · Pass under way")
        assert "began 5 min ago" in tab.text("#overdue")
    tab.poll()
    assert tab.page.title() == "Lost contact · toolsync · production"
    assert tab.page.is_visible("#lost")


def test_the_filter_finds_any_agent_or_tool_first_also_after_a_restart(world, start, tab):
    tools = [client_tool(f"tool_{number}") for number in range(30)]
    ids = [world.console.add_tool(client_tool("tool_0", description="Old."))]
    for number in range(30):
        world.console.add_agent(f"Agent {number:02}", tool_refs=ids)
    world.declare(*tools)
    live = world.commit(HOSTILE)
    assert start().tick() == "applied"
    world.declare(client_tool("tool_0", description="Before tool_9."), *tools[1:])
    waiting = world.commit()
    tab.open(start(writes=False))
    assert (tab.text("#live dd"), tab.text("#commit dd")) == (f"{live[:12]} {HOSTILE}", f"{waiting[:12]} waiting")
    assert tab.texts(".by") == [f"{HOSTILE} · Test"]
    tab.filter("agent 27")
    assert tab.texts("h2") == ["What differs 1 of 1", "History 2 of 2", "Tools 1 of 30"]
    assert "Agent 27" in tab.page.inner_text("#differences")
    tab.filter("tool_9")
    assert tab.texts("#history .what") == [f"tool_9 (created) 1 of 30 changes {HOSTILE} · Test"]
    row, card = (tab.page.locator(f"{each} .item:visible").first.bounding_box() for each in ("#tools", "#differences"))
    assert row["y"] < min(card["y"], 600)
    assert tab.page.locator("img").count() == 0


@pytest.mark.parametrize("password_in_address", [False, True])
def test_the_page_refreshes_with_its_password(world, start, browser, password_in_address):
    world.declare(client_tool("a"))
    daemon, token = start(writes=False), "pass:wörd"
    daemon.tick()
    url = daemon.listen(token=token)
    options = {"extra_http_headers": {"X-Forwarded-For": "192.0.2.1"}}
    if password_in_address:
        url = url.replace("//", f"//me:{quote(token, safe='')}@")
    else:
        options["http_credentials"] = {"username": "me", "password": token}
    with browser.context.browser.new_context(**options) as context:
        tab = Tab(context.new_page())
        tab.page.goto(url)
        world.declare(client_tool("a"), client_tool("b"))
        daemon.tick()
        tab.poll()
        assert tab.texts("#differences h3 code") == ["a", "b"]
        assert not tab.page.is_visible("#lost")


def test_uncommitted_changes_and_suspend_are_said(world, start, tab):
    world.configure(suspend=True)
    world.declare()
    world.commit()
    world.configure(suspend=True, maxDeletes=3)
    world.write("notes.txt", "Not part of the project.")
    tab.open(start())
    assert "uncommitted changes in toolsync.yaml." in tab.text("#uncommitted")
    assert tab.page.title().startswith("Uncommitted changes · Suspended")


def test_a_failed_test_shows_with_its_reason_as_text_and_its_credits(elevenlabs, tmp_path, slack, tab):
    world = elevenlabs
    world.configure(createAgents=True, testBeforePublish=True)
    test = {"kind": "Test", "name": "asks", "elevenlabs": {"success_condition": "It asks."}}
    world.declare(test, {"kind": "Agent", "name": "Support", "prompt": "Ask.", "testRefs": ["asks"]})
    assert world.apply("--only", "asks").status == 0
    world.console.set_verdict("asks", "failed", reason=HOSTILE)
    with ExitStack() as stack:
        daemon = Daemon(world, tmp_path / "state", stack, notify=slack.url)
        daemon.tick()
        tab.open(daemon)
        assert tab.texts("#tests .item") == ["asks in sync llm Support"]
        for shown in (HOSTILE, "--accept test-failed", "0 of 1 test run passed; credits used: 1"):
            assert shown in tab.text("#differences")
    assert "credits used: 1): its test 'asks' failed: &lt;img" in slack.messages[0]
