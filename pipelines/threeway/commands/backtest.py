"""`backtest`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from threeway.backtesting.best_thresholds import BestThresholds
from threeway.backtesting.fold_evaluator import (
    CASE,
    FoldEvaluator,
    direction,
    for_the_past,
    scored_stages,
)
from threeway.backtesting.folds import MOMENT, Fold, folds_in_time, random_folds
from threeway.backtesting.metrics import IS_PRICED, Metrics, tally
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.sources.rows import Field
from threeway.specs import AnyPath, Settings, load_spec
from threeway.training.fitting import Fitted, Fitter, require_both_classes
from threeway.training.histories import Histories, HistoryReader, Sample, stored
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.stakes import losses_for
from threeway_core.errors import DataError, ThreewayError, suggestion
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER, SEQUENCE, WITHDRAWN, fold
from threeway_dsl import Spec

MOST_FOLDS = 100


@dataclass(frozen=True)
class TwoWay:
    """The best single cut on one stage's score, chosen in hindsight."""

    stage: str
    cut: float | None  # the last score accepted; None where it accepts none
    error_rate: float
    mean_loss: float | None


@dataclass(frozen=True)
class Backtest(Metrics):
    """Its own figures are of what a first run would decide."""

    history: str
    folds: int  # that were judged
    split_by: str | None
    left_out: int  # rows whose outcome is unknown, or that could not be read
    assumed: dict[str, bool]  # whether evidence arrived, where the history does not say
    losses: str | None
    unpriced: int  # rows with an unknown loss, which the mean losses leave out
    stages: dict[str, Metrics]  # of the rows that reach each; `defer` is all that it leaves open
    after_deadlines: Metrics | None  # a row that waited is charged for that and for its answer
    two_way: TwoWay | None
    out: str | None


def backtest(
    spec: AnyPath,
    *,
    folds: int = 5,
    seed: int = 0,
    split_by: str | None = None,
    history: str | None = None,
    losses: str | None = None,
    out: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Backtest:
    """What the spec would have made of past cases that its models had not seen."""
    if not 2 <= folds <= MOST_FOLDS:
        raise ThreewayError(f"--folds {folds}: it should be from 2 to {MOST_FOLDS}")
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise ThreewayError(f"{out}: the curve is a page", "end its name in .html")
    loaded = load_spec(spec, settings)
    loaded = replace(loaded, policy=for_the_past(loaded.policy))
    policy = loaded.policy
    history, losses = _history(policy, history), _losses(policy, losses)
    if out and not any(scored_stages(policy)):
        raise ThreewayError("there is no curve to draw, as no stage has a score")
    with Database(resources.duckdb_settings) as database:
        resolver = resolver_for(loaded, database, sources)
        moment = {MOMENT: _moment(policy, history, split_by)} if split_by else {}
        past = HistoryReader(
            loaded, resolver, policy.history(history), _all_read(policy, losses), moment
        )
        others = Histories(loaded, resolver)
        _refuse_shared_cases(policy, past, others)
        require_both_classes(history, past.sample)
        if split_by:
            parts = folds_in_time(past.sample, folds, split_by)
        else:
            parts = random_folds(past.sample, folds, seed)
        judged = _judged(loaded, parts, history, others, losses)
        total = tally(database, judged, "decision")
        if not total.rows:
            raise DataError(f"the spec withdraws every case of `{history}`, so none can be judged")
        decided = f"(FROM {judged} WHERE decision != '{WITHDRAWN}')"
        priced = database.value(f"SELECT count(*) FROM {decided} WHERE {IS_PRICED}")
        two_way, hindsight = _best_two_way(policy, database, decided, priced > 0)
        if out and hindsight:
            _draw(Path(out), policy.name, hindsight, total)
        has_deadlines = any(line.after for line in policy.resolve)
        return Backtest(
            **vars(total),
            history=history,
            folds=len(parts),
            split_by=split_by,
            left_out=past.sample.left_out(),
            assumed=past.assumed,
            losses=losses,
            unpriced=total.rows - priced if losses else 0,
            stages=_by_stage(policy, database, judged),
            after_deadlines=tally(database, judged, "final", waited="decision = 'defer'")
            if has_deadlines
            else None,
            two_way=two_way,
            out=str(out) if out else None,
        )


def _named(option: str, name: str, known: Collection[str]) -> str:
    for candidate in known:
        if fold(candidate) == fold(name):
            return candidate
    hint = suggestion(name, known) or f"it has {', '.join(known) or 'none'}"
    raise ThreewayError(f"--{option} {name}: the spec has no such {option}", hint)


def _history(policy: Policy, name: str | None) -> str:
    names = [history.name for history in policy.histories]
    if name:
        return _named("history", name, names)
    if not names:
        hint = 'add one, such as `history past = file("past.csv") good when outcome = "repaid"`'
        raise ThreewayError("the spec has no history to be judged on", hint)
    if len(names) > 1:
        hint = f"choose with --history: {', '.join(names)}"
        raise ThreewayError("the spec has more than one history", hint)
    return names[0]


def _losses(policy: Policy, name: str | None) -> str | None:
    if name:
        return _named("losses", name, policy.losses)
    first = next((stage.name for _, stage in scored_stages(policy) if stage.chance_of), "")
    return losses_for(policy, first) if policy.losses else None


def _all_read(policy: Policy, losses: str | None) -> list[object]:
    kinds = [stage.thresholds for _, stage in scored_stages(policy)]
    used = [getattr(k, "losses", None) for k in (*kinds, *(r.strategy for r in policy.resolve))]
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


def _refuse_shared_cases(policy: Policy, past: HistoryReader, others: Histories) -> None:
    name = past.reading.feed.name
    for task in fit_tasks(policy):
        if not task.is_on_committed and task.kind.history != name:
            others.sample(task.kind.history)
    judged = {origin.sha256 for origin in past.reading.origins}
    for reading in others.readings:
        if judged.intersection(origin.sha256 for origin in reading.origins):
            raise ThreewayError(
                f"`{reading.feed.name}` has the same data as `{name}`, so a model would be judged"
                " on the cases that it learned from",
                f"let every model learn from `{name}`",
            )


def _judged(
    spec: Spec, folds: list[Fold], history: str, others: Histories, losses: str | None
) -> str:
    """A table with the columns of `FoldEvaluator.verdicts` and `FoldEvaluator.scores`."""
    database, tables, fitted = folds[0].judged.database, [], dict[str, Fitted]()
    for number, part in enumerate(folds, 1):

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
        judge = FoldEvaluator(spec.policy, fitter.models, losses)
        verdicts, scores = judge.verdicts(part.judged), judge.scores(part.judged)
        tables.append(stored(database, f"FROM ({verdicts}) JOIN ({scores}) USING ({CASE})"))
    judged = f"({' UNION ALL '.join(f'FROM {table}' for table in tables)})"
    for stage, problem in database.rows(
        f"SELECT decided_by, reason FROM {judged} WHERE decision = '{ERROR}' ORDER BY ALL LIMIT 1"
    ):
        place = f"{spec.path}:{spec.places['stage', stage].line}"
        raise DataError(f"{place}: in stage `{stage}`, for a case of `{history}`: {problem}")
    return judged


def _by_stage(policy: Policy, database: Database, judged: str) -> dict[str, Metrics]:
    verdicts = {stage.name: f"stage_{place}" for place, stage in enumerate(policy.stages)}
    if any(line.strategy.settles and not line.after for line in policy.resolve):
        verdicts["resolve"] = "CASE WHEN staged = 'defer' THEN decision END"
    return {name: tally(database, judged, verdict) for name, verdict in verdicts.items()}


def _best_two_way(
    policy: Policy, database: Database, judged: str, is_priced: bool
) -> tuple[TwoWay | None, BestThresholds | None]:
    options = []
    for place, stage in scored_stages(policy):
        hindsight = BestThresholds(database, judged, place, is_priced)
        cut, result = hindsight.two_way()
        signed = None if cut is None else direction(stage) * cut
        options.append((TwoWay(stage.name, signed, result.error_rate, result.mean_loss), hindsight))
    if not options:
        return None, None
    return min(options, key=lambda one: (one[0].mean_loss or 0, one[0].error_rate))


def _draw(path: Path, title: str, hindsight: BestThresholds, total: Metrics) -> None:
    from threeway.reporting.curve import CurvePoint, write_curve

    points = [CurvePoint(**vars(result)) for result in hindsight.curve()]
    write_curve(
        path,
        title,
        points,
        CurvePoint(total.shares["defer"], total.error_rate or 0, total.mean_loss),
    )
