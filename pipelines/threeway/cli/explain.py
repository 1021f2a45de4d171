"""`threeway explain`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.cli.traces import because, exact_text, trace_lines
from threeway.printing import cell_text, show

if TYPE_CHECKING:
    from threeway.commands.explain import Event, Explanation, Outlook, UpstreamLink

_EFFECTS = {
    "decided": "which settled it",
    "approved": "for another to approve",
    "disputed": "in disagreement",
    "audit": "as a second opinion",
}


@click.command("explain")
@options.spec
@click.argument("key", nargs=-1, required=True)
@options.ledger
@options.as_json
def command(spec: str, key: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Show how one item was decided, and what would settle it."""
    show(threeway.explain(spec, *key, **arguments), as_json, _lines)


def _lines(explanation: "Explanation") -> Iterator[str]:
    key = ", ".join(f"{name} {value}" for name, value in explanation.key.items())
    yield f"{key}: {explanation.decision}"
    for event in explanation.events:
        yield ""
        yield from _event_lines(event)
        yield from _answer_lines(event)
    if explanation.outlook:
        yield "\nWhat would settle it"
        yield from (f"  {line}" for line in _outlook_lines(explanation.outlook))


def _answer_lines(event: "Event") -> Iterator[str]:
    for one in event.answers:
        said = f"{one.decision}{because(one.reason)}, {_EFFECTS[one.effect]}"
        dropped = " (dropped by a revert)" * one.dropped
        yield f"  {cell_text(one.answered_at)} UTC, {one.reviewer}: {said}{dropped}"
        yield from [f"    note: {cell_text(one.note)}"] if one.note else ()


def _event_lines(event: "Event") -> Iterator[str]:
    decider = event.decided_by if event.kind == "run" else f"{event.kind} ({event.by or 'unnamed'})"
    outcome = f"{event.decision} by {decider}{because(event.reason)}"
    run = f"run {event.run}{' (reverted)' * event.reverted}"
    if event.revert:
        to, reason = event.revert["to"], event.revert["reason"]
        outcome = f"{event.decision} by {decider} to run {to}{because(reason)}"
    yield f"{cell_text(event.decided_at)} UTC, {run}, event {event.event}: {outcome}"
    if event.revert:
        if event.decided_by != event.kind:
            yield f"  as decided by {event.decided_by}{because(event.reason)}"
        return
    settings = "".join(f" --set {name}={value}" for name, value in event.settings.items())
    yield f"  spec {event.spec_sha256[:12]}{settings}"
    for name, value in event.values.items():
        yield f"  {name} = {exact_text(value)}"
    yield from (f"  {line}" for line in trace_lines(event))
    for name, value in event.terms.items():
        by_hand = ", set by hand" if name in event.terms_by_hand else ""
        yield f"  term {name} = {exact_text(value)}{by_hand}"
    yield from (f"  {line}" for link in event.upstream for line in _link_lines(link))


def _link_lines(link: "UpstreamLink") -> Iterator[str]:
    item = "".join(f", {name} {value}" for name, value in (link.key or {}).items())
    yield f"{link.source} is from run {link.run} of {link.decision}, seal {link.seal[:12]}{item}"
    if link.problem:
        yield f"  not followed: {link.problem}"
    elif link.event:
        yield from (f"  {line}" for line in _event_lines(link.event))
    elif link.key:
        yield "  it had no decision then"
    if link.now and link.now != (link.event.decision if link.event else "withdrawn"):
        yield f"  it has changed since, to {link.now}"


def _outlook_lines(outlook: "Outlook") -> Iterator[str]:
    if outlook.held_for_review:
        yield "Only a person: it is held for review."
        return
    if outlook.next_run_would:
        yield f"The next run: on the values that it has now, it would {outlook.next_run_would}."
        return
    yield from (f"Stage {stage} holds it: {reason}." for stage, reason in outlook.held_by.items())
    if outlook.waiting_for:
        yield f"No evidence has come from: {outlook.waiting_for}."
    for stage, gaps in outlook.distances.items():
        distances = " and ".join(f"{cell_text(gap)} from {region}" for region, gap in gaps.items())
        yield f"Its score in {stage}, {cell_text(outlook.scores[stage])}, is {distances}."
    if outlook.in_review_queue:
        yield "It is in the review queue."
    is_settled = False
    for line in outlook.deadlines:
        idle = "" if is_settled or line.strategy == "review" else ", which would not settle it"
        is_settled |= bool(line.decision)
        result = f", which would {line.decision}" if line.decision else idle
        is_plain = line.decision == line.strategy
        yield f"At {cell_text(line.deadline)} UTC, {line.line}{'' if is_plain else result}."
    if not outlook.deadlines:
        yield "No deadline is ahead of it."
