"""What declaring agents' settings adds to a run, against the same agents with only their tools and prompts."""

import json

from bench.commands import APPLY, PLAN, measure, medians
from bench.daemon import commit
from bench.elevenlabs import tool_config, workspace
from bench.stage import stage
from controller.model.values import leaves
from tests.support.world import agent

AGENTS, TOOLS, PAIRS = 200, 20, 5
_STEPS = 20


def settings(number, link):
    """Return 500 settings, most of them in a workflow. `link` gives what stands for a tool, from its number."""

    def text(about):
        return f"Ask the caller of shop {number} about {about}, and repeat the answer to be sure of it."

    def node(step):
        place = {"position": {"x": 240.0 * step, "y": 80.0 + number}, "edge_order": [f"edge_{step}"]}
        if step % 3 == 2:
            return {"type": "tool", **place, "tools": [{"tool_id": link((number + step) % TOOLS)}]}
        own = {"tts": {"speed": 0.9, "stability": 0.4}, "turn": {"turn_eagerness": "patient", "turn_timeout": step + 5}}
        speech = {"label": f"Step {step}", "additional_prompt": text(f"step {step}"), "entry_behavior": "auto"}
        return {"type": "override_agent", **place, **speech, "conversation_config": own}

    def edge(step):
        condition = {"type": "llm", "label": f"Done {step}", "condition": text(f"the end of step {step}")}
        return {"source": f"step_{step}", "target": f"step_{(step + 1) % _STEPS}", "forward_condition": condition}

    def criterion(at):
        goal = {"conversation_goal_prompt": text(f"goal {at}"), "use_knowledge_base": False}
        return {"id": f"goal_{at}", "name": f"Goal {at}", "type": "prompt", **goal}

    def system_tool(name):
        tool = {"type": "system", "name": name, "description": text(name), "response_timeout_secs": 20}
        return {**tool, "params": {"system_tool_type": name}}

    def preset(language):
        return {"overrides": {"agent": {"first_message": f"Hello from shop {number}.", "language": language}}}

    prompt = {"llm": "gpt-4.1", "temperature": number % 10 / 10, "max_tokens": 300 + number}
    prompt["built_in_tools"] = {name: system_tool(name) for name in ("end_call", "skip_turn", "language_detection")}
    placeholders = {f"detail_{at}": f"none {number}" for at in range(10)}
    conversation = {
        "asr": {"quality": "high", "keywords": [f"brand {number}-{at}" for at in range(20)]},
        "turn": {"turn_timeout": 5 + number % 7, "turn_eagerness": "normal", "speculative_turn": False},
        "tts": {"model_id": "eleven_flash_v2_5", "voice_id": f"voice{number}", "stability": 0.5, "speed": 1.0},
        "language_presets": {language: preset(language) for language in ("de", "es", "fr", "it", "nl")},
        "agent": {
            "first_message": f"Shop {number}, how can I help?",
            "dynamic_variables": {"dynamic_variable_placeholders": placeholders},
            "prompt": prompt,
        },
    }
    platform = {
        "evaluation": {"criteria": [criterion(at) for at in range(8)]},
        "data_collection": {f"fact_{at}": {"type": "string", "description": text(f"fact {at}")} for at in range(20)},
        "widget": {"text_contents": {f"label_{at}": f"Label {at} of shop {number}" for at in range(65)}},
        "privacy": {"record_voice": number % 2 == 0, "retention_days": 30 + number},
        "call_limits": {"agent_concurrency_limit": 10, "daily_limit": 1000 + number},
    }
    workflow = {
        "nodes": {f"step_{step}": node(step) for step in range(_STEPS)},
        "edges": {f"edge_{step}": edge(step) for step in range(_STEPS)},
    }
    return {"conversation_config": conversation, "platform_settings": platform, "workflow": workflow}


def populate(bare, whole):
    """Fill one workspace. Both projects declare its tools and agents, and only `whole` declares their settings."""
    console = whole.sandbox.platform.console
    names = [tool_config(number)["name"] for number in range(TOOLS)]
    ids = [console.add_tool(tool_config(number)) for number in range(TOOLS)]
    for number in range(AGENTS):
        own = [(number + offset) % TOOLS for offset in range(5)]
        prompt = "".join(f"When the caller of shop {number} asks for record {at}, call {names[at]}.\n" for at in own)
        live = settings(number, ids.__getitem__)
        assert len([*leaves(live)]) == 500
        console.add_agent(f"Agent {number}", tool_ids=[ids[at] for at in own], prompt=prompt, settings=live)
        manifest = agent(f"Agent {number}", *(names[at] for at in own), prompt=prompt)
        path = f"tools.d/agent_{number:03}.yaml"
        bare.declare(manifest, path=path)
        whole.declare({**manifest, "elevenlabs": settings(number, lambda at: {"tool": names[at]})}, path=path)
    bare.env = whole.env
    bare.sandbox = whole.sandbox
    for place in (bare, whole):
        place.configure(target="elevenlabs", rateLimit=10_000)


def _compare(work, bare, whole, changes):
    """Yield the row for the two plans' times, and return the peak memory of the one with settings."""
    pairs = [(measure(whole, PLAN), measure(bare, PLAN)) for _ in range(PAIRS)]
    ours, theirs = medians(pairs, "cpu_seconds")
    megabytes = max(run.megabytes for run, _ in pairs)
    actions = json.loads((whole.root / "plan.json").read_text())["actions"]
    is_right = [change["path"] for action in actions for change in action["changes"]] == changes
    figures = f"{ours:.2f} s of CPU against {theirs:.2f} s without: {ours / theirs:.2f} times"
    yield work, figures, "At most 2 times", is_right and ours <= 2 * theirs
    return megabytes


def _on_elevenlabs():
    with workspace(TOOLS, latency=0, rate_limit=None) as bare, workspace(TOOLS, latency=0, rate_limit=None) as whole:
        populate(bare, whole)
        ours, theirs = (len(measure(place, APPLY).requests) for place in (whole, bare))
        work = f"ElevenLabs: idle apply, {AGENTS} agents with settings"
        yield work, f"{ours} requests against {theirs} without", "No more requests", ours <= theirs
        idle = yield from _compare(f"ElevenLabs: idle plan, {AGENTS} agents of 500 settings", bare, whole, [])
        # Both plans then have a change, and look in Git for its origin.
        for place, old, new in ((whole, "voice_id: voice7", "voice_id: another"), (bare, "When the", "If the")):
            place.git("init")
            commit(place)
            path = place.root / "tools.d/agent_007.yaml"
            path.write_text(path.read_text().replace(old, new))
            commit(place)
        work = f"ElevenLabs: plan, {AGENTS} agents, one setting changed"
        changed = yield from _compare(work, bare, whole, ["elevenlabs.conversation_config.tts.voice_id"])
    megabytes = max(idle, changed)
    yield "Those two plans: memory", f"{megabytes:.0f} MB", "At most 200 MB", megabytes <= 200


def _on_atoms(agents=50):
    with stage(latency=0, rate_limit=None, scan_seconds=0) as place:
        place.configure(rateLimit=10_000)
        block = {"firstMessage": "Hello.", "slmModel": "gpt-4.1", "defaultVariables": {"shop": "Ours"}}
        for number in range(agents):
            place.console.publish_settings(place.console.add_agent(f"Agent {number}"), block)
        counts = []
        for declared in ({"atoms": block}, {}):
            place.declare(*(agent(f"Agent {number}", **declared) for number in range(agents)))
            counts.append(len(measure(place, APPLY).requests))
    ours, theirs = counts
    figures = f"{ours} requests against {theirs} without: {(ours - theirs) / agents:.1f} more an agent"
    yield f"Idle apply, {agents} agents with settings", figures, "At most one more an agent", ours <= theirs + agents


def agent_settings():
    yield from _on_atoms()
    yield from _on_elevenlabs()
