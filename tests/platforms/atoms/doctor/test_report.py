import platform

from controller import __version__
from controller.sandbox.faults import Fault
from tests.support.world import KEY


def test_by_default_it_only_reads_and_needs_no_valid_manifest(world, busy_agent):
    world.configure(organizationId=world.platform.organization_id)
    world.write("tools.d/broken.yaml", "{")
    result = world.run("doctor")
    assert {request.split()[0] for request in world.requests()} == {"GET"}
    assert result.status == 0
    assert f"toolsync {__version__}, Python {platform.python_version()}" in result.out
    assert "references=resolved" in result.out
    assert "toolsync can work with this account." in result.out


def test_nothing_private_shows(world, busy_agent):
    world.platform.organization_id = "MARKED_ORGANIZATION"
    world.configure(organizationId="MARKED_ORGANIZATION")
    texts = [world.run("doctor", "--write", "--format", form).text for form in ("text", "json")]
    said = {"status": False, "errors": [f"MARKED {KEY}; run `toolsync doctor`"]}
    for path, status in [("/diff", 400), ("/draft", 500), ("/revisions/", 302), ("/branches", 403), ("", 401)]:
        world.sandbox.inject(Fault(path=path, status=status, body=said, headers={"x-request-id": "MARKED"}, times=None))
        texts.append(world.run("doctor").text)
        assert str(status) in texts[-1]
    for private in ("MARKED", KEY, "example.com", "127.0.0.1", "6b0000", "6a0000", "production", "Sandbox User"):
        assert private not in "".join(texts)


def test_one_failure_does_not_hide_the_others(world, doctor, busy_agent):
    world.sandbox.inject(Fault(path="^/user$", status=403))
    world.sandbox.inject(Fault(path="^/secret$", status=200, body={"status": True, "data": {}}))
    result = doctor()
    assert (result.status, result.json["version"]) == (1, 1)
    assert [name for name, status in result.checks.items() if status == "failed"] == ["key", "secret list"]
    assert "data of the secret list is not a list" in result.out
    assert result.checks["diffs"] == "ok"


def test_a_history_without_author_ids_is_a_warning(world, doctor, busy_agent):
    draft = {"latest": {"draftRevision": 1}, "editCount": 1, "editHistory": [{"editorName": "Someone"}]}
    world.sandbox.inject(Fault(path="/draft$", status=200, body={"status": True, "data": draft}, times=None))
    result = doctor()
    assert (result.status, result.checks["edit history"]) == (0, "warning")


def test_the_embedded_sandbox_needs_no_key(project):
    project.configure(sandbox=True, organizationId="any")
    result = project.run("doctor", "--write")
    assert result.status == 0
    assert "(embedded sandbox)" in result.out


def test_the_organization_to_configure_is_told_beside_the_report(world):
    result = world.run("doctor")
    assert f'organizationId: "{world.platform.organization_id}"' in result.err
    assert world.platform.organization_id not in result.out
