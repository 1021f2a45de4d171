"""A run that a person makes: a review, a reopening or an erasure."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from threeway import outputs
from threeway.ledger.file import writing
from threeway.ledger.records import RunKind
from threeway.ledger.transaction import RunTransaction
from threeway.options import Resources
from threeway.outputs.clashes import refuse_clashes
from threeway.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import DECISIONS, fold
from threeway_dsl import Spec, parse


@dataclass(frozen=True)
class Committed:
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
) -> Iterator[RunTransaction]:
    """Open a run under today's spec. The last run's settings apply, unless `settings` differ."""
    loaded = load_spec(spec, settings)
    path = ledger_path(loaded, ledger)
    with writing(path, loaded.policy, resources, create=False) as book:
        loaded = _with_earlier_settings(loaded, book.latest("run").settings)
        draft = RunTransaction(book, loaded, kind, as_of, force)
        draft.record.actor = by
        refuse_clashes(loaded, path, {}, draft.number)
        outputs.claim(draft)
        yield draft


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


def add_answers(draft: RunTransaction, answers: str) -> None:
    """`answers` has each item's standing event, then its `answer` and the `answer_reason`."""
    draft.add_later_events(
        f"""SELECT item, list_position({sql.literal(DECISIONS)}, answer) AS verdict,
            answer_reason AS detail, score, decision AS previous, NULL AS deferred_earlier
        FROM ({answers})"""
    )
    draft.tally(lambda verdict: (DECISIONS[verdict - 1], "review", None, None))


def commit(draft: RunTransaction) -> Committed:
    outputs.seal(draft)
    written = outputs.publish(outputs.commit(draft), draft.number)
    record = draft.record
    return Committed(record.run, record.seal, record.totals, record.withdrawn, written)
