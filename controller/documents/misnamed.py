"""Recognizes a file that was meant for toolsync, but has a name or a language that it does not read."""

import re

from controller.documents.files import has_file
from controller.documents.text import to_text
from controller.model.desired import CONFIG_FILE, SourceTree
from controller.model.errors import Location, Problem, refuse
from controller.model.regex import regex

_NOT_READ = "this file is not read"
# Notepad and TextEdit add these. An ending such as .bak, .orig or ~ marks a file that was set aside on purpose.
_ADDED = (".txt", ".TXT", ".rtf", ".txt.txt")
_MANIFEST = regex(
    r"(?P<meant>.+\.(?:ya?ml|json))(?:(?:\.(?:txt|rtf))+|[ .]+)|(?P<stem>.+)\.(?:ymal|yalm|yam|jsonc|json5)",
    re.IGNORECASE,
)
_CONFIG_SAVED_AS_TEXT = [f"{CONFIG_FILE}{added}" for added in _ADDED]
_CONFIG_LOOKALIKES = [
    *(f"toolsync.yml{added}" for added in ("", *_ADDED)),
    *(f"toolsync.{ending}" for ending in ("YAML", "yaml.yaml", "yaml.yml", "yaml ", "ymal", "json", "txt")),
    *(f"{stem}.{ending}" for stem in ("Toolsync", "ToolSync", ".toolsync") for ending in ("yaml", "yml", "yaml.txt")),
]
_CODE_ENDING = regex(r"\.(?:[cm]?[jt]sx?|py)\Z", re.IGNORECASE)
_CODE_START = regex(
    r"(?:\s|//[^\n]*+|#[^\n]*+|/\*.*?\*/)*+"
    r"(?:(?:export|const|let|var|import|from) +[\w{*]|module\.exports|\w+ *= *[\[{])",
    re.DOTALL,
)


def refuse_source_code(path: str, content: bytes) -> None:
    """Raise InvalidInput if a file that could not be read as data is a program."""
    if _CODE_ENDING.search(path) or _CODE_START.match(to_text(content[:4096], "replace")):
        remedy = "have it write its data to a .json file, with JSON.stringify or json.dumps, and give that file"
        refuse(Location(path), "this is source code, not JSON, and toolsync does not run it", remedy)


def misnamed_manifest(path: str) -> Problem | None:
    """Return an error if this file would be passed over for its ending, which would read as a deleted manifest."""
    match = _MANIFEST.fullmatch(path.rpartition("/")[2])
    if not match:
        return None
    meant = match["meant"] or f"{match['stem']}.{'json' if 'json' in path[-5:].lower() else 'yaml'}"
    return Problem(Location(path), _NOT_READ, f"rename it to {meant}")


def refuse_misnamed_config(tree: SourceTree, *, has_config: bool) -> None:
    """Raise InvalidInput if a file was meant as toolsync.yaml. Going on without it could aim at a real account."""
    names = _CONFIG_SAVED_AS_TEXT if has_config else _CONFIG_SAVED_AS_TEXT + _CONFIG_LOOKALIKES
    for name in names:
        if has_file(tree, name):
            refuse(Location(name), _NOT_READ, f"rename it to {CONFIG_FILE}")
