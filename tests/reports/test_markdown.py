import re
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from controller.model.public import Advice, PublicAction, PublicChange, PublicPlan
from controller.reports.escaping import prose
from controller.reports.markdown import plan_markdown
from tests.support.world import agent, api_tool, client_tool

HOSTILE = [
    *["```", "~~~", "`", "</details>", "<img src=x>", "<!--", "@octocat", "#12", "\x1b[31m", "::error::x", "##[error]"],
    *["\n", "\r", " ", "'", '"', "\\", "|", "*x*", "_x_", "[a](b)", "www.example.com", ":tada:", "$x$", "%%{init}%%"],
]
OUR_TAGS = {"h3", "h4", "p", "ul", "li", "strong", "em", "b", "code", "pre", "details", "summary", "sub"}


class Rendered(HTMLParser):
    """What a host would show: its elements, and the text that it would look through for mentions and links."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.open, self.loose_text = [], [], ""
        self.feed(MarkdownIt("commonmark").render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.loose_text += "" if "code" in self.open else data


def action(text, verb="update", status="pending", kind="tool"):
    sides = ([text], [f"{text}2"]) if kind == "agent" else (text, f"{text}\n{text}")
    changes = () if verb == "delete" else (PublicChange(text, *sides, "git"),)
    reason = text if status == "blocked" else None
    return PublicAction(kind, text, verb, text, status, reason, changes, (text,), "git", verb == "delete")


def markdown_of(actions, warnings=(), skipped=()):
    return plan_markdown(PublicPlan("production", "0" * 64, tuple(actions), tuple(warnings), {}, 0, skipped))


def assert_inert(markdown):
    page = Rendered(markdown)
    assert set(page.tags) <= OUR_TAGS
    assert page.open == []
    assert page.tags.count("details") == len(re.findall("^<details>", markdown, re.MULTILINE))
    assert not re.search(r"[@#$`<\[]|www\.|:tada:", page.loose_text)
    assert not re.search(r"[\x00-\x09\x0b-\x1f]|^\s*::|##\[", markdown, re.MULTILINE)


@given(st.lists(st.sampled_from(HOSTILE) | st.text(max_size=3), min_size=1, max_size=8).map("".join))
def test_foreign_text_is_inert_in_every_place(text):
    actions = [action(text), action(text, "delete"), action(text, status="blocked"), action(text, kind="agent")]
    assert_inert(markdown_of(actions, [Advice("code", text)], (text,)))


def test_a_huge_plan_is_cut_with_its_deletes_first_and_says_so():
    text = "".join(HOSTILE) + "界" * 50
    actions = [action(f"{text}{n}", status="blocked" if n % 2 else "pending") for n in range(2000)]
    markdown = markdown_of([*actions, action("doomed", "delete")], [Advice("code", text)] * 2000)
    assert len(markdown.encode()) < 60_000
    assert markdown.index("**delete** tool `doomed`") < markdown.index("<details>")
    assert re.findall(r"Cut: [\d,]+ more (\w+)", markdown) == ["actions", "warnings", "changes"]
    assert "This comment was cut" in markdown
    assert_inert(markdown)


def test_a_plan_as_a_reviewer_sees_it(world):
    world.configure(prune=True)
    held = [world.console.add_tool(api_tool("a")), world.console.add_tool(client_tool("old"))]
    world.console.add_agent("Support", tool_refs=held)
    world.declare(api_tool("a", timeout=8000), agent("Support", "a"), agent("Missing"))
    result = world.run("plan", "--format", "markdown")
    assert result.status == 3
    assert re.findall("^#.*", result.out, re.MULTILINE) == [
        "### Plan for production: 2 to update, 1 to delete, 1 blocked",
        "#### Blocked (1)",
        "#### Deletes (1)",
        "#### Changes (2)",
    ]
    assert "```diff\n- timeout: 5000\n+ timeout: 8000\n```" in result.out
    assert 'a0(["Support"])\n  t0["delete old"]' in result.out


def test_a_command_in_a_remedy_is_one_code_span():
    remedy = "keep that with `toolsync pull --env production '@all'`, or not"
    assert prose(remedy) == remedy
