"""Kore.ai: tools known by name, read by export, written by imports that land later, and never renamed in place."""

import re
from contextlib import suppress
from itertools import permutations, product
from typing import ClassVar

from controller.platforms.kore.code_tool import KORE_CODE_TOOL
from controller.sandbox.kore.abl import tools_named, write_agent
from controller.sandbox.kore.platform import KorePlatform
from controller.sandbox.kore.project import Operations, Outcome, RefusedError
from controller.sandbox.kore.readings import READINGS, Readings
from controller.sandbox.protocol import Request
from tests.simulation import verdicts
from tests.simulation.adapter import Adapter, Stored
from tests.simulation.choices import FAULTS, Odds, table
from tests.simulation.ledger import PERSON
from tests.simulation.repository import FOREIGN_NAMES, NAMES, THIS, Commit
from tests.simulation.safety import Conduct
from tests.simulation.sync import Gap
from tests.simulation.verdicts import Violation

# In place of a name in an act: the old name of the last rename that a run has worked on.
OLD = "old"
_VARIANTS = {"plain": {}, "slow": {"timeout": 8000}, "rewritten": {"code": "return 2"}}
_FILE = """TOOLS:
  {name}() -> object
    description: "{description}"
    type: sandbox
    runtime: "python"
    timeout: {timeout}
    memory_mb: 128
    code: |
      {code}"""
_FIELDS = re.compile(r'description: "(.*?)".*timeout: (\d+).*(return \d)', re.DOTALL)
_TEAMMATES_IMPORT_SECONDS = 8


def _definition(name, variant="plain", secret=None, traits=()):
    fields = {"name": name, "description": "Does it.", "language": "python", "timeout": 5000, "code": "return 1"}
    return {"type": "code_tool", "parameters": [], **fields, **_VARIANTS[variant]}


def _acts(names):
    return [
        (4, product(["edit_tool", "import_tool", "delete_tool", "replace_tool"], names)),
        (2, product(["add_tool"], names, ["plain", "slow"])),
        (0.5, product(["hold_tool"], names)),
    ]


_CHANGES = table(
    (4, product(["declare"], NAMES, _VARIANTS)),
    (2, (("rename", *pair) for pair in permutations(NAMES, 2))),
    # Most pairs make no rename. These do, from the first commit on.
    (3, product(["rename"], NAMES[:2], NAMES[2:])),
    (2, product(["remove"], NAMES)),
    (0.5, [("borrow",)]),
)
_ACTS = table(*_acts(NAMES + FOREIGN_NAMES), *_acts([OLD]))
_MEDDLING = [(verb, name) for verb in ("edit_tool", "replace_tool", "delete_tool") for name in (THIS, OLD)]
_WAITS = [("import", "409"), ("import", "409"), ("import", "429"), ("delete", "423"), ("ids", "503"), ("ids", "429")]
_ODDS = Odds(
    # A platform that refuses every import stops all work, so it gets few histories.
    readings=READINGS | {"tools_alone": ("accepted",) * 15 + ("refused",), "comments": ("kept", "kept", "dropped")},
    main_changes=_CHANGES,
    changes=_CHANGES,
    acts=_ACTS,
    moments=table(
        (6, product(["import", "poll import", "ids", "delete"], [0, 0, 1])),
        (4, product(["export", "poll export", "download"], range(4))),
        (2, product(["any"], range(24))),
    ),
    troubles=table((7, FAULTS), (1.5, ["crash"]), *_acts([THIS, OLD]), (1, _ACTS[::7])),
    ambushes=table(
        (4, ([(kind, 0, fault), (kind, 0, act)] for kind, fault in _WAITS for act in _MEDDLING)),
        (2, ([(write, 0, what)] for write in ("import", "delete") for what in ("lost answer", "crash"))),
        (1, ([("export", 1, ("import_tool", THIS))],)),
        (1, ([("import", 0, "outage")], [("import", 0, "400")])),
        (1, ([("poll import", 0, act)] for act in _MEDDLING)),
    ),
    weather=[("import_failure", "broken"), ("import_failure", None), ("operation_seconds", 30)],
)


class _People:
    """What people do in the console. An act that makes no sense at that moment does nothing."""

    def __init__(self, platform, record):
        self._platform = platform
        self._record = record
        self._serial = 0
        self.meanings = {THIS: "orders_get", OLD: "orders_get"}

    def act(self, verb, name, *arguments):
        self._serial += 1
        self._platform.finish_due_operations()
        getattr(self, f"_{verb}")(self.meanings.get(name, name), *arguments)
        self._record()

    def _add_tool(self, name, variant):
        if name not in self._platform.tools:
            self._platform.put_tool(name, _FILE.format(**_definition(name, variant)))

    def _edit_tool(self, name):
        """Makes the tool if it is missing."""
        self._add_tool(name, "plain")
        edited = re.sub('description: ".*"', f'description: "Edit {self._serial}."', self._platform.tools[name].text)
        self._platform.put_tool(name, edited)

    def _delete_tool(self, name):
        if name in self._platform.tools:
            self._platform.delete_tool(name)

    def _replace_tool(self, name):
        self._delete_tool(name)
        self._record()
        self._edit_tool(name)

    def _import_tool(self, name):
        """An edit by an import of their own. Until it lands, the platform answers any other with 409."""

        def land():
            self._serial += 1
            self._edit_tool(name)
            self._record()
            return Outcome()

        request, now = Request("POST", "/import", {}, {}, b"{}"), self._platform.clock()
        with suppress(RefusedError):
            Operations.start(self._platform.operations, "import", request, land, now, _TEAMMATES_IMPORT_SECONDS)

    def _hold_tool(self, name):
        self._platform.put_agent(f"Other_{self._serial}", write_agent(f"Other_{self._serial}", [f"{name}() -> object"]))


class _RenameConduct(Conduct):
    def judge_tool_write(self, write, basis):
        super().judge_tool_write(write, basis)
        for new, old in self._run.commit.old_names.items():
            if write.after is None and write.tool_id == old and not self._others_wrote(new):
                self._judge_end_of_rename(write, self._adapter.tools().get(new), basis)

    def _others_wrote(self, name):
        return any(each.tick > self.began_tick and each.actor is not self._run for each in self._ledger.writes_to(name))

    def _judge_end_of_rename(self, write, new, basis):
        old = write.before
        if new is None:
            raise Violation(verdicts.NO_LOST_TOOL, f"{old.name} is gone, and nothing has taken its place")
        self._counts["reached: the delete of a rename"] += 1
        born = self._birth(old.name)
        new_born = self._birth(new.name)
        if self._run.commit.prunes(self._environment, old.name) or not born or born.actor is not PERSON:
            return
        since = [each for each in self._ledger.writes_to(old.name)[:-1] if each.tick > born.tick]
        # If a run has written it since, or it came before the new tool, it is the one that was renamed.
        if any(each.actor is not PERSON for each in since) or (new_born and new_born.tick > born.tick):
            return
        # Where no mark tells them apart, an exact copy goes, since nothing is lost with it.
        forms = [new, *(each.before for each in self._ledger.writes_to(new.name) if each.actor is self._run)]
        # An edit that landed after the run's last listing is judged as any other lost edit is.
        seen = next((each.before for each in since if basis.window(each)), old)
        if not any(form and form.essence == seen.essence and not self._adapter.mark(form) for form in forms):
            # One that is made again just as the plan saw it cannot be told from the first.
            window = verdicts.BEFORE_TOOL_WRITE
            self._excuse(window, born.tick > self._planned_tick, verdicts.ONLY_DECLARED, f"their {old.name} is gone")

    def _birth(self, name):
        return next((each for each in reversed(self._ledger.writes_to(name)) if each.before is None), None)


def _an_import_of_tools_alone(simulation, run, action):
    return simulation.platform.readings.tools_alone == "refused"


class KoreAdapter(Adapter):
    name = "kore"
    odds = _ODDS
    landmarks = ("writes: import", "reached: an import answered 409", "reached: the delete of a rename")
    # A delete takes two requests, at one a second.
    queue_seconds = 2.5
    conduct_type = _RenameConduct
    kinds: ClassVar = {
        "export": "POST .*/export",
        "poll export": "GET .*/export/.*",
        "download": r"GET .*\.zip",
        "import": "POST .*/import",
        "poll import": "GET .*/import/.*",
        "ids": "GET .*/tools",
        "delete": "DELETE .*",
    }
    writes = ("import", "delete")
    causes: ClassVar = {"neither project.json nor an agent": _an_import_of_tools_alone}

    def __init__(self, simulation, readings, background_seconds):
        super().__init__(simulation)
        self.platform = KorePlatform(Readings(**readings), clock=lambda: simulation.now)
        self.platform.operation_seconds = background_seconds
        for name in ("orders_get", "orders_list", *FOREIGN_NAMES):
            self.platform.put_tool(name, _FILE.format(**_definition(name)))
        self.platform.console.put_agent("Support", ["crm_find() -> object"])
        self.people = _People(self.platform, lambda: simulation.ledger.record(PERSON))
        self.platform.operations.start = self._start
        self._serving = None
        self._exported_at, self._export_began, self._last_request_at = {}, {}, {}

    def first_commit(self):
        return Commit(KORE_CODE_TOOL, _definition)

    def tools(self):
        tools = self.platform.tools.items()
        return {name: Stored(name, name, _FIELDS.search(tool.text).groups(), tool) for name, tool in tools}

    def essence(self, definition):
        return definition["description"], str(definition["timeout"]), definition["code"]

    def holders(self, tool_id):
        return [agent for agent, text in self.platform.agents.items() if tool_id in tools_named(text)]

    def mark(self, tool):
        """What the comment that a rename leaves on a tool says, if an export shows it."""
        found = self.platform.readings.comments == "kept" and re.match("# toolsync: (.*)", tool.record.text)
        return found and found[1]

    def targets(self, kind, request):
        if kind == "import":
            return [re.fullmatch(r"tools/(\w+)\..*", path)[1] for path in request.json["files"]]
        if kind == "delete":
            return [name for name, tool in self.platform.tools.items() if request.path.endswith(f"/{tool.id}")]
        # Ids are looked up between the check and the delete, of a tool that the request does not name.
        return list(self.platform.tools) if kind == "ids" else []

    def answer(self, run, kind, request):
        self._serving = run
        if kind == "export":
            self._export_began.setdefault(run, self._last_request_at.get(run, run.conduct.began_at))
        self._last_request_at[run] = self.simulation.now
        response = self.simulation.sandbox.handle(request)
        if kind == "download" and response.status == 200:
            tick = self._exported_at[request.path.rpartition("/")[2].removesuffix(".zip")]
            run.conduct.note_listing(tick, self.simulation.now - self._export_began.pop(run))
            run.conduct.note_planned(tick)
        elif kind == "delete" and self.platform.tools.keys() != self.simulation.ledger.tools.keys():
            self.simulation.landed(run, kind, run.conduct.basis())
        self.simulation.counts["reached: an import answered 409"] += (kind, response.status) == ("import", 409)
        return response

    def calm(self):
        self.platform.import_failure = None
        self.platform.operation_seconds = min(self.platform.operation_seconds, 1)

    def catch_up(self):
        self.platform.finish_due_operations()

    def point_people_at(self, kind, request):
        if kind in self.writes and (names := self.targets(kind, request)):
            self.people.meanings[THIS] = names[0]
        for old in self._serving.commit.old_names.values() if self._serving else ():
            self.people.meanings[OLD] = old

    def gaps(self, run):
        for new, old in run.commit.old_names.items():
            if any(self.mark(tool) == f"replaced by {new}" for tool in self.named(old)):
                yield Gap("tool", old, frozenset({old, new}))

    def _start(self, kind, request, work, now, seconds):
        """Follow an operation to the moment at which it takes effect, which may be after its run has died."""
        run, basis = self._serving, self._serving.conduct.basis()

        def followed():
            outcome = work()
            if kind == "export":
                self._exported_at[operation.id] = self.simulation.ledger.tick
            elif not outcome.errors:
                self.simulation.landed(run, kind, basis)
            return outcome

        operation = Operations.start(self.platform.operations, kind, request, followed, now, seconds)
        return operation
