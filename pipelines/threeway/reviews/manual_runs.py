"""A run that a person makes: a review, a reopening, a withdrawal, an erasure and the like."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from threeway import outputs
from threeway.ledger import Ledger, RunKind, RunTransaction, writing
from threeway.options import Resources
from threeway.outputs.clashes import refuse_clashes
from threeway.reviews.waiting_answers import Writer, answers_first
from threeway.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import DECISIONS, fold
from threeway_dsl import Spec, parse


@dataclass(frozen=True)
class Committed:
    """A committed manual run: its number and seal, the totals after it, and the outputs written."""

    run: int
    seal: str
    totals: dict[str, int]
    withdrawn: int
    outputs: list[str]


@contextmanager
def manual_run(
    kind: RunKind,
    spec: AnyPath,
    ledger: AnyPath | None,
    settings: Settings | None,
    as_of: str | datetime | None,
    by: str | None,
    resources: Resources,
    force: bool = False,
    after: int | None = None,
    dry_run: bool = False,
    profile: str | None = None,
) -> Iterator[RunTransaction]:
    """Open a run under today's spec, after recording the answers that wait at the desk.

    The last run's settings apply, unless `settings` differ. `after` names the run that it goes on
    from, if that is not the last.
    """
    loaded = load_spec(spec, settings, profile)
    path = ledger_path(loaded, ledger)
    # A revert matches no key, and may be undoing the key's renaming.
    rename_key = kind == "revert"
    with (
        answers_first(Writer(spec, profile, path, as_of, resources, dry_run, rename_key)),
        writing(path, loaded.policy, resources, False, rename_key) as opened,
    ):
        transaction = start_run(opened, loaded, kind, as_of, force, after)
        transaction.refuse_other_profile()
        transaction.record.actor = by
        if not dry_run:
            outputs.claim(transaction)
        yield transaction


def start_run(
    ledger: Ledger,
    spec: Spec,
    kind: RunKind,
    as_of: str | datetime | None,
    force: bool,
    after: int | None = None,
) -> RunTransaction:
    """A manual run on a ledger that is open for writing."""
    after = after or ledger.latest().run
    with ledger.as_after(after):
        last = ledger.last_run("run", before=after + 1)
    spec = _with_earlier_settings(spec, last.settings if last else {})
    transaction = RunTransaction(ledger, spec, kind, as_of, force)
    refuse_clashes(spec, ledger.path, {}, transaction.number)
    return transaction


def _with_earlier_settings(spec: Spec, earlier: Mapping[str, str]) -> Spec:
    given = set(map(fold, spec.settings))
    kept = {name: value for name, value in earlier.items() if fold(name) not in given}
    if not kept:
        return spec
    with suppress(ThreewayError):
        return parse(spec.text, spec.path, {**kept, **spec.settings})
    for name, value in kept.items():  # an edit has removed some `let`, or made it another kind
        with suppress(ThreewayError):
            spec = parse(spec.text, spec.path, {name: value, **spec.settings})
    return spec


def add_answers(
    transaction: RunTransaction,
    answers: str,
    waiting_for: str | None = None,
    with_terms: bool = False,
) -> None:
    """Add an event to the run for each row of the query `answers`.

    A row has its item's current event, then the `answer` and the `answer_reason`. Its
    `terms` count only if it is `with_terms`.
    """
    transaction.add_later_events(
        f"""SELECT item, list_position({sql.literal(DECISIONS)}, answer) AS verdict,
            answer_reason AS detail, score, decision AS previous,
            CASE WHEN answer = 'defer' THEN deferred_since END AS deferred_earlier, terms
        FROM ({answers})""",
        with_terms,
    )
    transaction.tally(lambda verdict: (DECISIONS[verdict - 1], "review", None, waiting_for))


def commit(transaction: RunTransaction, skips_empty: bool = False) -> Committed:
    """Seal and commit the run, then write its outputs, as `outputs.commit` does."""
    outputs.seal(transaction)
    written = outputs.publish(outputs.commit(transaction, skips_empty), transaction.number)
    record = transaction.record
    return Committed(record.run, record.seal, record.totals, record.withdrawn, written)
