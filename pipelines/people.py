"""A run that a person makes: a review, a reopening or an erasure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from pipelines import outputs
from pipelines.clashes import refuse_clashes
from pipelines.ledger.draft import Draft
from pipelines.ledger.file import writing
from pipelines.ledger.records import RunKind
from pipelines.options import Resources
from pipelines.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core import sql
from threeway_core.values import DECISIONS


@dataclass(frozen=True)
class Committed:
    run: int
    seal: str
    totals: dict[str, int]
    withdrawn: int
    outputs: list[str]


@contextmanager
def drafting(
    kind: RunKind,
    spec: AnyPath,
    ledger: AnyPath | None,
    settings: Settings | None,
    as_of: str | datetime | None,
    by: str | None,
    resources: Resources,
    force: bool = False,
) -> Iterator[Draft]:
    loaded = load_spec(spec, settings)
    path = ledger_path(loaded, ledger)
    with writing(path, loaded.policy, resources, create=False) as book:
        draft = Draft(book, loaded, kind, as_of, force)
        draft.record.actor = by
        refuse_clashes(loaded, path, {}, draft.number)
        outputs.finish_earlier_deliveries(draft)
        yield draft


def add_answers(draft: Draft, answers: str) -> None:
    """`answers` has each item's standing event, then its `answer` and the `answer_reason`."""
    draft.add_later_events(
        f"""SELECT item, list_position({sql.literal(DECISIONS)}, answer) AS verdict,
            answer_reason AS detail, score, decision AS previous, NULL AS deferred_earlier
        FROM ({answers})"""
    )
    draft.tally(lambda verdict: (DECISIONS[verdict - 1], "review", None, None))


def commit(draft: Draft) -> Committed:
    outputs.seal(draft)
    written = outputs.publish(outputs.commit(draft), draft.number)
    record = draft.record
    return Committed(record.run, record.seal, record.totals, record.withdrawn, written)
