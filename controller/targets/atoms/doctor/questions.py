"""The contract's open questions, under the names that the sandbox gives its readings."""

from controller.targets.findings import NEEDS_WRITE, Question

QUESTIONS = {
    "tool_list": Question(
        NEEDS_WRITE,
        {
            "whole": "a new tool shows in the next list",
            "paged": "the tool list comes in pages",
            "lagging": "a new tool shows only after a while; toolsync waits for it",
        },
    ),
    "patch": Question(
        NEEDS_WRITE,
        {
            "replace": "an update replaces the definition",
            "merge": "an update keeps the fields that it leaves out",
            "deep": "an update merges nested objects, so remove a header in the console",
        },
    ),
    "headers": Question(
        NEEDS_WRITE,
        {"as_sent": "headers stay in the form that was sent", "filled": "headersArray is filled in from headers"},
    ),
    "empty_body": Question(
        NEEDS_WRITE, {"accepted": "an empty requestBody clears it", "refused": "an empty requestBody is refused"}
    ),
    "adds_defaults": Question(
        NEEDS_WRITE, {True: "a stored tool gains fields that were not sent", False: "a tool is stored as it was sent"}
    ),
    "basic_username": Question(
        NEEDS_WRITE,
        {"secret": "auth.username must look like a secret's name", "plain": "auth.username may be any text"},
    ),
    "agent_page_cap": Question("needs more agents than fit on one page"),
    "active_version": Question(
        "needs an agent that was published more than once",
        {
            "follows": "activeVersionId is the live head",
            "lags": "activeVersionId can trail the live head; toolsync goes by the head",
        },
    ),
    "references": Question(
        "needs an open draft that changes a single-prompt agent's library tools",
        {
            "resolved": "toolRefs show in revisions and in a draft's diff",
            "hidden_in_draft": "toolRefs show only once published; toolsync checks them then",
            "hidden": "toolRefs show neither in revisions nor in a draft's diff",
        },
    ),
    "list_diff": Question(
        "needs an open draft whose diff shows a changed list",
        {"whole": "a diff gives one change for a list", "per_index": "a diff gives one change for each position"},
    ),
    "draft_without_tools": Question("only a write to an agent could tell; toolsync is right under either"),
    "draft_without_prompt": Question("only a write to an agent could tell; toolsync is right under either"),
    "repeated_secret": Question("only a write to the vault could tell; toolsync is right under either"),
}
