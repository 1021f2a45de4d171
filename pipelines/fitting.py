"""Fits the learned kinds in order, unless the ledger already has that very model."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from dsl import Spec
from pipelines.fingerprints import fingerprint
from pipelines.pasts import Pasts, Sample, stored
from pipelines.sources.origins import Finder, NoFileError
from threeway_core import sql
from threeway_core.cases import Cases, Learner
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluator
from threeway_core.kinds import Model
from threeway_core.lessons import Lesson, lessons
from threeway_core.levels import fit_with_levels
from threeway_core.plan import Plan
from threeway_core.query import over
from threeway_core.scope import Scope
from threeway_core.stages import ERROR
from threeway_core.subjects import NO_DOUBTS, Doubts
from threeway_core.terms import Term
from threeway_core.thresholds.learned import LearnedThresholds
from threeway_core.values import NUMBER, TEXT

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


def fit_models(
    spec: Spec, finder: Finder, stored: Mapping[str, Fitted] | None = None
) -> dict[str, Fitted]:
    """By slot, all that can be fitted from histories alone. `stored` is by fingerprint."""
    fitter = Fitter(spec, Pasts(spec, finder).sample, stored)
    fitter.fit_histories()
    return fitter.fitted


class Fitter:
    """Takes a policy's `lessons` in their order, as each may need the models before it."""

    def __init__(
        self,
        spec: Spec,
        samples: Callable[[str], Sample],
        stored: Mapping[str, Fitted] | None = None,
    ) -> None:
        """`samples` gives the cases of a history by its name."""
        self.fitted: dict[str, Fitted] = {}
        self._spec, self._policy, self._samples = spec, spec.policy, samples
        self._stored = dict(stored or {})
        self._lessons = lessons(spec.policy)
        self._drawn: dict[str, Sample] = {}

    @property
    def models(self) -> dict[str, Model]:
        return {slot: fitted.model for slot, fitted in self.fitted.items()}

    def fit_histories(
        self, without_file: Callable[[Lesson, NoFileError], Fitted | None] | None = None
    ) -> None:
        """`without_file` may give a stand-in for a model whose history is not there."""
        missing: NoFileError | None = None
        for lesson in self._lessons:
            if lesson.is_on_committed:
                continue
            try:
                if missing and lesson.stages:  # it would cut the scores of a model that is absent
                    raise missing
                self.fit(lesson)
            except NoFileError as error:
                if without_file is None:
                    raise
                if stand_in := without_file(lesson, error):
                    self.fitted[lesson.slot] = stand_in
                else:
                    missing = error

    def fit(self, lesson: Lesson) -> None:
        kind, sample = lesson.kind, self._share_of(lesson)
        if isinstance(kind, Learner):
            scope = self._policy.scope()
            asked: object = _attributes(scope, kind, "good")[0], self._loose(kind)
        else:
            earlier = [self.fitted[one.slot].fingerprint for one in self._before(lesson)]
            asked = self._scoring(lesson, kind, {}), earlier
        identity = fingerprint(_MODEL_FORMAT, sample.fingerprint, kind, asked)
        if identity not in self._stored:
            if isinstance(kind, Learner):
                cases = self._cases(kind, sample)
            else:
                cases = self._scores(lesson, kind, sample)
            model, whole = self._model(lesson, cases), self._samples(kind.history)
            used = kind.usable(cases) if isinstance(kind, Learner) else cases.complete
            count = cases.database.value(f"SELECT count(*) FROM {used}")
            left_out = whole.left_out() + whole.counts()[0] - count
            self._stored[identity] = Fitted(model, identity, kind.history, count, left_out)
        self.fitted[lesson.slot] = self._stored[identity]

    def fit_committed(
        self,
        database: Database,
        to_decide: Sequence[str],
        decided: str | None = None,
        doubts: Doubts = NO_DOUBTS,
    ) -> None:
        """Fit what learns from `committed`, given queries for rows of `subjects`.

        The cases are those of `to_decide` that the stages commit, and `decided`, which has `good`.
        """
        for lesson in self._lessons:
            if not (lesson.is_on_committed and isinstance(kind := lesson.kind, Learner)):
                continue
            plan = Plan(self._policy.but(resolve=()), self.models, doubts)
            verdict = plan.staged["decision"]
            good = sql.case([(f"{verdict} IN ('accept', 'reject')", f"{verdict} = 'accept'")])
            staged, values = _attributes(plan.scope, kind, good)
            queries = [over(rows, staged) for rows in to_decide]
            if decided:
                scope = self._policy.scope(doubts)
                queries.append(over(decided, _attributes(scope, kind, "good")[0]))
            cases = _known(database, _union(queries), values)
            # Only ever a reason to skip work: should `hash` change, the model is fitted again.
            [(count, contents)] = database.rows(
                f"SELECT count(*), sum(hash(hash({', '.join(cases.columns)}, good)))"
                f" FROM {cases.complete}"
            )
            identity = fingerprint(_MODEL_FORMAT, kind, self._loose(kind), count, contents)
            known = self._stored.get(identity)
            model = known.model if known else self._model(lesson, cases)
            fitted = Fitted(model, identity, kind.history, count, cases.counts()[0] - count)
            self.fitted[lesson.slot] = self._stored[identity] = fitted

    def _loose(self, kind: Learner) -> list[bool]:
        """For each attribute, whether it reads text that the spec has not asked to be exact."""
        read = (self._policy.reader.columns(attribute) for attribute in kind.attributes)
        return [any(column in self._policy.spellings for column in columns) for columns in read]

    def _before(self, lesson: Lesson) -> list[Lesson]:
        return self._lessons[: self._lessons.index(lesson)]

    def _draws(self, history: str) -> Sample:
        if history not in self._drawn:
            self._drawn[history] = self._samples(history).drawn()
        return self._drawn[history]

    def _share_of(self, lesson: Lesson) -> Sample:
        """The cases that a guarantee is proved on teach nothing that comes before it."""
        history = lesson.kind.history
        peers = [one for one in self._lessons if one.kind.history == history]
        position = peers.index(lesson)
        shares = [getattr(one.kind, "held_out", 0) for one in peers]
        learns_first = [place for place, share in enumerate(shares) if not share][:1]
        if not any(shares[position:]) or not learns_first or learns_first[0] > position:
            return self._samples(history)
        side = "<" if shares[position] else ">="
        return self._draws(history).where(f"draw {side} {sql.literal(float(max(shares)))}")

    def _cases(self, kind: Learner, sample: Sample) -> Cases:
        query, values = _attributes(self._policy.scope(), kind, "good")
        cases = _known(sample.database, over(sample.rows(), query), values)
        count, good = cases.counts()
        if isinstance(kind, Evaluator) and good in (0, count):
            whole = self._samples(kind.history)
            require_both_classes(kind.history, whole)
            count, good = whole.counts()
            raise DataError(
                f"`{kind.history}` has too few cases to set some aside for learning thresholds:"
                f" {good:,} good and {count - good:,} bad",
                "add cases, or set the thresholds by hand or from a loss table",
            )
        return cases

    def _scores(self, lesson: Lesson, kind: LearnedThresholds, sample: Sample) -> Cases:
        """The cases that reach the stage, each scored by models that have not seen it."""
        database = sample.database
        require_both_classes(kind.history, self._samples(kind.history))
        seen_by = [
            (one, one.kind)
            for one in self._before(lesson)
            if isinstance(one.kind, Evaluator) and one.kind.history == kind.history
        ]
        parts = [(sample, self.models)]
        if seen_by and not kind.held_out:
            is_whole = sample is self._samples(kind.history)
            dealt = (self._draws(kind.history) if is_whole else sample).dealt(_FOLDS)
            parts = []
            for fold in range(_FOLDS):
                rest = dealt.where(f"fold != {fold}")
                blind = {one.slot: self._model(one, self._cases(k, rest)) for one, k in seen_by}
                parts.append((dealt.where(f"fold = {fold}"), self.models | blind))
        scored = _union(over(part.rows(), self._scoring(lesson, kind, m)) for part, m in parts)
        table = stored(database, scored)
        if problem := database.value(f"SELECT min(problem) FROM {table}"):
            raise DataError(f"{self._place(lesson)}: for a case of `{kind.history}`: {problem}")
        database.run(f"DELETE FROM {table} WHERE good IS NULL")
        return Cases(database, table, (NUMBER,) * (1 + len(kind.cells(self._policy.losses))))

    def _scoring(self, lesson: Lesson, kind: LearnedThresholds, models: Mapping[str, Model]) -> str:
        policy = self._policy.but(stages=lesson.stages, resolve=())
        plan = Plan(policy, models)
        values = [plan.chances[lesson.stages[-1].name]]
        values += [plan.scope.term(expr, "loss", NUMBER) for expr in kind.cells(policy.losses)]
        problem = sql.case([(f"{plan.staged['decision']} = '{ERROR}'", plan.staged["reason"])])
        return plan.select(_numbered(values) | {"good": "good", "problem": problem})

    def _model(self, lesson: Lesson, cases: Cases) -> Model:
        try:
            if isinstance(kind := lesson.kind, Learner):
                model = fit_with_levels(kind, cases, self._loose(kind))
            else:
                model = kind.fit(cases)
        except DataError as error:
            raise DataError(f"{self._place(lesson)}: {error.message}", error.hint) from None
        # Through JSON, so that this run uses exactly the model that a replay will.
        return dict(json.loads(json.dumps(model, sort_keys=True)))

    def _place(self, lesson: Lesson) -> str:
        return f"{self._spec.path}:{self._spec.places[lesson.place].line}"


def require_both_classes(history: str, sample: Sample) -> None:
    """A label that never matches, such as "Repaid" for "repaid", would decide all one way."""
    count, good = sample.counts()
    if 0 < good < count:
        return
    found = f"all {count:,} of its cases are {'good' if good else 'bad'}"
    raise DataError(
        f"there is nothing to learn from `{history}`: "
        + (found if count else "it has no case with a known outcome"),
        "check the condition after `when` against the data, letter case included",
    )


def _attributes(scope: Scope, kind: Learner, good: str) -> tuple[str, list[Term]]:
    """The query for a kind's `Cases`, and the terms of its columns."""
    values = [scope.term(attribute.expr) for attribute in kind.attributes]
    return scope.query.select(sql.select_list(_numbered(values) | {"good": good})), values


def _numbered(values: Sequence[Term]) -> dict[str, str]:
    return {f"c{place}": value.sql for place, value in enumerate(values)}


def _known(database: Database, query: str, values: Sequence[Term]) -> Cases:
    table = stored(database, query)
    database.run(f"DELETE FROM {table} WHERE good IS NULL")
    return Cases(database, table, tuple(value.type or TEXT for value in values))


def _union(queries: Iterable[str]) -> str:
    return " UNION ALL ".join(f"({query})" for query in queries)
