"""Fits the learned kinds in order, unless the ledger already has that very model."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from threeway.fingerprints import fingerprint
from threeway.sources.connectors.listing import NoFileError
from threeway.sources.resolver import SourceResolver
from threeway.training.histories import Histories, Sample
from threeway.training.lookahead import LookaheadFit
from threeway.training.training_sets import known_cases, numbered, past_cases, training_query
from threeway_core import sql
from threeway_core.compiler.fit_tasks import FitTask, fit_tasks
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stages import ERROR
from threeway_core.compiler.variants import evaluators_of
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluator
from threeway_core.learning.levels import fit_with_levels
from threeway_core.learning.training_set import Learner, TrainingSet
from threeway_core.model.kinds import Model
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.thresholds.learned import LearnedThresholds
from threeway_core.thresholds.lookahead import Lookahead
from threeway_core.values import NUMBER
from threeway_dsl import Spec

_MODEL_FORMAT = 2  # a stored model of another format is fitted again
_FOLDS = 5  # in which a history is scored out of sample, for thresholds to be learned from it


@dataclass(frozen=True)
class Fitted:
    """A model, with what it was learned from."""

    model: Model
    fingerprint: str  # of the data and the part of the spec that it was learned from
    history: str
    cases: int  # that it learned from
    left_out: int  # all the other rows of its history
    file: str | None = None  # that it was read from; it then has no history and no cases here


def fit_models(
    spec: Spec, resolver: SourceResolver, stored: Mapping[str, Fitted] | None = None
) -> dict[str, Fitted]:
    """The models that can be fitted from histories alone, by slot. `stored` is by fingerprint."""
    fitter = Fitter(spec, Histories(spec, resolver).sample, stored)
    fitter.fit_histories()
    return fitter.fitted


class Fitter:
    """Fits a policy's `fit_tasks` in their order, as each may need the models before it."""

    def __init__(
        self,
        spec: Spec,
        samples: Callable[[str], Sample],
        stored: Mapping[str, Fitted] | None = None,
    ) -> None:
        """`samples` gives the cases of a history by its name."""
        self.fitted = _saved_models(spec.policy)
        self._spec, self._policy, self._samples = spec, spec.policy, samples
        self._stored = dict(stored or {})
        self._tasks = fit_tasks(spec.policy)
        self._drawn: dict[str, Sample] = {}
        self._blind: dict[str, dict[str, Model]] = {}  # by the cases that they were fitted on

    @property
    def models(self) -> dict[str, Model]:
        """The models fitted so far, by slot."""
        return {slot: fitted.model for slot, fitted in self.fitted.items()}

    def fit_histories(
        self, without_file: Callable[[FitTask, NoFileError], Fitted | None] | None = None
    ) -> None:
        """Fit every model that learns from a history.

        `without_file` may give a stand-in for a model whose history is not there.
        """
        missing: NoFileError | None = None
        for task in self._tasks:
            if task.is_on_committed:
                continue
            try:
                if missing and task.stages:  # it would cut the scores of a model that is absent
                    raise missing
                self.fit(task)
            except NoFileError as error:
                if without_file is None:
                    raise
                if stand_in := without_file(task, error):
                    self.fitted[task.slot] = stand_in
                else:
                    missing = error

    def fit(self, task: FitTask) -> None:
        """Fit one task on its history, unless a stored model has the same fingerprint."""
        if isinstance(task.kind, Evaluator) and task.kind.model_file:
            return
        kind, sample = task.kind, self._share_of(task)
        if isinstance(kind, Lookahead):
            self._fit_lookahead(task, kind, sample)
            return
        if isinstance(kind, Learner):
            scope = self._policy.scope()
            asked: object = training_query(scope, kind, "good")[0], self._loose(kind)
        else:
            earlier = [self.fitted[one.slot].fingerprint for one in self._before(task)]
            asked = self._scoring(task, kind, {}), earlier
        identity = fingerprint(_MODEL_FORMAT, sample.fingerprint, kind, asked)
        if identity not in self._stored:
            if isinstance(kind, Learner):
                cases = self._cases(kind, sample)
            else:
                cases = self._scores(task, kind, sample)
            model = self._model(task, cases)
            used = kind.usable(cases) if isinstance(kind, Learner) else cases.complete
            count = cases.database.value(f"SELECT count(*) FROM {used}")
            self._store(identity, model, kind.history, count)
        self.fitted[task.slot] = self._stored[identity]

    def _fit_lookahead(self, task: FitTask, kind: Lookahead, sample: Sample) -> None:
        fit = LookaheadFit(self._policy, task, kind)
        earlier = [self.fitted[one.slot].fingerprint for one in self._before(task)]
        identity = fingerprint(_MODEL_FORMAT, sample.fingerprint, kind, fit.question(), earlier)
        if identity not in self._stored:
            require_both_classes(kind.history, self._samples(kind.history))
            parts = self._unseen(task, sample) or [(self._with_draws(task, sample), self.models)]
            model = self._as_stored(task, lambda: fit.model(parts))
            self._store(identity, model, kind.history, model["cases"])
        self.fitted[task.slot] = self._stored[identity]

    def _store(self, identity: str, model: Model, history: str, count: int) -> None:
        whole = self._samples(history)
        left_out = whole.left_out() + whole.counts()[0] - count
        self._stored[identity] = Fitted(model, identity, history, count, left_out)

    def fit_committed(
        self,
        database: Database,
        to_decide: Sequence[str],
        decided: str | None = None,
        null_causes: NullCauses = NO_NULL_CAUSES,
    ) -> None:
        """Fit what learns from `committed`, given queries for rows of `subjects`.

        The cases are those of `to_decide` that the stages commit, and `decided`, which has `good`.
        """
        for task in self._tasks:
            if not (task.is_on_committed and isinstance(kind := task.kind, Learner)):
                continue
            plan = Plan(self._policy.replace(resolve=()), self.models, null_causes)
            verdict = plan.staged["decision"]
            good = sql.case([(f"{verdict} IN ('accept', 'reject')", f"{verdict} = 'accept'")])
            staged, values = training_query(plan.scope, kind, good)
            queries = [over(rows, staged) for rows in to_decide]
            if decided:
                scope = self._policy.scope(null_causes)
                queries.append(over(decided, training_query(scope, kind, "good")[0]))
            cases = known_cases(database, _union(queries), values)
            # Only ever a reason to skip work: should `hash` change, the model is fitted again.
            [(count, contents)] = database.rows(
                f"SELECT count(*), sum(hash(hash({', '.join(cases.columns)}, good)))"
                f" FROM {cases.complete}"
            )
            identity = fingerprint(_MODEL_FORMAT, kind, self._loose(kind), count, contents)
            known = self._stored.get(identity)
            model = known.model if known else self._model(task, cases)
            fitted = Fitted(model, identity, kind.history, count, cases.counts()[0] - count)
            self.fitted[task.slot] = self._stored[identity] = fitted

    def _loose(self, kind: Learner) -> list[bool]:
        """For each attribute, whether it reads text that the spec has not asked to be exact."""
        read = (self._policy.reader.columns(attribute) for attribute in kind.attributes)
        return [any(column in self._policy.spellings for column in columns) for columns in read]

    def _before(self, task: FitTask) -> list[FitTask]:
        return self._tasks[: self._tasks.index(task)]

    def _draws(self, history: str) -> Sample:
        if history not in self._drawn:
            self._drawn[history] = self._samples(history).drawn()
        return self._drawn[history]

    def _share_of(self, task: FitTask) -> Sample:
        """The cases that a guarantee is proved on teach nothing that comes before it."""
        history = task.kind.history
        peers = [one for one in self._tasks if one.kind.history == history]
        position = peers.index(task)
        shares = [getattr(one.kind, "held_out", 0) for one in peers]
        learns_first = [place for place, share in enumerate(shares) if not share][:1]
        if not any(shares[position:]) or not learns_first or learns_first[0] > position:
            return self._samples(history)
        side = "<" if shares[position] else ">="
        return self._draws(history).where(f"draw {side} {sql.literal(float(max(shares)))}")

    def _cases(self, kind: Learner, sample: Sample) -> TrainingSet:
        cases = past_cases(self._policy, kind, sample)
        count, good = cases.counts()
        if isinstance(kind, Evaluator) and good in (0, count):
            whole = self._samples(kind.history)
            require_both_classes(kind.history, whole)
            if count < sample.counts()[0]:
                raise DataError(
                    f"`{kind.keyword}` needs good and bad cases, but of `{kind.history}`, {good:,}"
                    f" good and {count - good:,} bad cases have a weight and their evidence"
                )
            count, good = whole.counts()
            raise DataError(
                f"`{kind.history}` has too few cases to set some aside for learning thresholds:"
                f" {good:,} good and {count - good:,} bad",
                "add cases, or set the thresholds by hand or from a loss table",
            )
        return cases

    def _scores(self, task: FitTask, kind: LearnedThresholds, sample: Sample) -> TrainingSet:
        """The cases that reach the stage, each scored by models that have not seen it."""
        database = sample.database
        require_both_classes(kind.history, self._samples(kind.history))
        parts = (not kind.held_out and self._unseen(task, sample)) or [(sample, self.models)]
        scored = _union(over(part.rows(), self._scoring(task, kind, m)) for part, m in parts)
        table = database.temp_table(scored)
        if problem := database.value(f"SELECT min(problem) FROM {table}"):
            raise DataError(f"{self._place(task)}: for a case of `{kind.history}`: {problem}")
        database.run(f"DELETE FROM {table} WHERE good IS NULL")
        return TrainingSet(database, table, (NUMBER,) * (1 + len(kind.cells(self._policy.losses))))

    def _with_draws(self, task: FitTask, sample: Sample) -> Sample:
        history = task.kind.history
        return self._draws(history) if sample is self._samples(history) else sample

    def _unseen(self, task: FitTask, sample: Sample) -> list[tuple[Sample, dict[str, Model]]]:
        """The cases in folds, each with models fitted without it. None if no model saw them."""
        seen_by = [
            (one, one.kind)
            for one in self._before(task)
            if isinstance(one.kind, Evaluator) and one.kind.history == task.kind.history
        ]
        dealt, parts = self._with_draws(task, sample).dealt(_FOLDS), []
        for fold in range(_FOLDS if seen_by else 0):
            rest = dealt.where(f"fold != {fold}")
            blind = self._blind.setdefault(rest.fingerprint, {})
            for one, kind in seen_by:
                if one.slot not in blind:
                    blind[one.slot] = self._model(one, self._cases(kind, rest))
            parts.append((dealt.where(f"fold = {fold}"), self.models | blind))
        return parts

    def _scoring(self, task: FitTask, kind: LearnedThresholds, models: Mapping[str, Model]) -> str:
        policy = self._policy.replace(stages=task.stages, resolve=())
        plan = Plan(policy, models)
        values = [plan.chances[task.stages[-1].name]]
        values += [plan.scope.term(expr, "loss", NUMBER) for expr in kind.cells(policy.losses)]
        problem = sql.case([(f"{plan.staged['decision']} = '{ERROR}'", plan.staged["reason"])])
        return plan.select(numbered(values) | {"good": "good", "problem": problem})

    def _model(self, task: FitTask, cases: TrainingSet) -> Model:
        if isinstance(kind := task.kind, Learner):
            return self._as_stored(task, lambda: fit_with_levels(kind, cases, self._loose(kind)))
        assert isinstance(kind, LearnedThresholds)
        return self._as_stored(task, lambda: kind.fit(cases))

    def _as_stored(self, task: FitTask, fit: Callable[[], Model]) -> Model:
        try:
            model = fit()
        except DataError as error:
            raise DataError(f"{self._place(task)}: {error.message}", error.hint) from None
        # Through JSON, so that this run uses exactly the model that a replay will.
        return dict(json.loads(json.dumps(model, sort_keys=True)))

    def _place(self, task: FitTask) -> str:
        return str(self._spec.places[task.place])


def require_both_classes(history: str, sample: Sample) -> None:
    """Stop unless a history has both good and bad cases.

    A label that never matches, such as "Repaid" for "repaid", would decide all one way.
    """
    count, good = sample.counts()
    if 0 < good < count:
        return
    found = f"all {count:,} of its cases are {'good' if good else 'bad'}"
    raise DataError(
        f"there is nothing to learn from `{history}`: "
        + (found if count else "it has no case with a known outcome"),
        "check the condition after `when` against the data, letter case included",
    )


def _saved_models(policy: Policy) -> dict[str, Fitted]:
    return {
        stage: Fitted(model, fingerprint(model), "", 0, 0, kind.model_file)
        for stage, kind in evaluators_of(policy.stages).items()
        if (model := kind.saved_model)
    }


def _union(queries: Iterable[str]) -> str:
    return " UNION ALL ".join(f"({query})" for query in queries)
