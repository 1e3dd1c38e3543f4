"""What a reviewer should know about changes to tools. Advice never blocks."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from controller.model.credentials import reads_as_secret_name
from controller.model.definitions import host_of, records, secret_of
from controller.model.desired import Definition
from controller.model.observed import Observed
from controller.model.plan import Action, Advice
from controller.model.public import MASK
from controller.model.wording import some
from controller.planning.compare import canonical
from controller.planning.secrets import unversioned


def breaking_changes(action: Action) -> Iterator[Advice]:
    if not (action.remote and action.definition):
        return
    before, after = canonical(action.remote.definition), canonical(action.definition)
    users = f" (used by {some(action.agents, 3)})" if action.agents else ""

    def advice(code: str, what: str) -> Advice:
        return Advice(code, f"'{action.name}' {what}, which can break its callers{users}")

    old, new = _parameters(before), _parameters(after)
    for name, parameter in old.items():
        if name not in new:
            yield advice("parameter-removed", f"loses the parameter '{name}'")
        elif parameter["type"] != new[name]["type"]:
            yield advice("parameter-retyped", f"changes '{name}' from {parameter['type']} to {new[name]['type']}")
        elif lost := sorted(set(parameter.get("values", ())) - set(new[name].get("values", ()))):
            yield advice("enum-value-removed", f"no longer takes {some(lost)} for '{name}'")
    for name, parameter in new.items():
        if parameter.get("required") and not old.get(name, {}).get("required"):
            yield advice("parameter-newly-required", f"now requires '{name}'")
    kept = {variable["variableName"] for variable in after.get("responseVariables", ())}
    for variable in before.get("responseVariables", ()):
        if variable["variableName"] not in kept:
            yield advice("response-variable-removed", f"no longer sets '{variable['variableName']}'")


def secrets_to_new_hosts(actions: Sequence[Action], observed: Observed) -> Iterator[Advice]:
    """Whoever can change a URL can have the platform send a vault secret there."""
    stored = set(map(unversioned, observed.secrets))
    hosts: dict[str, set[str]] = defaultdict(set)
    for tool in observed.tools if stored else ():
        if secret := secret_of(tool.definition):
            hosts[unversioned(secret)].add(host_of(tool.definition))
    for action in actions:
        secret = secret_of(action.definition or {})
        host = host_of(action.definition or {})
        if secret and unversioned(secret) in stored and host not in hosts[unversioned(secret)]:
            known = sorted(hosts[unversioned(secret)])
            so_far = f"so far it goes to {some(known, 3)}" if known else "no library tool uses it so far"
            shown = secret if reads_as_secret_name(secret, observed.secrets) else MASK
            yield Advice("secret-to-new-host", f"'{action.name}' would send the secret {shown} to {host}; {so_far}")


def likely_renames(actions: Sequence[Action]) -> Iterator[Advice]:
    deleted: dict[str, list[str]] = defaultdict(list)
    for action in actions:
        if action.verb == "delete" and action.remote and not action.duplicate:
            for trait in _traits(action.remote.definition):
                deleted[trait].append(action.name)
    for action in actions if deleted else ():
        if action.verb == "create" and action.definition and action.declared and not action.declared.renamed_from:
            alike = (deleted[trait] for trait in _traits(action.definition))
            if old := next((names[0] for names in alike if len(names) == 1), None):
                remedy = f"add 'renamedFrom: [{old}]' to keep its id"
                yield Advice("likely-rename", f"'{action.name}' looks like '{old}' under a new name; {remedy}")


def _parameters(form: Definition) -> dict[str, Definition]:
    return {parameter["name"]: parameter for parameter in records(form.get("llmParameters") or form.get("parameters"))}


def _traits(definition: Definition) -> Iterator[str]:
    """From the strongest sign of being the same tool to the weakest."""
    form = canonical(definition)
    yield json.dumps({**form, "name": None}, sort_keys=True)
    for fields in (("url", "method"), ("description",)):
        if form.get(fields[0]):
            yield json.dumps([form["type"], *(form.get(field) for field in fields)])
