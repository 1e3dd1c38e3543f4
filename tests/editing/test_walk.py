import re
import shlex
import subprocess
from pathlib import Path

from tests.support.world import api_tool

PAGE = Path(__file__).parents[2] / "docs/guides/adopting.md"


def test_the_documented_walk(world, monkeypatch):
    (world.root / "toolsync.yaml").unlink()
    (world.root / "tools.d").rmdir()
    monkeypatch.chdir(world.root)
    tool_id = world.console.add_tool(api_tool("get_order_status"))
    world.console.add_agent("Support", prompt="Use get_order_status.", tool_refs=[tool_id])
    sales = world.console.add_agent("Sales", prompt="Use quote.", inline_tools=[api_tool("quote")])
    for line in "".join(re.findall(r"^```sh\n(.*?)^```", PAGE.read_text(), re.M | re.S)).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "toolsync":
            result = world.run(*arguments)
            assert result.status == 0, f"{line}\n{result.text}"
        else:
            subprocess.run(["sh", "-c", line], check=True)
    assert world.tool_names() == ["get_order_status", "quote"]
    assert (world.root / "tools.d/agent-support.md").read_text() == "Use get_order_status.\n"
    assert world.attached(sales) == ["quote"]
