"""Cuts a history into the cases to learn from and the cases to be judged on."""

from dataclasses import dataclass

from threeway.training.histories import Sample
from threeway.training.play_out import CASE
from threeway_core.errors import DataError

MOMENT = "moment"  # the column that orders the past before the future


@dataclass(frozen=True)
class Fold:
    """One split of a history: the cases to fit on, and those held out to be judged."""

    learned_from: Sample
    judged: Sample


def random_folds(sample: Sample, count: int, seed: int) -> list[Fold]:
    """Folds dealt at random. Each case is judged once, by models fitted on the other folds."""
    cases = _numbered(sample.drawn(seed).dealt(count).without("draw"), "*")
    return [_fold(cases, f"fold != {fold}", fold) for fold in _filled(cases)]


def folds_in_time(sample: Sample, count: int, column: str) -> list[Fold]:
    """Folds by period, each judged by models fitted on earlier ones. No moment is in two."""
    middle = f"rank() OVER (ORDER BY {MOMENT}) - 1 + count(*) OVER (PARTITION BY {MOMENT}) / 2"
    period = f"floor(({middle}) * {count:d} / count(*) OVER ())::INTEGER"
    known = sample.drawn().without("draw")
    if undated := sample.database.value(f"SELECT count(*) - count({MOMENT}) FROM ({known.rows()})"):
        hint = "fill it in, or leave those cases out of the history"
        raise DataError(f"--split-by {column}: it is empty in {undated:,} of the cases", hint)
    cases = _numbered(known, f"* EXCLUDE {MOMENT}, {period} AS fold")
    periods = _filled(cases)
    if len(periods) < 2:
        raise DataError(f"`{column}` has only one value, so there is no future to be judged on")
    return [_fold(cases, f"fold < {fold}", fold) for fold in periods[1:]]


def _numbered(sample: Sample, columns: str) -> Sample:
    query = f"SELECT {columns}, row_number() OVER () AS {CASE} FROM ({sample.rows()})"
    table = sample.database.temp_table(query)
    return Sample(sample.database, sample.fingerprint, lambda: f"FROM {table}")


def _filled(cases: Sample) -> list[int]:
    query = f"SELECT DISTINCT fold FROM ({cases.rows()}) ORDER BY fold"
    return [fold for (fold,) in cases.database.rows(query)]


def _fold(cases: Sample, learned_from: str, judged: int) -> Fold:
    return Fold(cases.where(learned_from).without("fold", CASE), cases.where(f"fold = {judged}"))
