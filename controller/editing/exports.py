"""Turns the files of a vendor's CLI into candidates for `toolsync import`: agents, their tests and their tools."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from controller.editing.blocks import with_variables
from controller.editing.imports import Importer
from controller.editing.offers import LITERAL_ID, Offer, VendorExport, literal_ids, offered
from controller.importing.candidates import Candidate
from controller.importing.formats import Format, recognize
from controller.importing.spec import Refused
from controller.model.desired import TEST_REFS
from controller.model.environment import Config
from controller.model.errors import InvalidInput
from controller.model.links import Directory, KeyLink, Link, links_in
from controller.model.settings import SettingsShape
from controller.model.values import Definition, as_mapping, dig, dotted
from controller.platforms import every_platform
from controller.platforms.base import Platform
from controller.platforms.files import Exported, Index
from controller.platforms.settings import PassedThrough
from controller.sources.directory import Directory as Folder

_PULL = "adopt it with `toolsync pull --settings`"


def cli_folder(path: Path, data: Any) -> tuple[Format, Path] | None:
    """Return the folder of a vendor's CLI, given that or one of its indexes, with the index's data."""
    for platform, index in ((one, each) for one in every_platform() for each in one.indexes):
        if (path / index.file).is_file() or (path.name == index.file and index.fits(as_mapping(data))):
            root = path if path.is_dir() else path.parent
            return Format("folder", f"a folder of the {platform.title} CLI", platform), root
    return None


def folder_items(platform: Platform, root: Path) -> Iterator[Exported]:
    """Yield what the indexes in a folder list, and a refusal for each file that they leave out."""
    folder = Folder(root)
    for index in platform.indexes:
        listed = set()
        for row in _rows(folder, index):
            path = Path(row[index.file_key].replace("\\", "/"))
            listed.add(path)
            try:
                item = platform.exported(index.kind, _data(folder, path.as_posix()))
                reason = f"{path} is missing, or holds no {index.kind}; correct {index.file}"
            except InvalidInput as error:
                item, reason = None, str(error.problems[0])
            item = item or Exported(index.kind, "", reason=reason)
            name = item.name or str(row.get("name") or path.stem)
            yield replace(item, name=name, id=row["id"] if isinstance(row.get("id"), str) else None)
        for path in sorted({each.relative_to(root) for each in (root / index.folder).rglob("*.json")} - listed):
            reason = f"{index.file} does not list it, or only for a branch; if you need it, import it by itself"
            yield Exported(index.kind, path.as_posix(), reason=reason)


def _data(folder: Folder, path: str) -> Any:
    content = folder.read(path)
    return None if content is None else recognize(path, content)[1]


def _rows(folder: Folder, index: Index) -> list[dict[str, Any]]:
    data = _data(folder, index.file) or {index.key: []}
    if not (isinstance(data, dict) and index.fits(data)):
        raise Refused(f"{index.file} is no index of the vendor's CLI", "correct it, or import each file by itself")
    rows: list[dict[str, Any]] = data[index.key]
    if any(index.per_environment in row for row in rows):
        raise Refused(f"{index.file} has '{index.per_environment}', as an older CLI wrote it", _PULL)
    return rows


def with_neighbours(platform: Platform, item: Exported, folders: Sequence[Path]) -> list[Exported]:
    """Return an item, after what the first usable indexes in these folders list, which name the ids in it."""
    for root in folders:
        with suppress(Refused, InvalidInput):
            if items := list(folder_items(platform, root)):
                twins = [each for each in items if (each.kind, each.name) == (item.kind, item.name)]
                own_id = twins[0].id if len(twins) == 1 else None
                return [*(each for each in items if each not in twins), replace(item, id=own_id)]
    return [item]


class CliExport:
    """What a vendor's CLI keeps. An id that one of its items has is written as that item's name."""

    def __init__(self, platform: Platform, items: Sequence[Exported], config: Config, importer: Importer) -> None:
        assert platform.agent_settings
        self._platform = platform
        bodies = {
            name: kind.shape.body for name, kind in platform.kinds.items() if isinstance(kind.shape, PassedThrough)
        }
        shapes = {"agent": platform.agent_settings, **bodies}
        self._shapes = {kind: shape.showing(importer.harmless) for kind, shape in shapes.items()}
        self._items: dict[tuple[str, str], list[Exported]] = defaultdict(list)
        for item in items:
            self._items[item.kind, item.name].append(item)
        self._tool_names = {each.id: each.name for each in items if each.kind == "tool"}
        self._directory = Directory({key: [one.id for one in same if one.id] for key, same in self._items.items()})
        # An agent's file repeats the tools that it uses, perhaps as they once were.
        repeated = [tool for each in items for tool in each.tools if ("tool", tool["name"]) not in self._items]
        tools = [each.body for each in items if each.kind == "tool" and not each.reason]
        self._tools = VendorExport(platform, [*tools, *repeated], config)
        self._others = [each for each in items if each.kind != "tool" and not each.reason]
        blocks = [(each.name, self._shapes[each.kind], self._whole(each)) for each in self._others]
        self._variables = importer.variables_for(self._tools.tools, blocks=blocks)

    def offers(self) -> list[Offer]:
        offers = self._tools.offers(self._variables)
        for tool_id in dict.fromkeys(each for item in self._others for each in self._nameless(item)):
            warning = "no index names this tool, so it stays an id, which holds in one account; `pull` can declare it"
            offers.append(offered(Candidate(tool_id, {"id": tool_id, "external": True}, warnings=[warning])))
        for (kind, name), same in self._items.items():
            if kind != "tool" or all(each.reason for each in same):
                offers.append(Offer(name, partial(self._candidate, *same), kind=kind))
        return offers

    def _whole(self, item: Exported) -> Definition:
        """Return an item's block with its prompt, since a credential could be in either."""
        return {**self._directory.with_names(self._shapes[item.kind].adopted(item.body) or {}), "prompt": item.prompt}

    def _only_repeated(self, agent: Exported) -> list[str]:
        named = set(map(self._tool_names.get, agent.tool_ids or ()))
        return list(dict.fromkeys(tool["name"] for tool in agent.tools if tool["name"] not in named))

    def _nameless(self, agent: Exported) -> list[str]:
        """Return the ids of the tools that no index names, unless the agent's file repeats them all."""
        ids = [each for each in dict.fromkeys(agent.tool_ids or ()) if each not in self._tool_names]
        return ids if len(ids) > len(self._only_repeated(agent)) else []

    def _candidate(self, item: Exported, *twins: Exported) -> Candidate:
        refused = partial(Candidate, item.name, kind=item.kind)
        nameless, repeated = self._nameless(item), self._only_repeated(item)
        if item.reason:
            return refused(reason=item.reason)
        if twins:
            return refused(reason=f"{len(twins) + 1} files have this name; rename all but one, or import one by itself")
        if nameless and repeated:
            return refused(reason=f"its file repeats only some of its tools, and no index says which; {_PULL}")
        whole, shape = self._whole(item), self._shapes[item.kind]
        if not self._variables.covers(shape.credentials(whole)):
            return refused(reason="it holds a credential that no variable can replace; take it out first")
        block = with_variables(shape, whole, self._variables)
        prompt = re.sub(r"\r\n?", "\n", block.pop("prompt")).rstrip("\n")
        names = [self._tool_names[each] for each in item.tool_ids or () if each in self._tool_names]
        refs = list(dict.fromkeys([*names, *repeated, *nameless]))
        fields: Definition = {} if item.tool_ids is None else {"toolRefs": refs}
        # An id that no index names stays, since leaving it out would detach that test.
        tests = self._directory.with_names(list(dict.fromkeys(item.test_ids or ())))
        if item.test_ids is not None:
            fields[TEST_REFS] = [each.name if isinstance(each, Link) else each for each in tests]
        links = [(link.kind, link.name) for link in links_in([whole, tests]) if link.kind != "agent"]
        return Candidate(
            item.name,
            fields | {self._platform.name: block},
            item.lost,
            warnings=[*literal_ids(shape, {**block, TEST_REFS: tests}), *_literal_keys(shape, whole)],
            kind=item.kind,
            prompt=prompt if prompt.strip() else "",
            needs=[*(("tool", name) for name in refs), *links],
        )


def _literal_keys(shape: SettingsShape, block: Definition) -> Iterator[str]:
    for path in shape.keyed_by_id.paths:
        keys = as_mapping(dig(block, *path))
        yield from (LITERAL_ID.format(key, dotted(path)) for key in keys if not isinstance(key, KeyLink))
