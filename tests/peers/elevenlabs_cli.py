"""The vendor's CLI pulls what toolsync created. `make peers` runs this, since it installs the CLI with npm."""

import os
import shutil
import subprocess

from bench.elevenlabs import vendor_cli

MANIFESTS = """\
kind: Secret
name: LLM_KEY
---
type: api_call
name: get_order
description: Find an order.
method: GET
url: https://api.example.com/orders/{{id}}
llmParameters: [{name: id, type: text, description: The order's number., required: true}]
---
type: client_tool
name: show_order
description: Show an order.
---
kind: Agent
name: Support line
prompt: |
  Help with orders, and use get_order.
  Quote prices as $${price}.
toolRefs: [get_order]
elevenlabs:
  tags: ["007", "true", "1e3"]
  conversation_config:
    tts: {speed: 1.1}
    language_presets: {de: {overrides: {agent: {first_message: Hallo}}}}
    agent:
      first_message: It costs $${price}.
      prompt:
        built_in_tools:
          transfer_to_agent:
            name: transfer_to_agent
            params: {system_tool_type: transfer_to_agent, transfers: [{agent_id: {agent: Billing}, condition: A bill.}]}
  platform_settings:
    data_collection: {orderNumber: {type: string, description: The order.}}
  workflow:
    nodes: {start_node: {type: start}, show: {type: tool, tools: [{tool_id: {tool: show_order}}]}}
    edges: {go: {source: start_node, target: show, forward_condition: {type: unconditional}}}
---
kind: Agent
name: Billing
prompt: Explain the bill.
elevenlabs:
  conversation_config:
    agent: {prompt: {llm: custom-llm, custom_llm: {url: "https://llm.example.com/v1", api_key: {secret: LLM_KEY}}}}
"""


def test_what_the_cli_pulls_is_imported_as_it_is_live(elevenlabs, monkeypatch, tmp_path):
    """The folder `pulled` that this leaves in its temporary directory is the sample tests/importing/elevenlabs_cli."""
    monkeypatch.setenv("TOOLSYNC_SECRET_LLM_KEY", "value")
    elevenlabs.configure(createAgents=True)
    elevenlabs.write("tools.d/all.yaml", MANIFESTS)
    assert elevenlabs.apply().status == 0
    (pulled := tmp_path / "pulled").mkdir()
    # Nothing else is inherited, so no proxy, stored login or region can send a request elsewhere.
    env = {name: os.environ[name] for name in ("PATH", "ELEVENLABS_BASE_URL", "ELEVENLABS_API_KEY")}
    env |= {"HOME": str(tmp_path), "ELEVENLABS_TELEMETRY": "off", "FERN_CLI_CREDENTIAL_STORE": "file"}
    for command in ("agents init", "agents pull --all", "tools pull --all"):
        subprocess.run([vendor_cli(), *command.split()], cwd=pulled, env=env, input=b"y\n", check=True, timeout=60)
    shutil.rmtree(elevenlabs.root / "tools.d")
    assert "Imported 2 tools and 2 agents." in elevenlabs.run("import", pulled).out
    plan = elevenlabs.plan()
    assert (plan.status, plan.actions) == (0, [])
