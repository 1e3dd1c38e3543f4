"""Renders a Markdown page of all tools. A code tool follows the order of Kore.ai's v1 form, for copying into it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from controller.model.public import CatalogueEntry
from controller.reports.escaping import code, fenced, prose
from controller.reports.phrases import entry_text

_FORM_TYPES = {"enum": "list of values"}
_ROUTES = {"agent": "Agent", "artifacts": "Artifacts", "both": "Agent and Artifacts"}


def catalogue(environment: str, entries: Sequence[CatalogueEntry]) -> str:
    blocks = [f"# Tools of {prose(environment)}", "Written by `toolsync export`. Credentials are masked."]
    blocks.append("\n".join(f"- {code(each.fields['name'])} ({code(each.fields['type'])})" for each in entries))
    for entry in entries:
        blocks.append(f"## {code(entry.fields['name'])}")
        blocks += _code_tool(entry.fields) if entry.fields["type"] == "code_tool" else _any_tool(entry)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _any_tool(entry: CatalogueEntry) -> Iterator[str]:
    yield prose(" ".join(entry.fields["description"].split()))
    lines = []
    for field, value in entry.fields.items():
        if field == "llmParameters":
            lines += [f"- **Parameter** {code(each['name'])}: {prose(entry_text(f'{field}.', each))}" for each in value]
        elif field not in ("name", "description"):
            lines.append(f"- **{field}**: {code(entry_text(field, value))}")
    yield "\n".join(lines + ([f"- **Used by** {', '.join(map(code, entry.agents))}"] if entry.agents else []))


def _code_tool(tool: Mapping[str, Any]) -> Iterator[str]:
    yield "### Tool Metadata"
    yield f"**Name**: {code(tool['name'])}"
    yield "**Description**:"
    yield fenced("text", tool["description"].strip().split("\n"))
    yield "### Input Parameters"
    yield from (block for parameter in tool["parameters"] for block in _parameter(parameter))
    yield "" if tool["parameters"] else "None."
    yield "### Output Parameters"
    if tool.get("outputs"):
        yield "**Define Custom Parameters**"
        yield "\n".join(
            f"- {code(each['name'])}: type {each['type']}, path {code(each['path'])}, "
            f"routed to {_ROUTES[each['routing']]}"
            for each in tool["outputs"]
        )
    else:
        yield "**Use Complete Tool Output**"
        yield f"Include Tool Response in Artifacts: {'yes' if tool.get('includeInArtifacts') else 'no'}"
    yield "### Tool Definition"
    yield f"Language: {'Python' if tool['language'] == 'python' else 'JavaScript'}"
    yield fenced(tool["language"], tool["code"].rstrip().split("\n"), verbatim=True)


def _parameter(parameter: Mapping[str, Any]) -> Iterator[str]:
    facts = {
        "Description": code(" ".join(parameter["description"].split())) if parameter["description"] else "",
        "Type": _form_type(parameter),
        "Values": ", ".join(map(code, parameter.get("values", ()))),
        "isMandatory": "yes" if parameter["required"] else "no",
        "Default value": code(entry_text("", parameter["default"])) if "default" in parameter else "",
    }
    yield f"#### {code(parameter['name'])}"
    yield "\n".join(f"- {label}: {fact}" for label, fact in facts.items() if fact)
    if "schema" in parameter:
        yield fenced("json", json.dumps(parameter["schema"], indent=2, ensure_ascii=False).split("\n"), verbatim=True)


def _form_type(parameter: Mapping[str, Any]) -> str:
    kind, default = parameter["type"], parameter.get("default")
    if kind == "date" or kind.endswith("[]"):
        return f"{code(kind)} (the v1 form has no such type)"
    if isinstance(default, float) and not default.is_integer():
        return f"{kind} (the v1 form describes it as an integer)"
    return _FORM_TYPES.get(kind, str(kind))
