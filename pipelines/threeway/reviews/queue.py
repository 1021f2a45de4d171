"""Ranks the deferred items that wait for a review, and writes them to a file to fill in."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threeway.atomic import replacing
from threeway.engine.review_terms import PROPOSED
from threeway.ledger import Ledger, PastRuns, schema, terms_of
from threeway.outputs.clashes import refuse_clashing_file
from threeway.outputs.exports import export, read_headings
from threeway.outputs.rows import named_beside
from threeway.reviews.answers import read_answers
from threeway.reviews.backlog import ReviewBacklog, urgency
from threeway.reviews.given_answers import answer_log
from threeway.specs import AnyPath
from threeway_core import sql
from threeway_core.errors import DataError, ThreewayError
from threeway_core.values import fold

_MARKS_OF_A_QUEUE = {"decision", "event", "deferred_because", "deferred_since"}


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
    backlog = ReviewBacklog(ledger)
    # Ranking takes few columns, so the others are looked up only for the items that are wanted.
    with database.joins_as_written(last.is_much(last.defer)):
        ranks = database.temp_table(backlog.rows(["item", "priority", "since"], ours=is_ours))
    [(count, in_share)] = database.rows(f"SELECT count(*), count(*) FILTER (ours) FROM {ranks}")
    wanted = database.temp_table(
        f"SELECT item FROM {ranks} WHERE ours ORDER BY {urgency(ranks)} LIMIT {sql.literal(limit)}"
    )
    is_wanted = f"item IN (FROM {wanted})"
    with database.joins_as_written(last.is_much(min(in_share, limit or in_share))):
        chosen = database.temp_table(backlog.rows(first_events=is_wanted))
    # A heading may be any of the backlog's own names, so those are given with their table.
    ranked = f"""SELECT {sql.select_list(_headings(ledger, backlog))} FROM {chosen} queued
        WHERE queued.{is_wanted} ORDER BY {urgency("queued")}"""
    if out:
        refuse_clashing_file(Path(out), PastRuns(ledger).policy(last), spec_folder)
        _write(ledger, ranked, Path(out))
    items = database.records(ranked)
    return Queue(items, count, in_share, last.defer, str(out) if out else None)


def _headings(ledger: Ledger, backlog: ReviewBacklog) -> dict[str, str]:
    """The queue's columns, in their order, each with SQL over the backlog's rows."""
    last, blank = ledger.latest(), "NULL::VARCHAR"
    taken = [*last.key_names, *terms_of(last)]
    names: dict[str, str | None] = {**schema.public_keys(last.key_names)}
    names |= {"decision": None, "reason": None}
    for term, column in backlog.proposed.items():
        names |= {term: None, _own_name(PROPOSED + term, taken): column}
    names |= {
        "event": "event",
        _own_name("priority", taken): "priority",
        _own_name("deferred_because", taken): "reason",
        "deferred_since": "since",
        "score": "score",
    }
    if backlog.lines.may_need_several:
        names[_own_name("approvals", taken)] = "approvals"
    names |= {name: backlog.shown[one] for name, one in named_beside(names, backlog.shown).items()}
    return {name: f"queued.{column}" if column else blank for name, column in names.items()}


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
