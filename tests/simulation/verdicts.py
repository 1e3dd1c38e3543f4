"""The promises that the oracle holds toolsync to, and the windows that it excuses."""

NO_DANGLING = "no live agent references a missing tool"
NO_BROKEN_ROUTE = "no call meets a route that we broke"
NO_LOST_EDIT = "nobody's edit is discarded"
NO_SILENT_PUBLISH = "nobody's edit is published unreported"
NO_UNSETTLED_WRITE = "an agent with a draft or a split is left alone"
ONLY_DECLARED = "only what is declared or pruned changes"
NO_LOST_TOOL = "a rename never loses the tool"
HONEST_EXIT = "exit 0 means in sync"
NO_DUPLICATE = "no duplicate of our making"
NO_DRAFT_SETTING = "no setting in a teammate's draft is published"
ONLY_DECLARED_SETTINGS = "a setting changes only to what is declared"
BACKED_UP = "an overwritten setting is in a backup"
HELD = "under hold, a console edit of a setting stays"
ONE_AGENT = "one machine never makes two agents of one name"
NO_DELETED_AGENT = "no agent is deleted"
CONVERGES = "two calm runs converge, or name a real cause"

# Each is a row under "Windows that the API leaves open" in docs/reference/how-it-works.md.
BEFORE_PUBLISH = "window: between the last check and the publish"
BEFORE_DRAFT = "window: between reading the branch and writing the draft"
BEFORE_DISCARD = "window: between checking a draft and discarding it"
BEFORE_AGENT_WRITE = "window: between reading an agent and writing it"
BEFORE_TOOL_WRITE = "window: between listing a tool and writing it"
BEFORE_CREATE = "window: between the plan and a create"
BEFORE_AGENT_CREATE = "window: between listing the agents and creating one"
BEFORE_FIRST_READ = "window: between creating an agent and reading it"
SINCE_THE_PLAN = "window: between the plan and a write that a route relies on"
LAGGING_LIST = "window: while the list trails another's write"
UNSHARED_TOOL = "window: the list lacks a tool that is not shared"
HIDDEN_REFERENCES = "window: the platform never shows references"

# The other ways in which a run may break a route.
ACCEPTED = "break: its code is accepted, or failOn is false"
SWITCHED_OFF = "break: the commit has enabled: false"
GIVES_AND_TAKES = "break: a tool that gives and takes goes first"
NEVER_OFFERED = "break: the commit uses what the route never had"
SLIPPED_IN = "break: a teammate's edit in the last instant"
HIDDEN_AGENT = "break: the key cannot see the agent"


class Violation(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise
