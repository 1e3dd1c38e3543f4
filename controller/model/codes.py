"""Every warning: the code by which `failOn`, `accept` and `--accept` name it, what it means, and when it blocks.

`make docs` writes docs/reference/warnings.md from this table.
"""

from typing import NamedTuple


class Code(NamedTuple):
    meaning: str
    blocks: str = ""
    """When it blocks an action with no setting. If this is empty, it only warns."""
    breaking: bool = False
    """Whether `failOn: true` stands for it."""
    offline: bool = False
    """Whether `validate` gives it."""


_BROUGHT_IN = "The action would create that value, or change a field to it."
_STILL_NAMED = "Instructions on a route to that tool would still name it."
_NEW_CODE = "The action would create the tool, or change its code."

CODES = {
    "agent-may-exist": Code(
        "An agent would be created while an archived one has its name, or an undeclared one has its prompt.",
        "Always. Pin the agent that you mean with `id`.",
    ),
    "broken-json": Code(
        "A `requestBody` does not parse, placeholders aside, although its `Content-Type` or else its first character "
        "says that it is JSON.",
        _BROUGHT_IN,
        offline=True,
    ),
    "capitals-in-name": Code("A code tool's name has capitals, where the platform uses lower case.", offline=True),
    "credential-lost": Code(
        "An update removes or empties a credential, such as an `Authorization` header that was set in the console. "
        "Or an inline tool is replaced by one that lacks its `auth`, a credential or an unknown field.",
        "No secret takes its place and, for an update, no commit declared a value there. `ignore` declares no value.",
    ),
    "cut-by-comment": Code(
        "A ` #` cuts unquoted free text short, in a manifest or under `vars`. After a number, a choice, a name, a "
        "path, a URL, a whole sentence or two spaces, it starts a comment as usual.",
        _BROUGHT_IN,
        offline=True,
    ),
    "deprecated-operation": Code("The spec marks the operation in `from` as deprecated.", offline=True),
    "duplicate-name": Code("Another, different tool has a declared tool's name, and stays."),
    "empty-body": Code(
        "The operation in `from` has a body with properties, but none is sent. Name some under `inputs` or `fixed`.",
        offline=True,
    ),
    "empty-file": Code("The file holds no manifest.", offline=True),
    "enum-value-removed": Code("A parameter no longer takes one of its values.", _STILL_NAMED, breaking=True),
    "field-without-effect": Code(
        "A field belongs to the other portable type or to another kind of `auth`, or a parameter that is not an enum "
        "has `values`.",
        offline=True,
    ),
    "incomplete-request": Code(
        "A request lacks `url` or `method`, or its URL has no scheme.",
        "The action would let an agent call such a tool.",
        offline=True,
    ),
    "inline-tool-hides-library-tool": Code(
        "An agent has an inline tool of the same name, which wins, so the library's tool has no effect there. "
        "`replaceInline` removes it.",
        "A declared agent lists the tool. It blocks that agent even if there is nothing to write.",
    ),
    "invisible-character": Code(
        "There is an invisible character in a quoted key, a URL, a placeholder, an agent's name, `renamedFrom`, "
        "`keep`, `ignore`, `prune` or `owns`.",
        _BROUGHT_IN,
        offline=True,
    ),
    "likely-rename": Code("A delete and a create share their request or description. `renamedFrom` would keep the id."),
    "literal-credential": Code(
        "The URL, a header, the query, the body, `auth` or a tool's code seems to hold a credential.", offline=True
    ),
    "misspelt-key": Code(
        "In a vendor's own form, an unknown key is close to a known one. A tool's is sent as written.",
        "It is an agent's setting, outside a collection, within two edits of a key that the live agent has.",
        offline=True,
    ),
    "misspelt-placeholder": Code(
        "A `{{placeholder}}` is close to a parameter's name, but not the same.", _BROUGHT_IN, offline=True
    ),
    "not-carried-over": Code(
        "The platform cannot hold some part of a manifest, which is then left out or changed.",
        f"The model would get a code tool's whole result, though `outputs` routes less to it. {_NEW_CODE}",
    ),
    "old-name-reused": Code("A tool has a name in `renamedFrom`, but is not the one that was renamed, so it stays."),
    "parameter-newly-required": Code("An optional or new parameter becomes required.", breaking=True),
    "parameter-removed": Code(
        "A parameter is removed, though prompts or code may still supply it.", _STILL_NAMED, breaking=True
    ),
    "parameter-retyped": Code("A parameter changes its type.", breaking=True),
    "placeholder-type": Code(
        "In a JSON body, a number or boolean parameter is in quotes, or a text or enum parameter is not.",
        f"The body is no JSON once it is filled in. {_BROUGHT_IN}",
        offline=True,
    ),
    "platform-warning": Code("The platform itself gave this warning while toolsync read or wrote."),
    "prompt-names-removed-tool": Code(
        "Instructions name a tool that their route cannot call.",
        "That was not so before. `enabled: false` only warns, under every `failOn`: it stops an incident.",
        breaking=True,
        offline=True,
    ),
    "prompt-never-names-tool": Code(
        "An agent has a tool that its prompt does not name. An agent calls a tool when its prompt says to.",
        offline=True,
    ),
    "record-not-written": Code("An apply wrote to the platform, but could not add that to `.toolsync/history/`."),
    "relies-on-v1": Code(
        "Code uses `$name`, the network, `env` or `memory`, which the platform no longer offers.", _NEW_CODE
    ),
    "response-variable-removed": Code(
        "A variable that prompts or other tools may use is no longer set.",
        "Something that stays live uses it.",
        breaking=True,
    ),
    "secret-to-new-host": Code(
        "A vault secret would go to a scheme, host or port that no tool or agent sends it to. Whoever can change a "
        "URL can read a secret this way.",
        "The secret goes to other hosts so far, or would travel over `http://` to a host that is not loopback. A host "
        "is not new if the commit that is live, or an earlier one, sent the secret there. Undoing a console edit "
        "never blocks.",
    ),
    "setting-no-longer-declared": Code(
        "An agent's block stops declaring a setting, whose live value stays. It is said of uncommitted edits, of the "
        "last commit, and of a branch's commits of the last 30 days that the main branch lacks. No `failOn` makes it "
        "block."
    ),
    "stale-signature": Code(
        "An agent repeats a signature that the changed tool no longer has.",
        "The plan changes that signature.",
        breaking=True,
    ),
    "test-calls-real-tools": Code(
        "A simulation mocks no tool, or falls back to the real one. It is synced, and not run.",
        "`testBeforePublish` would have to run it. Only `accept` in the test's own manifest lifts this.",
    ),
    "test-failed": Code(
        "Under `testBeforePublish`, a run of one of an agent's tests did not pass.",
        "Always, under every `failOn`. Accepting it skips the run.",
    ),
    "undefined-variable": Code(
        "A value under `vars` uses a `${name}` that is not defined. Write `$${` if you mean it literally.",
        _BROUGHT_IN,
        offline=True,
    ),
    "untested-agent": Code("Under `testBeforePublish`, an agent without `testRefs` is written with no run."),
    "untested-library-edit": Code("Under `testBeforePublish`, a tool that agents use changes, which is live at once."),
    "unused-parameter": Code("A tool never uses one of its parameters in its request.", offline=True),
    "unused-secret": Code(
        "No library tool will use an old version of a secret. It names any setting that still does. "
        "toolsync never deletes one."
    ),
    "variable-newly-required": Code(
        "An agent comes to need a `{{variable}}` that is no system variable and that none of its tools sets, on a "
        "platform where a call that lacks one fails.",
        "The agent has no placeholder for it.",
        # Saved plans hold the codes that `failOn: true` stands for, so no code may be added to those.
    ),
    "zeros-dropped": Code(
        "A number ends in zeros that the platform cannot keep, as when `1.10` is sent as `1.1`.", offline=True
    ),
}
BREAKING_CODES = frozenset(name for name, code in CODES.items() if code.breaking)
