"""Reading only what each commit changed gives what reading each commit afresh gives."""

import random
import subprocess
from contextlib import closing

import pytest

from controller.manifests.loading import PastReader
from controller.model.environment import Environment
from controller.platforms import platform_named
from controller.sources.commit import Commit, Lineage, Objects

AGENT = "kind: agent\nname: A\npromptFile: "
TOOL = "type: client_tool\nname: t\ndescription: "
MANIFESTS = [
    AGENT + "../p.md",
    AGENT + "../shared/p.md",
    TOOL + "One",
    TOOL + "Two",
    "name: t\nextends: base",
    "kind: template\nname: base\ntype: client_tool\ndescription: Three",
    "kind: template\nname: base\ntype: client_tool\ndescription: Four",
    "name: other\nextends: base",
    "kind: template\nname: base\nid: t\ntype: client_tool\ndescription: Five",
    "[",
    TOOL + "${word}",
]
CHOICES = {
    "toolsync.yaml": ["vars: {word: Six}", "vars: {word: Seven}", "vars: {word: Seven, other: x}"],
    "tools.d/a.yaml": [*MANIFESTS, "-> b.yaml", "-> ../shared/c.yaml"],
    "tools.d/b.yaml": MANIFESTS,
    "tools.d/e.yaml": MANIFESTS,
    "tools.d/sub": ["-> ../shared", "text"],
    "tools.d/sub/d.yaml": MANIFESTS,
    "shared/c.yaml": MANIFESTS,
    "shared/p.md": ["One", "Two"],
    "p.md": ["Three", "Four", "-> shared/p.md", "-> ../outside.md"],
}


@pytest.mark.parametrize("folder", ["", "deep/project/"])
def test_following_the_changes_equals_reading_afresh(tmp_path, folder):
    chance, stream = random.Random(folder), ""
    for number in range(250):
        stream += f"commit refs/heads/main\ncommitter A <a@example.com> {number} +0000\ndata 0\n"
        for path in chance.sample(list(CHOICES), chance.choice([1, 1, 2])):
            text = chance.choice(CHOICES[path])
            mode, text = ("120000", text[3:]) if text.startswith("->") else ("100644", text)
            written = f"M {mode} inline {folder}{path}\ndata {len(text)}\n{text}\n"
            stream += written if chance.random() < 0.8 else f"D {folder}{path}\n"
    subprocess.run(["git", "init", "--quiet", "--bare"], cwd=tmp_path, check=True)
    subprocess.run(["git", "--git-dir=.", "fast-import", "--quiet"], cwd=tmp_path, input=stream.encode(), check=True)
    arguments = Environment(platform_named("atoms")), {}, {"A", "t"}
    reader, followed, last, seen = PastReader(*arguments), 0, "", set()
    with closing(Objects(tmp_path)) as objects:
        for commit, _ in Lineage(tmp_path, "main", folder).commits():
            fresh, declared = Commit(objects, commit.id, folder), reader.read(commit)
            assert commit.manifest_paths() == fresh.manifest_paths()
            assert declared == PastReader(*arguments).read(fresh)
            seen |= {tool.definition["description"] for tool in declared.tools} if declared else set()
            followed += commit.changed_since(last) is not None
            last = commit.id
    assert followed > 100
    assert seen >= {"One", "Two", "Three", "Four", "Six", "Seven"}
