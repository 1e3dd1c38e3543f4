"""Works out what callers meet, and what a change to that would break.

A route is one way in which a call can be served: an agent's main prompt, a playbook, a workflow node, and so on.
"""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import field, replace
from functools import cached_property

from controller.model.errors import some
from controller.model.frozen import frozen
from controller.model.mentions import ToolNames, names_apart, names_beside, stands_out, variables_in
from controller.model.observed import Head, RemoteTool, Scope
from controller.model.plan import Write, action_key
from controller.model.target import Target
from controller.model.values import Definition
from controller.planning.library import Library
from controller.planning.losses import lost_with_inline


@frozen()
class Callee:
    """A tool as a route meets it. It keeps its id through a rename, and an inline one has none."""

    tool: RemoteTool
    key: str = ""  # of the write that would change it

    @cached_property
    def is_enabled(self) -> bool:
        return self.tool.tool_type.is_enabled(self.tool.definition)

    @cached_property
    def _form(self) -> Definition:
        return self.tool.tool_type.canonical(self.tool.definition)

    @cached_property
    def parameters(self) -> Mapping[str, Definition]:
        return {each["name"]: each for each in self.tool.tool_type.parameters(self._form)}

    @cached_property
    def results(self) -> list[str]:
        return self.tool.tool_type.results(self._form)

    @cached_property
    def variables(self) -> frozenset[str]:
        return self.tool.tool_type.variables(self.tool.definition)


def written(write: Write) -> Callee:
    """Return a tool as a write leaves it."""
    tool_id = write.previous.id if write.previous else write.key
    return Callee(RemoteTool(write.tool_type, tool_id, write.definition), write.key)


class Toolbox:
    """The library's tools as callers meet them once some writes have landed."""

    def __init__(self, library: Library, current_names: Mapping[str, str], platform: Target) -> None:
        """`current_names` has each declared tool's name, by each name that it has or had."""
        self.must_be_sent = platform.must_be_sent
        """Tells whether a call fails if it lacks a variable."""
        self.declared_names = current_names
        # An agent can have a tool of another type, such as end_call, without a reference to the library's.
        stored = (tool.name for tool in library.tools if tool.type in platform.tool_types)
        self.names = ToolNames({*current_names, *stored})
        self.landed: dict[str, Callee] = {}
        self._library = library
        self._stored = {tool.id: Callee(tool, action_key("tool", tool.name, tool.id)) for tool in library.tools}

    def after(self, writes: Iterable[Write]) -> "Toolbox":
        later = copy(self)
        later.landed = {each.key: written(each) for each in writes if each.kind == "tool" and each.definition}
        return later

    def without(self, key: str) -> "Toolbox":
        other = copy(self)
        other.landed = {each: callee for each, callee in self.landed.items() if each != key}
        return other

    def resolve(self, reference: str) -> list[Callee]:
        """A reference is an id, a name, or the key of a create."""
        if stored := [self._stored[tool.id] for tool in self._library.resolve(reference)]:
            return [self.landed.get(each.key, each) for each in stored]
        created = self.landed.get(reference) or self.landed.get(action_key("tool", reference))
        return [created] if created else []

    def writes_for(self, head: Head) -> list[str]:
        """Return the keys of the landed writes whose tools an agent holds."""
        keys = (callee.key for target in head.targets for callee in self.resolve(target)) if self.landed else ()
        return [key for key in dict.fromkeys(keys) if key in self.landed]


@frozen()
class Route:
    place: str
    instructions: tuple[str, ...]
    own: tuple[str, ...]  # those of its instructions that were written for it
    tools: Mapping[str, Callee]  # by name, where an inline tool wins; some may be switched off
    hidden: Mapping[str, Callee]  # the library tools that lose to an inline one
    lists: tuple[str, ...] = ()  # the agent's lists that it takes tools from

    @cached_property
    def callable(self) -> frozenset[str]:
        """The names of its enabled tools, in lower case."""
        return frozenset(name.casefold() for name, callee in self.tools.items() if callee.is_enabled)

    def names(self, name: str) -> bool:
        return any(names_apart(text, name, self.tools) for text in self.instructions)

    def names_part(self, name: str, tools: Iterable[str]) -> bool:
        """Tell whether it names a parameter or a value of a tool. A plain word counts only beside that tool."""
        return any(stands_out(text, name) or names_beside(text, name, tools) for text in self.instructions)


def _route(head: Head, scope: Scope, toolbox: Toolbox) -> Route:
    references = [*(each for name in scope.lists for each in head.tool_refs.get(name, ())), *scope.read_only_refs]
    library = {callee.tool.name: callee for reference in references for callee in toolbox.resolve(reference)}
    beside = (tool for name in scope.lists for tool in head.replaceable.get(name, ()))
    inline = {tool.name: Callee(tool) for tool in (*head.built_in, *scope.inline_tools, *beside)}
    own = tuple(filter(None, [*map(head.prompts.get, scope.prompts), scope.text]))
    place = f"{scope.place} on branch '{head.branch}'" if head.branch else scope.place
    hidden = {name: callee for name, callee in library.items() if name in inline and not scope.is_overview}
    return Route(
        place, (*own, *filter(None, map(head.prompts.get, scope.inherited))), own, library | inline, hidden, scope.lists
    )


class Routes:
    """All the routes of one head. They share their variables, since those last for a whole call."""

    def __init__(self, head: Head, toolbox: Toolbox) -> None:
        self.head, self.toolbox = head, toolbox
        self.by_place = {route.place: route for route in (_route(head, each, toolbox) for each in head.every_scope())}
        self.callees = [callee for route in self.by_place.values() for callee in route.tools.values()]

    @cached_property
    def used(self) -> frozenset[str]:
        texts = [route.instructions for route in self.by_place.values()]
        of_tools = (callee.variables for callee in self.callees if callee.is_enabled)
        return self.head.variables.used.union(variables_in(texts), *of_tools)

    @cached_property
    def assigned(self) -> frozenset[str]:
        return self.head.variables.assigned.union(*(callee.results for callee in self.callees))


@frozen()
class Break:
    """Something that callers would meet after a change, and should not."""

    code: str
    place: str
    subject: str  # a tool's name, with that of a parameter or a variable if it is about one
    message: str = field(compare=False)  # in which {route} stands for the place and its agent
    sure: bool = field(default=True, compare=False)  # there is evidence of harm
    only_warns: bool = field(default=False, compare=False)
    keys: frozenset[str] = field(default=frozenset(), compare=False)  # of the writes that could be its cause

    def told_of(self, agent: str) -> str:
        return self.message.replace("{route}", f"{self.place} of agent '{agent}'" if self.place else f"agent '{agent}'")


def breaks(before: Routes, after: Routes) -> list[Break]:
    """Return what is broken in `after` and was not in `before`."""
    found = [*_variable_breaks(before, after), *_stale_signatures(before, after)]
    for place, route in after.by_place.items():
        was = before.by_place.get(place, Route(place, (), (), {}, {}))
        found += _tools_out_of_reach(was, route, after.toolbox)
        found += _changed_tools(was, route, before.toolbox)
    return found


def standing_breaks(before: Routes, after: Routes) -> Iterator[Break]:
    """Yield each tool that instructions name though their route cannot call it, and could not before."""
    for place, route in after.by_place.items():
        was = before.by_place.get(place)
        for name in _named_in_vain(route, after.toolbox, ()):
            if was and name in after.toolbox.declared_names and _is_out_of_reach(was, name):
                message = f"{{route}} names '{name}', which it cannot call"
                yield Break("prompt-names-removed-tool", place, name, message, sure=False, only_warns=True)


def _named_in_vain(route: Route, toolbox: Toolbox, others: Iterable[str]) -> list[str]:
    names = {name for text in route.instructions for name in toolbox.names.named_in(text)}
    return sorted(name for name in names.union(others) if _is_out_of_reach(route, name))


def _is_out_of_reach(route: Route, name: str) -> bool:
    return name.casefold() not in route.callable and route.names(name)


def _tools_out_of_reach(was: Route, route: Route, toolbox: Toolbox) -> Iterator[Break]:
    for name in _named_in_vain(route, toolbox, was.tools):
        if _is_out_of_reach(was, name):
            continue
        old, now = was.tools.get(name), route.tools.get(name)
        renamed = next((each for each in route.tools.values() if old and each.key and each.key == old.key), None)
        sure = name.casefold() in was.callable or any(stands_out(text, name) for text in route.own)
        if now:
            fate = "which is switched off"
        elif renamed:
            fate = f"which becomes '{renamed.tool.name}'"
        elif old:
            fate = "which it loses"
        elif sure or name in toolbox.declared_names:
            fate = "which is not attached"
        else:
            continue
        message = f"{{route}} {'still ' if was.names(name) else ''}names '{name}', {fate}"
        keys = frozenset(each.key for each in (old, now) if each)
        yield Break("prompt-names-removed-tool", route.place, name, message, sure, bool(now), keys)


def signature_changes(old: Callee, new: Callee) -> Iterator[tuple[str, str, str, list[str]]]:
    """Yield each change that can break a tool's callers: its code, its subject, what it is, and the names it takes."""
    for name, parameter in old.parameters.items():
        now = new.parameters.get(name)
        if now is None:
            taken = [name.rpartition(".")[2].removesuffix("[]"), *map(str, parameter.get("values", ()))]
            yield "parameter-removed", name, f"loses the parameter '{name}'", taken
        elif parameter["type"] != now["type"]:
            yield "parameter-retyped", name, f"changes '{name}' from {parameter['type']} to {now['type']}", []
        elif now.get("values") and (
            lost := sorted({*map(str, parameter.get("values", ()))} - {*map(str, now["values"])})
        ):
            yield "enum-value-removed", name, f"no longer takes {some(lost)} for '{name}'", lost
    for name, parameter in new.parameters.items():
        if parameter.get("required") and not old.parameters.get(name, {}).get("required"):
            yield "parameter-newly-required", name, f"now requires '{name}'", []
    for variable in old.results:
        if variable not in new.results:
            yield "response-variable-removed", variable, f"no longer sets '{variable}'", []


def could_break(write: Write) -> bool:
    """Tell whether an update could break any route to its tool, whatever that route's instructions are."""
    if not (write.remote and write.definition):
        return True
    old, new = Callee(write.remote), written(write)
    is_alike = (old.tool.name, old.is_enabled, old.variables) == (new.tool.name, new.is_enabled, new.variables)
    return not is_alike or any(signature_changes(old, new))


def _changed_tools(was: Route, route: Route, earlier: Toolbox) -> Iterator[Break]:
    # An inline tool does not follow the rename of a library tool that has its name.
    held = {earlier.declared_names.get(name, name): each for name, each in was.tools.items() if each.tool.id}
    held.update(was.tools)
    for name, new in route.tools.items():
        # A route that gains a tool has instructions that were written for the library's.
        old = held.get(name) or next(iter(earlier.resolve(new.tool.id) if new.tool.id else ()), None)
        if old is None or old.tool is new.tool or not new.is_enabled:
            continue
        change = Break("", route.place, name, "", keys=frozenset([old.key, new.key]))
        for code, part, what, taken in signature_changes(old, new):
            change = replace(change, code=code, subject=f"{name} {part}")
            if named := [each for each in taken if route.names_part(each, (name, old.tool.name))]:
                yield replace(change, message=f"'{name}' {what}, and {{route}} still names {some(named)}", sure=True)
            # A write to one tool is warned of once, however many routes lead to it.
            elif old.tool.id != new.tool.id:
                yield replace(change, message=f"for {{route}}, '{name}' {what}", sure=False)
        if new.tool.id and not old.tool.id and (lost := lost_with_inline(old.tool, new.tool)):
            cause = f"the inline tool '{name}' in {{route}} holds {some(lost, 10)}, which the library's tool would lack"
            message = f"{cause}; give the library's tool the same"
            yield replace(change, code="credential-lost", subject=name, message=message, sure=True)


def _variable_breaks(before: Routes, after: Routes) -> Iterator[Break]:
    def keys(variable: str) -> frozenset[str]:
        callees = (*before.callees, *after.callees)
        return frozenset(each.key for each in callees if variable in each.results or variable in each.variables)

    for variable in sorted(after.used - after.assigned):
        if variable in before.assigned:
            setter = next((each.tool.name for each in before.callees if variable in each.results), "")
            message = f"{{route}} still uses {{{{{variable}}}}}, which none of its tools would set"
            yield Break("response-variable-removed", "", f"{setter} {variable}", message, keys=keys(variable))
        elif variable not in before.used and after.toolbox.must_be_sent(variable):
            cause = f"{{route}} would need {{{{{variable}}}}}, and a call that lacks it fails"
            message = f"{cause}; make every caller send it first"
            if keys(variable):
                message += ", or declare it as a parameter of the tool"
            sure = variable not in after.head.variables.with_placeholder
            yield Break("variable-newly-required", "", variable, message, sure, keys=keys(variable))


def _stale_signatures(before: Routes, after: Routes) -> Iterator[Break]:
    def signature(callee: Callee) -> frozenset[tuple[str, str, bool]]:
        # An agent has no way to repeat a list of values.
        return frozenset(
            (name, "string" if each["type"] == "enum" else each["type"], bool(each.get("required")))
            for name, each in callee.parameters.items()
        )

    if not after.head.signatures:
        return
    known = {callee.tool.name: signature(callee) for callee in before.callees}
    for callee in after.callees:
        name = callee.tool.name
        if name in after.head.signatures and signature(callee) not in (after.head.signatures[name], known.get(name)):
            message = f"{{route}} repeats a signature of '{name}' that no longer fits; update it in the agent first"
            yield Break("stale-signature", "", name, message, keys=frozenset([callee.key]))
