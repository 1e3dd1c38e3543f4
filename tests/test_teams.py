"""Walks docs/guides/teams.md: its files are written, and its commands run, against two organizations."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve
from tests.support.world import World, api_tool

PAGE = Path(__file__).parents[1] / "docs/guides/teams.md"
API = "https://api.example.com"
LITERAL_KEY = "the-value-in-the-console"


@pytest.fixture
def staging(world, clock, monkeypatch):
    platform = AtomsPlatform(clock=clock.now, organization_id="64b0c0ffee64b0c0ffee0001")
    platform.api_key = "sk_staging_0123456789abcdef"
    monkeypatch.setenv("SMALLEST_STAGING_API_KEY", platform.api_key)
    sandbox = Sandbox(platform)
    with serve(sandbox) as origin:
        second = World(world.root, sandbox, clock)
        second.url = f"{origin}/atoms/v1"
        yield second


@pytest.fixture
def step(world, staging, monkeypatch):
    """Follows one numbered section. Gives what each toolsync command last printed, by the command's name."""
    sections = PAGE.read_text().split("\n## ")[1:]
    (world.root / "toolsync.yaml").unlink()
    (world.root / "tools.d").rmdir()
    monkeypatch.chdir(world.root)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")

    def run(line, printed):
        program, *arguments = shlex.split(line)
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
        elif program == "toolsync":
            # The vendor serves all organizations at one address, and each stand-in has its own.
            with monkeypatch.context() as patch:
                if "--env staging" in line:
                    patch.setenv("SMALLEST_BASE_URL", staging.url)
                result = world.run(*arguments)
            assert result.status == 0, f"{line}\n{result.text}"
            assert LITERAL_KEY not in result.text
            printed[arguments[0]] = result.text
        else:
            world.clock.skip(10)
            for role in ("AUTHOR", "COMMITTER"):
                monkeypatch.setenv(f"GIT_{role}_DATE", f"{int(world.clock.now())} +0000")
            subprocess.run(["sh", "-c", line], check=True)
            world.clock.skip(10)

    def follow(number):
        assert sections[0].startswith(f"{number}. ")
        printed = {}
        for language, block in re.findall(r"^```(sh|yaml)\n(.*?)^```", sections.pop(0), re.M | re.S):
            if language == "yaml":
                heading, _, content = block.partition("\n")
                world.write(heading.removeprefix("# "), content)
            else:
                for line in block.splitlines():
                    run(line, printed)
        return printed

    return follow


def grow_untidily(production):
    production.platform.organization_id = "64b0c0ffee64b0c0ffee0002"
    shared = {"timeout": 8000, "headers": {"X-Client": "voice"}, "auth": {"type": "bearer", "token": "ORDER_API_TOKEN"}}
    order_id = {"name": "order_id", "type": "text", "description": "The order's id.", "required": True}
    lookup = {
        "description": "Find an order by its id.",
        "url": API + "/orders/{{order_id}}",
        "llmParameters": [order_id],
    }
    cancel = {"description": "Cancel the caller's order.", "method": "POST", "url": f"{API}/cancellations"}
    tools = [
        api_tool("get_order_status", **lookup, **shared),
        api_tool("cancel_order", **cancel, **shared),
        api_tool("shipping_quote", headers={"X-Api-Key": LITERAL_KEY}),
        api_tool("growth_survey"),
    ]
    production.console.add_secret("ORDER_API_TOKEN")
    production.console.add_tool(api_tool("list_stores", description="List the stores.", url=f"{API}/stores", **shared))
    return production.console.add_agent("Support", tool_refs=list(map(production.console.add_tool, tools)))


def test_from_an_untidy_account_to_a_restored_hotfix(world, staging, step):
    production, support = world, grow_untidily(world)
    theirs = production.console.tool("growth_survey")

    assert "TOOLSYNC_VAR_shipping_quote_x_api_key" in step(1)["pull"]
    assert "ignore" not in production.git("show", "HEAD", "--", "tools.d")

    assert "20000" in step(2)["diff"]
    assert production.writes() == []

    step(3)
    rehearsal = staging.console.agent_id("Support")
    assert staging.tool_names() == ["cancel_order", "get_order_status", "list_stores", "shipping_quote"]
    assert staging.attached(rehearsal) == ["cancel_order", "get_order_status", "shipping_quote"]
    assert staging.console.secrets() == {"ORDER_API_TOKEN": "the-token-for-staging"}
    assert staging.definition("shipping_quote")["headers"] == {"X-Api-Key": "the-key-for-staging"}
    assert staging.definition("cancel_order")["url"] == "https://staging.example.com/cancellations"

    assert step(4)["plan"].count("12000") == 1
    assert [each["origin"] for each in production.plan("--env", "production").json["actions"]] == ["git"] * 3

    step(5)
    assert "staging-production" in production.git("ls-files", ".github")
    for account, timeouts in ((staging, [12000, 20000]), (production, [12000, 12000])):
        assert [account.definition(name)["timeout"] for name in ("cancel_order", "get_order_status")] == timeouts
    promoted = production.definition("get_order_status")

    def hotfix(message):
        production.commit(message)
        assert production.apply("--env", "production", "--only", "get_order_status").status == 0

    waiting, fixed = (production.root / f"tools.d/{name}.yaml" for name in ("cancel_order", "get_order_status"))
    waiting.write_text(waiting.read_text().replace("the caller's order", "an order"))
    assert "Support" in production.run("list", "--env", "production").out
    assert "Give the order API more time" in production.run("log", "get_order_status", "--env", "production").out
    fixed.write_text(f"{fixed.read_text()}timeout: 25000\n")
    hotfix("Wait longer for an order")
    assert production.definition("get_order_status")["timeout"] == 25000

    assert production.run("restore", "get_order_status", "--env", "production").status == 0
    hotfix("Go back to the shorter wait")
    assert production.definition("get_order_status") == promoted
    assert "extends: orders_api" in (production.root / "tools.d/get_order_status.yaml").read_text()
    assert production.plan("--env", "production").actions == [("update", "cancel_order", "pending")]
    assert production.console.tool("growth_survey") == theirs
    assert "growth_survey" in production.attached(support)
    assert LITERAL_KEY not in production.git("log", "--patch")
