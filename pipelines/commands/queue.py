"""`queue`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipelines.answers import read_answers
from pipelines.exports import export
from pipelines.ledger import schema
from pipelines.ledger.file import Ledger, reading, replace_durably
from pipelines.ledger.inputs import Inputs
from pipelines.ledger.past_runs import PastRuns
from pipelines.options import DEFAULT_RESOURCES, Resources
from pipelines.outputs import with_attributes
from pipelines.specs import AnyPath, find_ledger
from threeway_core import sql
from threeway_core.errors import DataError, ThreewayError
from threeway_core.plan import Plan
from threeway_core.query import only, over
from threeway_core.resolvers.review import Review
from threeway_core.stakes import stakes
from threeway_core.values import NUMBER


@dataclass(frozen=True)
class Queue:
    items: list[dict[str, Any]]  # most urgent first, with `decision` and `reason` left to fill in
    backlog: int  # every item that waits for a review
    in_share: int
    deferred: int
    out: str | None


def queue(
    spec: AnyPath,
    *,
    limit: int | None = None,
    share: str = "1/1",
    out: AnyPath | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Queue:
    """The deferred items that the last run's spec sends to `review`, ranked.

    With `share="1/4"`, the first of four parts; an item is always in the same part.
    """
    if limit is not None and limit < 0:
        raise ThreewayError("the limit cannot be negative")
    with reading(*find_ledger(spec, ledger), resources) as book:
        database, last = book.database, book.latest()
        is_ours = _is_in_share(share, len(last.key_names))
        database.run(f"CREATE TEMP TABLE backlog AS {_backlog(book, last.key_names, is_ours)}")
        [(backlog, in_share)] = database.rows(
            'SELECT count(*), count(*) FILTER (":ours") FROM backlog'
        )
        ranked = f"""SELECT * EXCLUDE (":item", ":ours") FROM backlog WHERE ":ours"
            ORDER BY priority DESC NULLS LAST, deferred_since, ":item" LIMIT {sql.literal(limit)}"""
        if out:
            _write(book, last.key_names, ranked, Path(out))
        items = database.records(ranked)
    return Queue(items, backlog, in_share, last.defer, str(out) if out else None)


def _is_in_share(share: str, key_count: int) -> str:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", share.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ThreewayError(f"`{share}` is not a share", "write 1/4 for the first of four")
    # MD5, because DuckDB's own hash changes from version to version.
    key = " || chr(31) || ".join(schema.key_columns(key_count))
    return "true" if found[2] == "1" else f"md5_number_lower({key}) % {found[2]} + 1 = {found[1]}"


def _backlog(ledger: Ledger, key_names: list[str], is_ours: str) -> str:
    record, past = ledger.latest("run"), PastRuns(ledger)
    policy, as_of = past.policy(record), ledger.latest().as_of
    inputs = Inputs(ledger, policy, record.run)
    plan = Plan(policy, past.models(record), inputs.doubts)
    reviews = [
        (compiled.applies, line.strategy)
        for line, compiled in zip(policy.resolve, plan.resolutions, strict=True)
        if isinstance(line.strategy, Review)
    ]
    at_stake = stakes(plan)
    default = at_stake.avoidable if at_stake else "epoch(as_of - deferred_since) / 86400"
    priority = sql.case(
        (applies, plan.scope.term(r.priority.expr, like=NUMBER).sql if r.priority else default)
        for applies, r in reviews
    )
    columns = schema.public_keys(key_names) | {
        "decision": "NULL::VARCHAR",
        "reason": "NULL::VARCHAR",
        "event": "event",
        "priority": f"round(({priority})::DOUBLE, 9)",
        "deferred_because": "reason",
        "deferred_since": "deferred_since",
        "score": plan.outcome["score"],
    }
    shown = dict.fromkeys(attribute for _, review in reviews for attribute in review.show)
    columns = with_attributes(columns, plan.scope, shown)
    columns |= {":item": "item", ":ours": is_ours, ":queued": sql.any_of(a for a, _ in reviews)}
    deferred = f"(FROM {schema.standing()} WHERE decision = 'defer')"
    return only(over(inputs.of(deferred, as_of), plan.select(columns)), ":queued")


def _write(ledger: Ledger, key_names: list[str], ranked: str, path: Path) -> None:
    ending = path.suffix.lower()
    if ending not in (".csv", ".tsv", ".xlsx"):
        raise ThreewayError(f"{path}: the queue is written as .csv, .tsv or .xlsx")
    if path.exists() and path.stat().st_size:
        _refuse_to_lose(ledger, key_names, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pending = path.with_name(f".{path.name}.pending")
    try:
        export(ledger.database, ranked, pending, ending)
        replace_durably(pending, path)
    finally:
        pending.unlink(missing_ok=True)


def _refuse_to_lose(ledger: Ledger, key_names: list[str], path: Path) -> None:
    hint = "record it with `threeway review`, or write to another file"
    try:
        answers = read_answers(ledger, key_names, path)
    except DataError:
        raise ThreewayError(
            f"{path} is there, and is not a queue", "write to another file"
        ) from None
    answers.refuse("decision = 'defer'", "the answer for `{key}` would be overwritten", hint)
