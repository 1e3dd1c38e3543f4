"""Everything that an environment manages, changed or not, and who uses what. It holds names only."""

from collections import defaultdict

from controller.model.desired import Desired
from controller.model.plan import Plan, action_key
from controller.model.public import Holding
from controller.planning.agents import candidate_rows, edited
from controller.planning.library import Library


def inventory(desired: Desired, plan: Plan) -> tuple[Holding, ...]:
    """As it stands after whatever of `plan` is done."""
    library = Library(plan.observed.tools)
    done = {action.key: action for action in plan.actions if action.status == "done"}
    new_names = {key: action.name for key, action in done.items() if action.kind == "tool"}

    def name_of(reference: str) -> str:
        tool = next(iter(library.resolve(reference)), None)
        key = action_key("tool", tool.name, tool.id) if tool else reference
        return new_names.get(key, tool.name if tool else reference)

    uses: dict[str, list[str]] = {}
    users: dict[str, list[str]] = defaultdict(list)
    for agent in plan.observed.agents.values():
        if agent.head and not agent.row.archived:
            rewrite = done.get(action_key("agent", agent.row.name, agent.row.id))
            lists = edited(agent.head.lists, rewrite.edits if rewrite else {}, {})
            references = [*(each for held in lists.values() for each in held), *(r.target for r in agent.head.fixed)]
            uses[agent.row.id] = sorted(set(map(name_of, references)))
            for name in uses[agent.row.id]:
                users[name].append(agent.row.name)

    undeclared = [action.remote for action in plan.actions if action.verb == "delete" and action.remote]
    types = {tool.name: tool.type for tool in undeclared} | {tool.name: tool.type for tool in desired.tools}
    holdings = [Holding("tool", name, types[name], tuple(sorted(users[name]))) for name in sorted(types)]
    for declared, rows in zip(desired.agents, candidate_rows(desired.agents, plan.observed.agent_rows), strict=True):
        row = rows[0] if len(rows) == 1 else None
        name = declared.name or (row.name if row else declared.label)
        holdings.append(Holding("agent", name, row.workflow if row else "", tuple(uses.get(row.id, ()) if row else ())))
    holdings += [Holding("secret", secret.stored_name, "", ()) for secret in desired.secrets]
    return tuple(holdings)
