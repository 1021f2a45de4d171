"""Ranks the deferred items that wait for a review, and writes them to a file to fill in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from threeway.atomic import replacing
from threeway.engine.holds import IS_HELD
from threeway.engine.review_terms import PROPOSED
from threeway.ledger import Inputs, Ledger, PastRuns, schema, terms_of
from threeway.outputs.clashes import refuse_clashing_file
from threeway.outputs.exports import export, read_headings
from threeway.outputs.rows import named_beside
from threeway.reviews.answers import read_answers
from threeway.reviews.given_answers import answer_log
from threeway.reviews.review_lines import ReviewLines
from threeway.specs import AnyPath
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stakes import stakes
from threeway_core.errors import DataError, ThreewayError
from threeway_core.sql.pipeline import only, over
from threeway_core.values import NUMBER, fold

_MARKS_OF_A_QUEUE = {"decision", "event", "deferred_because", "deferred_since"}

# A query for the queued items, from a condition on first events and the columns, or None for all.
_Rows = Callable[[str, Sequence[str] | None], str]


@dataclass(frozen=True)
class Queue:
    """The items to review, and the counts of the backlog that they were taken from."""

    items: list[dict[str, Any]]  # most urgent first, with `decision` and `reason` left to fill in
    backlog: int  # every item that waits for a review
    in_share: int
    deferred: int
    out: str | None


def review_queue(
    ledger: Ledger, share: str, limit: int | None, out: AnyPath | None, spec_folder: Path
) -> Queue:
    """The first `limit` items of one share of the queue, also written to `out` if it is given.

    The spec's sources and outputs, which `out` must not replace, are relative to `spec_folder`.
    """
    database, last = ledger.database, ledger.latest()
    is_ours = _is_in_share(share, len(last.key_names))
    priority = _own_name("priority", [*last.key_names, *terms_of(last)])
    rows = _backlog(ledger, last.key_names, is_ours)
    # Ranking takes few columns, so the others are looked up only for the items that are wanted.
    with database.joins_as_written(last.is_much(last.defer)):
        columns = [":item", ":ours", priority, "deferred_since"]
        ranks = database.temp_table(rows(schema.may_be("defer"), columns))
    [(backlog, in_share)] = database.rows(
        f'SELECT count(*), count(*) FILTER (":ours") FROM {ranks}'
    )
    order = f'ORDER BY {priority} DESC NULLS LAST, deferred_since, ":item"'
    wanted = database.temp_table(
        f'SELECT ":item" FROM {ranks} WHERE ":ours" {order} LIMIT {sql.literal(limit)}'
    )
    is_wanted = f"item IN (FROM {wanted})"
    with database.joins_as_written(last.is_much(min(in_share, limit or in_share))):
        chosen = database.temp_table(rows(is_wanted, None))
    ranked = f"""SELECT * EXCLUDE (":item", ":ours", ":line", ":approvals", ":deadline")
        FROM {chosen} WHERE ":item" IN (FROM {wanted}) {order}"""
    if out:
        refuse_clashing_file(Path(out), PastRuns(ledger).policy(last), spec_folder)
        _write(ledger, ranked, Path(out))
    items = database.records(ranked)
    return Queue(items, backlog, in_share, last.defer, str(out) if out else None)


def backlog_rows(ledger: Ledger) -> str:
    """A query for the whole queue, in no order.

    After the queue's columns come `:item`, the governing `:line`, its `:approvals`, and the next
    `:deadline`.
    """
    rows = _backlog(ledger, ledger.latest().key_names, "true")
    return f'SELECT * EXCLUDE ":ours" FROM ({rows(schema.may_be("defer"), None)})'


def _own_name(name: str, taken: list[str]) -> str:
    """The name for a column of the queue. It gives way to those that `review` finds by name."""
    while fold(name) in map(fold, taken):
        name = f"queue_{name}"
    return name


def _is_in_share(share: str, key_count: int) -> str:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", share.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ThreewayError(f"`{share}` is not a share", "write 1/4 for the first of four")
    # MD5, because DuckDB's own hash changes from version to version.
    key = " || chr(31) || ".join(schema.key_columns(key_count))
    return "true" if found[2] == "1" else f"md5_number_lower({key}) % {found[2]} + 1 = {found[1]}"


def _backlog(ledger: Ledger, key_names: list[str], is_ours: str) -> _Rows:
    record, past = ledger.latest("run"), PastRuns(ledger)
    policy, as_of = past.policy(record), ledger.latest().clock
    inputs = Inputs(ledger, policy, record.run, under=record)
    plan = Plan(policy, past.models(record), inputs.null_causes)
    lines = ReviewLines(plan)
    reviews = list(zip(lines.applies, lines.reviews, strict=True))
    at_stake = stakes(plan)
    default = at_stake.avoidable if at_stake else "epoch(as_of - deferred_since) / 86400"
    priorities = [
        (applies, plan.scope.term(r.priority.expr, like=NUMBER).sql if r.priority else default)
        for applies, r in reviews
    ]
    # An item that is held for a person is ranked as the first `review` line would rank it.
    priorities.append((IS_HELD, priorities[0][1] if priorities else default))
    priority = sql.case(priorities)
    taken = [*key_names, *terms_of(ledger.latest())]
    terms: dict[str, str] = {}
    for name, value in plan.terms.values.items() if plan.terms else ():
        terms |= {name: "NULL::VARCHAR", _own_name(PROPOSED + name, taken): value}
    columns = schema.public_keys(key_names) | {
        "decision": "NULL::VARCHAR",
        "reason": "NULL::VARCHAR",
        **terms,
        "event": "event",
        _own_name("priority", taken): f"round(({priority})::DOUBLE, 9)",
        _own_name("deferred_because", taken): "reason",
        "deferred_since": "deferred_since",
        "score": plan.outcome["score"],
    }
    if lines.may_need_several:
        columns[_own_name("approvals", taken)] = lines.approvals
    shown = dict.fromkeys(attribute for _, review in reviews for attribute in review.show)
    columns |= {n: plan.scope.shown(one.expr) for n, one in named_beside(columns, shown).items()}
    columns |= {":item": "item", ":ours": is_ours, ":queued": sql.any_of(a for a, _ in priorities)}
    deadline = sql.case([(f"NOT {IS_HELD}", _next_deadline(plan, record.as_of))])
    columns |= {":line": lines.line, ":approvals": lines.approvals, ":deadline": deadline}

    def rows(first_events: str, names: Sequence[str] | None) -> str:
        chosen = {name: columns[name] for name in ([*names, ":queued"] if names else columns)}
        deferred = f"(FROM {schema.current_decisions(None, first_events)} WHERE decision = 'defer')"
        return only(over(inputs.of(deferred, as_of), plan.select(chosen)), ":queued")

    return rows


def _next_deadline(plan: Plan, decided_at: datetime) -> str:
    """When a line next may settle the item. One that has passed since the last run still counts."""
    last = sql.literal(decided_at)
    coming = [
        sql.case([(f"{line.guard} AND {line.deadline} > {last}", line.deadline)])
        for written, line in zip(plan.policy.resolve, plan.resolutions, strict=True)
        if line.deadline and written.strategy.settles
    ]
    return f"least({', '.join(coming)})" if coming else "NULL::TIMESTAMP"


def _write(ledger: Ledger, ranked: str, path: Path) -> None:
    ending = path.suffix.lower()
    if ending not in (".csv", ".tsv", ".xlsx"):
        raise ThreewayError(f"{path}: the queue is written as .csv, .tsv or .xlsx")
    if path.exists() and path.stat().st_size:
        _refuse_to_lose(ledger, path)
    with replacing(path) as pending:
        export(ledger.database, ranked, pending, ending)


def _refuse_to_lose(ledger: Ledger, path: Path) -> None:
    other = ThreewayError(f"{path} is there, and is not a queue", "write to another file")
    headings = read_headings(ledger.database, path, path.suffix.lower()) or []
    # A spreadsheet may have saved the file with another delimiter.
    if not set(re.split(r"\W+", " ".join(headings))) >= _MARKS_OF_A_QUEUE:
        raise other
    try:
        answers = read_answers(ledger, PastRuns(ledger).policy(ledger.latest()), path)
    except DataError:
        raise other from None
    if answers.wrong:
        raise other
    recorded = f"SELECT (event, decision) FROM {answer_log(ledger)}"
    answers.set_aside(
        f"decision = 'defer' AND (event, answer) NOT IN ({recorded})",
        "the answer for `{key}` would be overwritten",
    )
    for first in answers.wrong[:1]:
        raise DataError(str(first), "record it with `threeway review`, or write to another file")
