import random
import re

from controller.model.public import PublicAction, PublicChange, PublicPlan
from controller.reports.diffs import prompt_changes
from controller.reports.markdown import plan_markdown
from controller.reports.text import TextReport


def plan_of(*pairs):
    changes = [(PublicChange("prompt", *pair, "git", "prompt"),) for pair in pairs]
    actions = [
        PublicAction("agent", f"Line {n}", "update", str(n), "pending", None, each, (), "git", False)
        for n, each in enumerate(changes)
    ]
    return PublicPlan("production", "0" * 64, tuple(actions), (), {}, 0, ())


def test_words_are_marked_and_far_lines_are_folded():
    rules = "".join(f"Rule {n}.\n" for n in range(40))
    assert prompt_changes(f"{rules}Call look now.\n".replace("\n", "\r\n"), f"{rules}Call find now.") == (
        (" ", "… 38 unchanged lines"),
        (" ", "Rule 38."),
        (" ", "Rule 39."),
        ("-", "Call [-look-] now."),
        ("+", "Call {+find+} now."),
    )


def test_one_long_line_shows_each_of_its_changes_in_a_comment():
    filler = " and so on" * 1_000 + " "
    comment = plan_markdown(plan_of(tuple(filler.join([word] * 4) for word in ("look", "find"))))
    assert comment.count("{+find+}") == 4
    assert len(comment) < 2_000


def test_a_short_diff_holds_both_texts_exactly():
    chance = random.Random(1)
    for _ in range(500):
        old, new = ("x" + "".join(chance.choices(["a", "b", " ", "  ", ".", "\n"], k=9)) + "y" for _ in range(2))
        rows = prompt_changes(old, new)
        if old != new and not any("…" in line for _, line in rows):
            for side, text in (("-", old), ("+", new)):
                shown = "\n".join(line for sign, line in rows if sign in (" ", side))
                assert re.sub(r"\[-|-\]|\{\+|\+\}", "", shown) == text


def test_a_long_prompt_leaves_room_for_the_others():
    comment = plan_markdown(plan_of(("", "語語語\n" * 7_500), ("Call look.", "Call find.")))
    assert len(comment.encode()) < 60_000
    assert "# cut: " in comment
    assert "{+find+}" in comment


def test_a_prompt_stays_text():
    plan = plan_of(("Hi.", "Hi.\n```\n</details>\n\x1b[2J\n::error::no"))
    assert re.search(r"\n````diff\n.*</details>.*\n````\n", plan_markdown(plan), re.DOTALL)
    for report in (plan_markdown(plan), TextReport(colour=False).plan(plan)):
        assert "\x1b" not in report
        assert "::error::" not in report


def test_a_rewrite_that_is_cut_still_shows_its_new_text():
    comment = plan_markdown(plan_of(*(("old words\n" * 3_000, "fresh text\n" * (2_700 + n)) for n in range(5))))
    assert comment.count("old words\n+   fresh text") == 5
    assert "This comment was cut to fit" in comment
