"""What a user would write instead: list, compare and write, one tool at a time, on the vendor's SDK."""

from pathlib import Path

import yaml
from smallestai.atoms.helpers import Tools

library = Tools()
remote = {tool["definition"]["name"]: tool for tool in library.list()["data"]}
for path in sorted(Path("tools.d").glob("*.yaml")):
    for definition in yaml.load(path.read_bytes(), yaml.CSafeLoader):
        found = remote.get(definition["name"])
        if found is None:
            library.create(definition)
        elif any(found["definition"].get(field) != value for field, value in definition.items()):
            library.update(found["toolId"], definition)
