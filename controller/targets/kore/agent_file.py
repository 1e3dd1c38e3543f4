"""agents/<name>.agent.abl. toolsync reads which tools an agent uses, and never writes one."""

import re

from controller.model.observed import AgentRow, Head, Reference, RemoteAgent, Signature
from controller.planning.code_advice import signature_of
from controller.targets.kore.abl import UnreadableFile, entries, read_signature, scalar, sections

SUFFIX = ".agent.abl"


def read_agent(path: str, text: str) -> RemoteAgent:
    found = sections(text)
    named = (str(scalar(section.inline)) for section in found if section.key in ("AGENT", "SUPERVISOR"))
    name = next(filter(None, named), path.rpartition("/")[2].removesuffix(SUFFIX))
    signatures: dict[str, Signature] = {}
    listings = [section for section in found if section.key == "TOOLS"]
    mentioned = [word for section in listings for word in re.findall(r"\w+", section.inline.partition("#")[0])]
    for entry in (entry for section in listings for entry in entries(section.body)):
        try:
            tool, parameters, _ = read_signature(entry.line)
            signatures[tool] = signature_of(parameters)
        except UnreadableFile:
            # A form that toolsync does not know may still name a tool, which then must not be deleted.
            mentioned += re.findall(r"\w+", entry.line.partition("(")[0])
    references = tuple(Reference(tool, "its TOOLS") for tool in dict.fromkeys([*signatures, *mentioned]))
    return RemoteAgent(AgentRow(path, name, "abl"), Head(path, {}, references, signatures=signatures))
