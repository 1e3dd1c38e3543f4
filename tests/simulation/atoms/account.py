"""The tools that histories declare on Atoms, and the sandbox's own records, read without the client or the planner."""

from copy import deepcopy

from tests.simulation.prompts import PARAMETERS, VALUE, VARIABLE, same_text
from tests.simulation.repository import ENUM, MAIN, NEEDS, OFF
from tests.simulation.routes import Offer
from tests.simulation.settings import GREETING, STABILITY, VARIABLES, VOICE, Layout

FRAUD = "playbooks.fraud"
VARIANTS = {
    "plain": {},
    "slow": {"timeout": 8000},
    "header": {"headers": {"X-Team": "orders"}},
    "body": {"requestBody": '{"a": 1}'},
    "bearer": {"auth": {"type": "bearer", "token": "TOKEN"}},
    "basic": {"auth": {"type": "basic", "username": "TOKEN", "password": "TOKEN"}},
}
LAYOUT = Layout(
    {
        GREETING: "firstMessage",
        VOICE: "synthesizer.voiceConfig.voiceId",
        STABILITY: "synthesizer.consistency",
        VARIABLES: "defaultVariables",
    },
    defaults={VOICE: "nyah", STABILITY: 0.5},
)
_PLACEHOLDER = f"{{{{{VARIABLE}}}}}"


def definition(name, variant="plain", secret="TOKEN_V1", traits=()):
    fields = deepcopy(VARIANTS[variant])
    if "auth" in fields:
        fields["auth"] = {key: value.replace("TOKEN", secret) for key, value in fields["auth"].items()}
    parameters = [{"name": key, "type": "text", "description": "A value."} for key in PARAMETERS if key in traits]
    if ENUM in traits:
        values = ["usual", VALUE] if VALUE in traits else ["usual"]
        parameters.append({"name": ENUM, "type": "enum", "description": "A value.", "values": values})
    if parameters:
        fields["llmParameters"] = parameters
    if VARIABLE in traits:
        fields["responseVariables"] = [{"variableName": VARIABLE, "jsonPath": "$.a"}]
    if OFF in traits:
        fields["enabled"] = False
    request = {"method": "POST", "url": f"https://api.example.com/{_PLACEHOLDER if NEEDS in traits else 'x'}"}
    return {"type": "api_call", "name": name, "description": "Does it.", **request, **fields}


def offer(definition):
    parameters = definition.get("llmParameters") or ()
    words = {word for each in parameters for word in (each["name"], *(each.get("values") or ()))}
    return Offer(
        definition["name"],
        words=frozenset(words & {*PARAMETERS, ENUM, VALUE}),
        sets=frozenset(each["variableName"] for each in definition.get("responseVariables") or ()),
        needs=frozenset([VARIABLE] if _PLACEHOLDER in definition.get("url", "") else ()),
        enabled=definition.get("enabled", True),
    )


def lists_of(config):
    if config.playbooks is None:
        return {MAIN: set(config.tool_refs)}
    playbooks = {f"playbooks.{each['id']}": set(each["toolRefs"]) for each in config.playbooks["playbooks"]}
    return {MAIN: set(config.playbooks["globalToolRefs"]), **playbooks}


def references_of(config):
    return {(name, reference) for name, references in lists_of(config).items() for reference in references}


def prompts_of(config):
    """By the list that each belongs with. A multi-agent's main prompt is there, though no call meets it."""
    playbooks = config.playbooks["playbooks"] if config.playbooks else ()
    return {MAIN: config.prompt, **{f"playbooks.{each['id']}": each["prompt"] for each in playbooks}}


def settings_of(config):
    return LAYOUT.read(config.settings)


def reworded(old, new):
    """The prompts that differ, as the new config has them."""
    before = prompts_of(old)
    return {name: text for name, text in prompts_of(new).items() if not same_text(before[name], text)}


def differ(old, new, declared=(), replaced=()):
    """Tell whether more has changed than references, settings, prompts to a `declared` text, and `replaced` tools."""
    staying = [tool for tool in old.inline_tools if tool in new.inline_tools or tool["name"] not in replaced]
    rest = [
        (inline_tools, each.global_prompt, (each.playbooks or {}).get("verifications"))
        for each, inline_tools in ((old, staying), (new, new.inline_tools))
    ]
    return rest[0] != rest[1] or any(
        not any(name in texts and same_text(texts[name], text) for texts in declared)
        for name, text in reworded(old, new).items()
    )


def essence(definition):
    """The fields that histories vary, with absent, empty and default alike."""
    pairs = {pair["key"]: pair["value"] for pair in definition.get("headersArray") or ()}
    auth = definition.get("auth") or {"type": "none"}
    return (
        offer(definition),
        definition["description"],
        definition.get("timeout", 5000),
        {**(definition.get("headers") or {}), **pairs},
        definition.get("requestBody") or "",
        [auth.get(key) for key in {"none": (), "bearer": ("token",), "basic": ("username", "password")}[auth["type"]]],
    )


def name_of(tool):
    return tool["definition"]["name"]


def tools_named(platform, *names):
    return [tool for tool in platform.tools.values() if name_of(tool) in names]


def agent_named(platform, name):
    return next((agent for agent in platform.agents.values() if agent.name == name), None)


def holders(platform, tool_id):
    """The agents that hold the tool in any head or draft."""
    return [
        agent
        for agent in platform.agents.values()
        for branch in agent.branches.values()
        if tool_id in branch.head.config.references() | branch.working_config.references()
    ]
