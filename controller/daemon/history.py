"""The rows of the page's history: the record of deploys, and the latest passes that ended in trouble."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from controller.daemon.cards import Card, card_of, replaces_console_work, state_of
from controller.daemon.passes import Result, by_urgency, result_of
from controller.daemon.uncommitted import without_blame
from controller.model.frozen import frozen
from controller.model.public import PublicAction, PublicPlan
from controller.model.views import Deployment
from controller.reconcile.record import Entry
from controller.reports.phrases import deploy_remarks, summary

MOST_DEPLOYS = 50
_CARDS_OF_AN_EVENT = 20
_NAMES_OF_AN_EVENT = 200
_DIFF_CHARACTERS = 4000


@frozen()
class Event:
    deployment: Deployment  # without its actions, which may be too large to keep
    result: Result
    label: str
    summary: str
    actions: int
    matching: int  # of those, how many the filter lets through
    cards: tuple[Card, ...]
    others: tuple[str, ...]  # the actions for whose diffs there is no room

    def document(self) -> dict[str, Any]:
        return {
            "startedAt": self.deployment.time.isoformat(),
            "commit": self.deployment.commit,
            "subject": self.deployment.subject,
            "author": self.deployment.author,
            "uncommitted": self.deployment.uncommitted,
            "result": self.result,
            "reverted": self.label == "reverted",
            "summary": self.summary,
            "actionCount": self.actions,
            "actions": [{"kind": card.kind, "name": card.action.name, "state": card.state} for card in self.cards],
        }


@frozen()
class Outline:
    """What is kept in memory of one entry of the record."""

    entry: Entry
    deployment: Deployment  # without its actions
    is_whole: bool
    words: str  # all that a filter can find it by
    written: frozenset[tuple[str, ...]]


@lru_cache(2048)
def _outline(entry: Entry) -> Outline | None:
    if (found := entry.read()) is None:
        return None
    words = "\n".join([_heading(found), *map(_words, found.actions)])
    return Outline(entry, replace(found, actions=()), found.is_whole, words, frozenset(_written(found)))


def _written(deployment: Deployment) -> Iterator[tuple[str, ...]]:
    """Yield what a deploy wrote. A tool is declared whole, and an agent or a test path by path."""
    for action in deployment.actions:
        if action.status == "done" and action.kind == "tool":
            yield action.kind, action.name
        elif action.status == "done":
            yield from ((action.kind, action.name, change.path) for change in action.changes)


def outlines(entries: Sequence[Entry]) -> list[Outline]:
    return list(filter(None, map(_outline, entries)))


def deploys(record: Sequence[Outline], wanted: str) -> Iterator[Event]:
    """Yield the deploys that a filter finds, newest first."""
    for place, (each, older) in enumerate(zip(record, [*record[1:], None], strict=False), 1):
        if wanted in each.words:
            now, then = each.deployment, older.deployment if older and older.is_whole else None
            # Where a commit was wholly live already, a write that it asks for undoes someone else's.
            again = then and now.commit and then.commit == now.commit and not (now.uncommitted or then.uncommitted)
            if event := _deploy(each.entry, wanted, bool(again)):
                # Git cannot tell an edit of a deployed value from one that was made before the first deploy.
                if event.label == "overwrote" and not each.written.difference(*(one.written for one in record[place:])):
                    event = replace(event, label="reverted")
                yield event


@lru_cache(3 * MOST_DEPLOYS)
def _deploy(entry: Entry, wanted: str, again: bool) -> Event | None:
    if (found := entry.read()) is None:
        return None
    plan = PublicPlan(found.environment, "", found.actions, (), {}, 0, ())
    actions = without_blame(plan).actions if found.uncommitted else found.actions
    result = result_of({each.status for each in actions} - {"pending"}) if found.finished else "failed"
    text = " ".join([*([summary(plan)] if found.finished else []), *deploy_remarks(found)])
    event = event_of(replace(found, actions=actions), result, text, wanted)
    if result == "applied" and (again or all(map(replaces_console_work, actions))):
        return replace(event, label="reverted" if again else "overwrote")
    return event if found.finished else replace(event, label="cut off")


def event_of(deployment: Deployment, result: Result, text: str, wanted: str) -> Event:
    actions = sorted(by_urgency(deployment.actions), key=lambda action: action.status != "done")
    if wanted:
        actions = [each for each in actions if wanted in _words(each)] or actions
        actions.sort(key=lambda each: (wanted != each.name.lower(), wanted not in each.name.lower()))
    shown, others = actions[:_CARDS_OF_AN_EVENT], actions[_CARDS_OF_AN_EVENT:][:_NAMES_OF_AN_EVENT]
    return Event(
        deployment=replace(deployment, actions=()),
        result=result,
        label=result,
        summary=text,
        actions=len(deployment.actions),
        matching=len(actions),
        cards=tuple(card_of(each, _DIFF_CHARACTERS, uncommitted=deployment.uncommitted) for each in shown),
        others=tuple(f"{action.name} ({state_of(action)})" for action in others),
    )


def finds(wanted: str, deployment: Deployment) -> bool:
    return any(wanted in each for each in (_heading(deployment), *map(_words, deployment.actions)))


def _heading(deployment: Deployment) -> str:
    return "\n".join(filter(None, [deployment.commit, deployment.subject, deployment.author])).lower()


def _words(action: PublicAction) -> str:
    return "\n".join([*action.names, *action.agents]).lower()
