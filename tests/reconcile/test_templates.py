from tests.support.world import api_tool


def test_a_change_to_a_template_comes_from_git_and_is_not_held(world):
    world.configure(onDrift="hold")
    world.declare({"extends": "base", "name": "a"})
    for timeout in (2000, 3000, 4000):
        world.declare(api_tool("base", kind="Template", timeout=timeout), path="tools.d/templates.yaml")
        world.commit()
        if timeout == 2000:
            world.apply()
    assert world.plan().action("a")["origin"] == "git"
    world.apply()
    assert world.definition("a")["timeout"] == 4000
