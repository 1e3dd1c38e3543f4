import re
import runpy
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
PAGES = [*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").rglob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_current():
    reference = runpy.run_path(REPOSITORY / "scripts/command_reference.py")["reference"]()
    assert (REPOSITORY / "docs/reference/commands.md").read_text() == reference, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_has_every_page(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    assert page.name == "README.md" or f"{page.name})" in (REPOSITORY / "README.md").read_text()


def test_every_warning_code_is_explained():
    source = "".join(path.read_text() for path in (REPOSITORY / "controller").rglob("*.py"))
    codes = {*re.findall(r'[Aa]dvice\(\s*"([a-z-]+)"', source), *re.findall(r'Problem\(.*, "([a-z-]+)"\)', source)}
    explained = "".join(page.read_text() for page in PAGES)
    assert len(codes) > 15
    assert {code for code in codes if f"`{code}`" not in explained} == set()


def test_the_readme_shows_a_real_plan(project):
    shutil.copytree(REPOSITORY / "tools.d", project.root / "tools.d", dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "toolsync.yaml", project.root)
    project.apply()
    manifest = project.root / "tools.d/orders/start_return.yaml"
    manifest.write_text(manifest.read_text().replace("timeout: 8000", "timeout: 12000"))
    assert f"$ toolsync plan\n{project.run('plan').out}" in (REPOSITORY / "README.md").read_text()
