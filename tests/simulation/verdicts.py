"""The promises that the oracle holds toolsync to, and the windows that it excuses."""

NO_DANGLING = "no live agent references a missing tool"
NO_BROKEN_PROMPT = "no call meets a prompt that names a tool which we took away"
NO_LOST_EDIT = "nobody's edit is discarded"
NO_SILENT_PUBLISH = "nobody's edit is published unreported"
NO_UNSETTLED_WRITE = "an agent with a draft or a split is left alone"
ONLY_DECLARED = "only what is declared or pruned changes"
NO_LOST_TOOL = "a rename never loses the tool"
HONEST_EXIT = "exit 0 means in sync"
NO_DUPLICATE = "no duplicate of our making"
CONVERGES = "two calm runs converge, or name a real cause"

# Each is a row under "Windows that the API leaves open" in docs/reference/how-it-works.md.
BEFORE_PUBLISH = "window: between the last check and the publish"
BEFORE_DRAFT = "window: between reading the branch and writing the draft"
BEFORE_DISCARD = "window: between checking a draft and discarding it"
BEFORE_AGENT_WRITE = "window: between reading an agent and writing it"
BEFORE_TOOL_WRITE = "window: between listing a tool and writing it"
BEFORE_CREATE = "window: between the plan and a create"
BEFORE_RENAME = "window: between the plan and a rename or a prompt's publish"
LAGGING_LIST = "window: while the list trails another's write"
UNSHARED_TOOL = "window: the list lacks a tool that is not shared"
HIDDEN_REFERENCES = "window: the platform never shows references"


class Violation(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise
