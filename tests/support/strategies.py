"""Generated manifests and untidy accounts. The pools are small, so that names collide and values often agree."""

from dataclasses import dataclass

from hypothesis import strategies as st

from controller.model.desired import MAIN_LIST, Agent, Desired, Secret, Tool
from controller.model.environment import Environment
from controller.model.intended import intended
from controller.platforms import platform_named
from controller.platforms.atoms import Atoms

NAMES = ("orders_get", "orders_cancel", "crm_find", "crm_note")
OLD_NAMES = tuple(f"old_{name}" for name in NAMES)
AGENT_NAMES = ("Support", "Sales", "Billing")
SECRET = "API_TOKEN"

_PARAMETERS = [
    {"name": "id", "type": "text", "description": "The id.", "required": True},
    {"name": "size", "type": "enum", "description": "How big.", "values": ["s", "m"]},
]
_COMMON = {"enabled": st.booleans(), "llmParameters": st.sampled_from([[], _PARAMETERS[:1], _PARAMETERS])}
_OPTIONAL = {
    "api_call": {
        "timeout": st.sampled_from([5000, 8000]),
        "headers": st.sampled_from([{}, {"Authorization": "Bearer one"}, {"Authorization": "Bearer two", "X-A": "1"}]),
        "queryParams": st.sampled_from([[], [{"key": "q", "value": "{{id}}"}, {"key": "token", "value": "three"}]]),
        "requestBody": st.sampled_from(['{"a": 1}', '{"a":true,"__tenant":"t"}', '{"a": {{id}}}']),
        "auth": st.sampled_from([{"type": "none"}, {"type": "bearer", "token": SECRET}]),
    },
    "client_tool": {"timeoutMs": st.sampled_from([1000, 2000]), "fillerPhrases": st.sampled_from([[], ["Wait."]])},
}
_FIELDS = {kind: st.fixed_dictionaries({}, optional=_COMMON | fields) for kind, fields in _OPTIONAL.items()}
_IGNORABLE = ["enabled", "headers", "headers.Authorization", "queryParams.token", "requestBody.a", "auth"]


@dataclass(frozen=True)
class Account:
    """What is on the platform before a run. An agent refers to a tool by its index; one past the end dangles."""

    tools: list[dict]
    agents: dict[str, list[int]]

    def install(self, console):
        console.add_secret(SECRET)
        ids = [*map(console.add_tool, self.tools), "tool_" + "0" * 24]
        for name, indexes in self.agents.items():
            console.add_agent(name, tool_refs=[ids[index] for index in indexes])


@st.composite
def definitions(draw, name):
    kind = "client_tool" if name.endswith("note") else "api_call"
    request = {"method": "POST", "url": "https://api.example.com/x"} if kind == "api_call" else {}
    return {"type": kind, "name": name, "description": "Does it.", **request, **draw(_FIELDS[kind])}


@st.composite
def tools(draw, name):
    definition = draw(definitions(name))
    ignorable = _IGNORABLE if definition["type"] == "api_call" else ["enabled"]
    ignore = tuple(draw(st.lists(st.sampled_from(ignorable), unique=True, max_size=2)))
    return Tool(
        Atoms.type_of(definition),
        definition,
        renamed_from=draw(st.sampled_from([(), (f"old_{name}",)])),
        ignore=ignore,
        create_without=ignore,
        extra=draw(st.sampled_from([{}, {("retries",): 2}])),
    )


def _subsets(items):
    return st.lists(st.sampled_from(items), unique=True) if items else st.just([])


@st.composite
def desired_states(draw):
    names = draw(_subsets(NAMES))
    keeps = st.sampled_from([(), ("crm_*",), ("old_*",)])
    return Desired(
        tools=tuple(draw(tools(name)) for name in names),
        agents=tuple(
            Agent(name, {MAIN_LIST: tuple(draw(_subsets(names)))}, keep=draw(keeps))
            for name in draw(_subsets(AGENT_NAMES[:2]))
        ),
        secrets=draw(st.sampled_from([(), (Secret(SECRET),), (Secret("OTHER", 2),)])),
    )


@st.composite
def accounts(draw, desired):
    """Twins, drift, old names, foreign tools, unknown types and fields, and agents that use any of them."""
    remote = []
    for tool in desired.tools:
        exact = st.just({**intended(tool, None)})
        remote += draw(st.lists(exact | definitions(tool.name) | definitions(f"old_{tool.name}"), max_size=3))
    for name in draw(st.lists(st.sampled_from([*NAMES, *OLD_NAMES, "foreign"]), max_size=3)):
        built_in = st.just({"type": "end_call", "name": name, "description": "Hangs up."})
        remote.append({**draw(definitions(name) | built_in), "vendorField": 1})
    return Account(remote, {name: draw(_subsets(range(len(remote) + 1))) for name in AGENT_NAMES})


def environments():
    prune = st.sampled_from([(), ("*",), ("orders_*",), ("old_*", "crm_*")])
    return st.builds(
        Environment,
        st.just(platform_named("atoms")),
        sandbox=st.just(True),
        prune=prune,
        max_deletes=st.sampled_from([100, None]),
    )
