"""What a large spec adds to a plan."""

import json
import statistics

from bench.commands import measure
from bench.stage import TOOLSYNC, stage, tool

OPERATIONS = 1000
_TEXT = "One of the record's details, as the API's reference explains it to a reader."


def generated_spec():
    """Each schema leads to three others and the last back to the first, so every operation reaches all of them."""

    def record(number):
        return {"$ref": f"#/components/schemas/Record{number % OPERATIONS}"}

    paths, schemas = {}, {}
    for number in range(OPERATIONS):
        details = {f"detail_{each}": {"type": "string", "description": _TEXT} for each in range(77)}
        links = {f"related_{step}": record(number + step) for step in (0, 1, 7)}
        schemas[f"Record{number}"] = {"type": "object", "required": ["detail_0"], "properties": details | links}
        content = {"application/json": {"schema": record(number)}}
        paths[f"/records{number}/{{id}}"] = {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "post": {
                "operationId": f"updateRecord{number}",
                "summary": f"Update record number {number}, and say what state it is in.",
                "requestBody": {"required": True, "content": content},
                "responses": {"200": {"description": "The record.", "content": content}},
            },
        }
    head = {"openapi": "3.1.0", "info": {"title": "Records", "version": "1"}}
    servers = [{"url": "https://api.example.com"}]
    return json.dumps({**head, "servers": servers, "paths": paths, "components": {"schemas": schemas}})


def large_spec():
    spec = generated_spec()
    with stage() as derived, stage() as plain:
        plain.populate(10)
        derived.write("specs/records.json", spec)
        for number in range(10):
            source = {"openapi": "../specs/records.json", "operation": f"updateRecord{number * 111}"}
            derived.declare({"name": tool(number)["name"], "from": source}, path=f"tools.d/tool_{number:05}.yaml")
        pairs = [(measure(derived, [TOOLSYNC, "plan"]), measure(plain, [TOOLSYNC, "plan"])) for _ in range(5)]
    added = statistics.median(ours.seconds - theirs.seconds for ours, theirs in pairs)
    megabytes = max(run.megabytes for run, _ in pairs)
    work = f"Plan, ten tools from a spec of {len(spec) / 1e6:.1f} MB and {OPERATIONS:,} operations"
    yield work, f"{added:.2f} s more than ten plain tools", "At most 0.5 s more", added <= 0.5
    yield "The same plan: memory", f"{megabytes:.0f} MB", "At most 200 MB", megabytes <= 200
