"""A disposable cache of agents' revisions, which spares a plan one request for each agent.

It holds an outline of each revision: its references and its inline tools' names. Any other text could be a credential,
so only a keyed digest of it is kept. The file is signed, and one that fails the check counts as empty.
"""

import hmac
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from controller.model.errors import SetupError
from controller.model.observed import Head, Reference, RemoteTool
from controller.reconcile.workspace import Workspace
from controller.tool_types.base import ToolType

# Change it whenever an outline, or what a platform puts into one, changes.
_FORMAT = b"outlines 1"
_FOLDER = "revisions"
_MOST_BYTES = 16 * 2**20
_MOST_FILES = 8


class RevisionCache:
    """One account's outlines. `texts` are the prompts and secret names that the run knows, to match digests with."""

    def __init__(self, workspace: Workspace, seal: bytes, texts: Iterable[str]) -> None:
        self._workspace = workspace
        self._seal = hmac.digest(seal, _FORMAT, "sha256")
        self._name = self._signature(b"name")[:32]
        self._texts = {
            self._digest(each): each for text in ("", *texts) for each in (text, text.strip(), text.rstrip())
        }
        self._stored = self._load()
        self._used: dict[str, Any] = {}

    def head(self, key: str, read: Callable[[], Head], live: bool, *, needs_prompts: bool) -> Head:
        """Return the revision's outline, or else read the whole of it."""
        if outline := self._stored.get(key):
            prompts = {path: self._texts[each] for path, each in outline["prompts"].items() if each in self._texts}
            knows_prompts = len(prompts) == len(outline["prompts"]) and not outline["more_instructions"]
            if knows_prompts or not (live and needs_prompts):
                self._used[key] = outline
                return self._head(outline, prompts)
        head = read()
        self._used[key] = self._outline(head)
        return head

    def save(self) -> None:
        """Keep only the revisions that this run met. Of two runs at once, the later one's whole file stays."""
        body = json.dumps(self._used).encode()
        content = self._signature(body).encode() + b"\n" + body
        if self._used == self._stored or len(content) > _MOST_BYTES:
            return
        with suppress(OSError, SetupError):
            folder = self._workspace.folder(_FOLDER)
            descriptor, temporary = tempfile.mkstemp(dir=folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(content)
                Path(temporary).replace(folder / self._name)
            finally:
                for old in sorted(folder.iterdir(), key=lambda each: -each.lstat().st_mtime)[_MOST_FILES:]:
                    old.unlink()

    def _load(self) -> dict[str, Any]:
        path = self._workspace.root / _FOLDER / self._name
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _MOST_BYTES:
                signature, _, body = path.read_bytes().partition(b"\n")
                if hmac.compare_digest(signature, self._signature(body).encode()):
                    return dict(json.loads(body))
        return {}

    def _outline(self, head: Head) -> dict[str, Any]:
        secrets = (name for tool in head.inline_tools for name in tool.tool_type.secrets(tool.definition))
        return {
            "revision": head.revision_id,
            "lists": {name: list(references) for name, references in head.lists.items()},
            "fixed": [[each.target, each.place] for each in head.fixed],
            "inline": [tool.name for tool in head.inline_tools],
            # People paste a credential where a secret's name belongs.
            "secrets": list(map(self._digest, secrets)),
            "prompts": {path: self._digest(text) for path, text in head.prompts.items()},
            "unshown": sorted(head.unshown),
            "more_instructions": head.prompt.strip() != "\n".join(head.prompts.values()).strip(),
        }

    def _head(self, outline: dict[str, Any], prompts: dict[str, str]) -> Head:
        return Head(
            revision_id=outline["revision"],
            lists={name: tuple(references) for name, references in outline["lists"].items()},
            fixed=tuple(Reference(*each) for each in outline["fixed"]),
            prompt="\n".join(prompts.values()),
            prompts=prompts,
            unshown=frozenset(outline["unshown"]),
            inline_tools=tuple(RemoteTool(ToolType(""), "", {"name": name}) for name in outline["inline"]),
            is_outline=True,
            outlined_secrets=frozenset(self._texts[each] for each in outline["secrets"] if each in self._texts),
        )

    def _digest(self, text: str) -> str:
        return self._signature(b"text " + text.encode(errors="surrogatepass"))[:32]

    def _signature(self, data: bytes) -> str:
        return hmac.digest(self._seal, data, "sha256").hex()
