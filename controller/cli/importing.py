"""toolsync import: writes manifests from a spec, or from another file that describes tools or an agent."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.options import ReportFormat
from controller.cli.output import ExitStatus, say, show
from controller.documents.files import stays_in_project
from controller.documents.misnamed import refuse_source_code
from controller.documents.variables import STAND_IN, Variables, with_stand_ins
from controller.editing.exports import CliExport, cli_folder, folder_items, with_neighbours
from controller.editing.imports import UNSET_SERVER, Imported, Importer
from controller.editing.offers import Offer, Server, VendorExport, offered, operation_offers
from controller.importing import curl, functions
from controller.importing.candidates import Candidate
from controller.importing.formats import recognize
from controller.importing.spec import Refused, Spec
from controller.model.desired import MANIFEST_FOLDER, MAX_SPEC_BYTES
from controller.model.errors import InvalidInput, SetupError, count, did_you_mean
from controller.project import Checkout
from controller.tool_types.api_call import API_CALL

_FORMATS = (
    "an OpenAPI or Swagger spec, OpenAI, Anthropic, MCP or Vapi tools, a platform's export, a curl command, or the "
    "folder in which a vendor's CLI keeps its indexes"
)


def import_tools(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, the folder of a CLI, or - for standard input.")],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="The tools and agents to import. Default: all.")
    ] = None,
    directory: options.Directory = options.HERE,
    list_only: Annotated[bool, typer.Option("--list", help="Show what can be imported, and write nothing.")] = False,
    copy: Annotated[bool, typer.Option("--copy", help="From a spec, write plain manifests instead of `from`.")] = False,
    server: Annotated[str | None, typer.Option(metavar="URL", help="The API's address, in place of a spec's.")] = None,
    output: options.Report = ReportFormat.TEXT,
) -> None:
    """Write manifests from a spec, function definitions, a vendor's tools and agents, or curl. Never overwrites."""
    checkout, names = Checkout.open(directory, {}), names or []
    # A path is tried as it was typed, and then from the project's root.
    path = None if file == "-" else Path(file) if os.path.lexists(file) else directory / file
    label = "standard input" if path is None else file
    content = b"" if path and path.is_dir() else _content(path, label)
    try:
        found, data = recognize(label, content)
    except InvalidInput:
        refuse_source_code(label, content)
        raise
    if path and (folder := cli_folder(path, data)):
        found, data = folder
    if found is None:
        refuse_source_code(label, content)
        raise SetupError(f"{label} is in no format that can be imported; give {_FORMATS}")
    if server and found.kind != "spec":
        raise SetupError(f"--server is for a spec, and {label} is {found.title}; leave it out")
    importer = Importer(checkout.tree, checkout.config, checkout.variables)
    try:
        if found.kind == "spec":
            spec, link = _spec(checkout, path, label, content, needs_link=not (copy or list_only))
            offers = list(operation_offers(spec, None if copy else link, _server(server, checkout), importer.platforms))
        elif found.platform and found.kind == "folder":
            offers = CliExport(
                found.platform, [*folder_items(found.platform, data)], checkout.config, importer
            ).offers()
        elif found.platform and found.kind != "export" and (item := found.platform.exported(found.kind, data)):
            item = replace(item, name=item.name or (path.stem if path else ""))
            folders = [*(path.resolve().parents[:3] if path else ()), checkout.tree.root / MANIFEST_FOLDER]
            items = with_neighbours(found.platform, item, folders)
            offers = CliExport(found.platform, items, checkout.config, importer).offers()
            names = names or [item.name]
        elif found.platform:
            export = VendorExport(found.platform, found.platform.exported_tools(data) or (), checkout.config)
            offers = export.offers(importer.variables_for(export.tools))
        elif found.kind == "curl":
            if len(names) > 1:
                raise SetupError("a curl command makes one tool; give one NAME")
            offers, names = [offered(curl.candidate(data, names[0] if names else None))], []
        else:
            offers = list(map(offered, functions.candidates(data, importer.platforms)))
    except Refused as refusal:
        raise SetupError(str(refusal)) from None
    if not offers:
        raise SetupError(f"{label} is {found.title}, but it holds nothing to import")
    results = importer.prepare(_chosen(offers, names, label), is_drafted=bool(found.platform))
    if importer.editor.files and not list_only:
        importer.editor.write()
    if output is ReportFormat.JSON:
        _show_json(results, list_only=list_only)
    else:
        (_show_list if list_only else _show_written)(results)
    has_failed = (any if names else all)(each.reason for each in results)
    raise typer.Exit(ExitStatus.ERROR if has_failed else ExitStatus.DONE)


def _content(path: Path | None, label: str) -> bytes:
    if re.match(r"https?://", label):
        raise SetupError("toolsync fetches nothing; download the file, and import that")
    try:
        if path is None:
            content = sys.stdin.buffer.read(MAX_SPEC_BYTES + 1) if sys.stdin else b""
        else:
            with path.open("rb") as stream:
                content = stream.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read {label} ({error.strerror})") from None
    if len(content) > MAX_SPEC_BYTES:
        raise SetupError(f"{label} is larger than {MAX_SPEC_BYTES // 2**20} MiB; keep only the part that you need")
    return content


def _spec(
    checkout: Checkout, path: Path | None, label: str, content: bytes, *, needs_link: bool
) -> tuple[Spec, str | None]:
    """Return a spec, with the path by which a manifest can name it, if there is one."""
    root, real = checkout.tree.root, path and path.resolve()
    inside = real.relative_to(root).as_posix() if real and real.is_relative_to(root) else ""
    is_ours = bool(inside) and stays_in_project(inside)
    link = f"../{inside}" if is_ours and not inside.startswith(f"{MANIFEST_FOLDER}/") else None
    if needs_link and not link:
        raise SetupError(
            f"'from' cannot name {label}: a spec must be a file in the project, outside {MANIFEST_FOLDER} and not "
            "hidden; save it there, or add --copy for plain manifests"
        )
    if is_ours:
        return Spec(inside, checkout.tree.read), link
    name = path.name if path else label
    return Spec(name, {name: content}.get), None


def _server(given: str | None, checkout: Checkout) -> Server | None:
    if given is None:
        return None
    values: dict[str, str] = {}
    for environment in reversed(list(checkout.config.environments.values())):
        values |= Variables(environment, checkout.variables).values
    marked = with_stand_ins(given)
    harmless = next(iter(checkout.config.environments.values())).harmless
    if API_CALL.showing(harmless).credentials(STAND_IN.sub("{{x}}", marked), ("url",)):
        raise SetupError(
            "--server holds a credential; give the address without it, and use 'auth', or list an id that only looks "
            "random under plainValues in toolsync.yaml"
        )
    return Server(given, STAND_IN.sub(lambda match: values.get(match[1], UNSET_SERVER), marked))


def _chosen(offers: Sequence[Offer], names: Sequence[str], label: str) -> list[Candidate]:
    chosen, unknown = {} if names else dict(enumerate(offers)), []
    for name in dict.fromkeys(names):
        found = {at: each for at, each in enumerate(offers) if each.name == name}
        chosen |= (found := found or {at: each for at, each in enumerate(offers) if name in each.aliases})
        if not found:
            remedy = did_you_mean(name, [each.name for each in offers], "see its names with --list")
            unknown.append(Candidate(name, reason=f"{label} has no such tool; {remedy}"))
    candidates = [each.candidate() for each in chosen.values()]
    others = {(each.kind, each.name): each for at, each in enumerate(offers) if at not in chosen}
    # The list grows as it is read: an agent brings its tests, and those their tools.
    for candidate in candidates:
        candidates += [others.pop(key).candidate() for key in candidate.needs if key in others]
    return sorted([*candidates, *unknown], key=lambda each: (each.kind != "tool", each.kind == "agent"))


def _show_json(results: Sequence[Imported], *, list_only: bool) -> None:
    rows = []
    for each in results:
        row: dict[str, object] = {"name": each.name, "importable": not each.reason, "reason": each.reason}
        if each.kind != "tool":
            row["kind"] = each.kind
        if not list_only:
            row |= {"reason": each.reason or each.skipped, "file": None if each.skipped else each.path}
            row |= {
                "lost": each.lost,
                "warnings": each.warnings,
                "secrets": list(each.secrets),
                "variables": list(each.variables),
            }
        rows.append(row)
    show(json.dumps({"operations": rows}, indent=2))


def _counted(results: Sequence[Imported]) -> str:
    kinds = Counter(each.kind for each in results) or {"tool": 0}
    *first, last = (count(number, kind) for kind, number in kinds.items())
    return f"{', '.join(first)} and {last}" if first else last


def _show_list(results: Sequence[Imported]) -> None:
    for each in results:
        if each.reason:
            say(f"{each.name}: not importable: {each.reason}", "yellow")
        else:
            say(f"{each.name}: {each.skipped}" if each.skipped else each.name)
    total = count(len(results), "tool" if all(each.kind == "tool" for each in results) else "item")
    say(f"{sum(not each.reason for each in results):,} of {total} can be imported.", "bold")


def _show_written(results: Sequence[Imported]) -> None:
    written = []
    for each in results:
        if why := each.reason or each.skipped:
            say(f"skipped {each.name}: {why}", "yellow")
            continue
        written.append(each)
        say(f"created {each.path}" + (f" and {each.prompt_path}" if each.prompt_path else ""))
        for loss in each.lost:
            say(f"  lost: {loss}", "yellow")
        for warning in each.warnings:
            say(f"  warning: {warning}", "yellow")
    if secrets := sorted({name for each in written for name in each.secrets}):
        say("Create these secrets on the platform, or declare each with `kind: Secret`:")
        for name in secrets:
            note = " (may be sent as written: if it is no secret, put the username itself in 'auth')"
            say(f"  {name}{note if name.endswith('_USERNAME') else ''}")
    if variables := sorted({name for each in written for name in each.variables}):
        say("Set these variables wherever the project is loaded:")
        for name in variables:
            say(f"  TOOLSYNC_VAR_{name}")
    skipped = len(results) - len(written)
    say(f"Imported {_counted(written)}" + (f"; {skipped:,} skipped." if skipped else "."), "bold")
