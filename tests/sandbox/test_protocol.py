import subprocess
import sys

import pytest

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.kore.platform import KorePlatform
from controller.sandbox.protocol import AgentSeed


@pytest.mark.parametrize(("kind", "duration"), [(AtomsPlatform, "scan_seconds"), (KorePlatform, "operation_seconds")])
def test_create_takes_the_known_readings_and_a_duration(kind, duration):
    chosen = {name: values[-1] for name, values in kind.known_readings.items()}
    platform = kind.create(chosen, 3)
    platform.add_agent("Billing")
    assert vars(platform.readings) == chosen
    assert getattr(platform, duration) == 3
    assert platform.console.agent_names() == ["Billing"]


def test_provide_adds_only_what_is_missing(atoms):
    agents = [AgentSeed("Support"), AgentSeed("Cards", "agent_1", ("fraud",))]
    pinned = {"tool_1": atoms.definition()}
    atoms.platform.provide(agents, pinned)
    changes = atoms.platform.change_count
    atoms.platform.provide(agents, pinned)
    assert atoms.platform.change_count == changes
    assert atoms.console.agent_names() == ["Support", "Cards"]
    assert atoms.console.agent_id("Cards") == "agent_1"
    assert atoms.console.tool("lookup")["toolId"] == "tool_1"


def test_provide_adds_a_new_playbook_to_an_existing_agent(atoms):
    atoms.platform.provide([AgentSeed("Cards", playbooks=("fraud",))], {})
    atoms.platform.provide([AgentSeed("Cards", playbooks=("limits",))], {})
    playbooks = atoms.console.live(atoms.console.agent_id("Cards")).playbooks["playbooks"]
    assert [playbook["id"] for playbook in playbooks] == ["fraud", "limits"]


@pytest.mark.parametrize(("vendor", "other"), [("atoms", "kore"), ("kore", "atoms")])
def test_an_embedded_stand_in_imports_neither_the_server_nor_another_vendor(vendor, other):
    imports = ", ".join(f"controller.sandbox.{name}" for name in (f"{vendor}.platform", "storage", "transport"))
    command = [sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "controller.sandbox.server" not in modules
    assert f"controller.sandbox.{other}" not in modules


@pytest.mark.parametrize("kind", [AtomsPlatform, KorePlatform])
def test_an_imported_agent_and_the_account_outlast_a_restart(kind):
    first, second = kind(), kind()
    first.set_account_id("acme")
    first.import_agent({"name": "Billing", "prompt": "Explain invoices."})
    second.load(first.dump())
    second.import_agent({"name": "Billing", "prompt": "Another."})
    second.add_agent("Billing")
    assert second.dump() == first.dump()
    assert "Explain invoices." in str(second.dump())
    assert "acme" in second.dump().values()
