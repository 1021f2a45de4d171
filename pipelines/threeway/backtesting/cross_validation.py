"""Fits a spec on each fold of a history, decides the cases held out, and sums up."""

from threeway.backtesting.baselines import spending
from threeway.backtesting.charges import Charges
from threeway.backtesting.fold_evaluator import FoldEvaluator, scored_stages
from threeway.backtesting.folds import MOMENT, Fold, folds_in_time, random_folds
from threeway.backtesting.hindsight import Curve, best_two_way, curve_of
from threeway.backtesting.metrics import Metrics, tally
from threeway.backtesting.results import Backtest
from threeway.progress import stepping
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.sources.rows import Field
from threeway.training.fitting import Fitted, Fitter, require_both_classes
from threeway.training.histories import Histories, HistoryReader, Sample
from threeway.training.play_out import CASE
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.variants import tables_named
from threeway_core.errors import DataError, ThreewayError
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER, SEQUENCE, WITHDRAWN, fold
from threeway_dsl import Spec


def cross_validate(
    spec: Spec,
    database: Database,
    sources: Overrides | None,
    *,
    history: str,
    losses: str | None,
    folds: int,
    seed: int,
    split_by: str | None,
    with_curve: bool = False,
) -> tuple[Backtest, Curve | None]:
    """The figures of a backtest and, if asked, the curve of its first scored stage."""
    policy = spec.policy
    charges = Charges(policy, losses)
    resolver = resolver_for(spec, database, sources)
    moment = {MOMENT: _moment(policy, history, split_by)} if split_by else {}
    reader = HistoryReader(
        spec, resolver, policy.history(history), _all_read(policy, losses) + charges.reads, moment
    )
    others = Histories(spec, resolver)
    _refuse_shared_cases(policy, reader, others)
    require_both_classes(history, reader.sample)
    if split_by:
        parts = folds_in_time(reader.sample, folds, split_by)
    else:
        parts = random_folds(reader.sample, folds, seed)
    drawn = next(scored_stages(policy))[0] if with_curve else None
    judged = _judged(spec, parts, history, others, losses, drawn)
    total = tally(database, judged, "decision")
    if not total.rows:
        raise DataError(f"the spec withdraws every case of `{history}`, so none can be judged")
    decided = f"(FROM {judged} WHERE decision != '{WITHDRAWN}')"
    priced = database.value(f"SELECT count(*) FROM {decided} WHERE is_priced")
    has_deadlines = any(line.after for line in policy.resolve)
    result = Backtest(
        **vars(total),
        **vars(spending(policy, charges, database, decided)),
        history=history,
        folds=len(parts),
        split_by=split_by,
        left_out=reader.sample.left_out(),
        assumed=reader.assumed,
        losses=losses,
        unpriced=total.rows - priced if losses else 0,
        stages=_by_stage(policy, database, judged),
        after_deadlines=tally(database, judged, "final") if has_deadlines else None,
        two_way=best_two_way(policy, database, decided, charges if priced else None),
        out=None,
    )
    if drawn is None:
        return result, None
    return result, curve_of(policy, database, decided, drawn, charges if priced else None)


def _all_read(policy: Policy, losses: str | None) -> list[object]:
    used = tables_named(policy)
    tables = [table for name, table in policy.losses.items() if name in (losses, *used)]
    return [policy.stages, policy.resolve, tables]


def _moment(policy: Policy, history: str, column: str) -> Field:
    """A number or a time, in the format that the spec declares for it, if any."""
    declared = {
        other.source: kind
        for other, kind in policy.types.items()
        if fold(other.name) == fold(column) and (kind.is_time or kind == NUMBER)
    }
    kind = declared.get(history) or declared.get(policy.items.name) or SEQUENCE
    return Field(column, kind, MOMENT, column, is_moment=True)


def _refuse_shared_cases(policy: Policy, reader: HistoryReader, others: Histories) -> None:
    name = reader.reading.feed.name
    for task in fit_tasks(policy):
        if not task.is_on_committed and task.kind.history != name:
            others.sample(task.kind.history)
    judged = {origin.sha256 for origin in reader.reading.origins}
    for reading in others.readings:
        if judged.intersection(origin.sha256 for origin in reading.origins):
            raise ThreewayError(
                f"`{reading.feed.name}` has the same data as `{name}`, so a model would be judged"
                " on the cases that it learned from",
                f"let every model learn from `{name}`",
            )


def _judged(
    spec: Spec,
    folds: list[Fold],
    history: str,
    others: Histories,
    losses: str | None,
    drawn: int | None,
) -> str:
    """A table with the columns of `FoldEvaluator`'s queries. `drawn` is the curve's stage."""
    database, tables, fitted = folds[0].judged.database, [], dict[str, Fitted]()
    for number, part in enumerate(stepping("fold", folds), 1):

        def sample(name: str, own: Sample = part.learned_from) -> Sample:
            return own if name == history else others.sample(name)

        fitter = Fitter(spec, sample, fitted)
        try:
            fitter.fit_histories()
        except DataError as error:
            message = f"{error.message} (in the part that fold {number} learns from)"
            count, good = part.learned_from.counts()
            lopsided = "a backtest needs more cases, with both outcomes in each part"
            raise DataError(message, lopsided if good in (0, count) else error.hint) from None
        fitter.fit_committed(database, [part.learned_from.rows()])
        fitted |= {one.fingerprint: one for one in fitter.fitted.values()}
        evaluator = FoldEvaluator(spec.policy, fitter.models, losses, part.judged)
        query = (
            f"FROM ({evaluator.as_specified()}) JOIN ({evaluator.always_buying()}) USING ({CASE})"
        )
        if drawn is not None:
            query += f" JOIN ({evaluator.passed_on(drawn)}) USING ({CASE})"
        tables.append(database.temp_table(query))
    judged = f"({' UNION ALL '.join(f'FROM {table}' for table in tables)})"
    for stage, problem in database.rows(
        f"SELECT decided_by, reason FROM {judged} WHERE decision = '{ERROR}' ORDER BY ALL LIMIT 1"
    ):
        location = str(spec.places["stage", stage])
        raise DataError(f"{location}: in stage `{stage}`, for a case of `{history}`: {problem}")
    return judged


def _by_stage(policy: Policy, database: Database, judged: str) -> dict[str, Metrics]:
    verdicts = {stage.name: f"stage_{index}" for index, stage in enumerate(policy.stages)}
    if any(line.strategy.settles and not line.after for line in policy.resolve):
        verdicts["resolve"] = "CASE WHEN staged = 'defer' THEN decision END"
    return {name: tally(database, judged, verdict) for name, verdict in verdicts.items()}
