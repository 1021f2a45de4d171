"""A decision, as the frozen result of reading a spec. It holds no comment, layout or position."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, SerializeAsAny

from threeway_core.evaluators.base import Evaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.model.acceptance_terms import AcceptanceTerm, TermValue
from threeway_core.model.decision_tables import TableDefinition
from threeway_core.model.dialect import Dialect
from threeway_core.model.expectations import Expectation
from threeway_core.model.expressions import (
    Arrived,
    Attribute,
    Column,
    DependencyAnalyzer,
    Expr,
    Nullable,
    Score,
    Value,
)
from threeway_core.model.losses import LossTable
from threeway_core.model.sources import Location, Source
from threeway_core.model.spellings import compared_texts, mentioned_texts
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.strategies.base import Strategy
from threeway_core.thresholds.base import Thresholds
from threeway_core.values import (
    LIST,
    NUMBER,
    TEXT,
    TIMESTAMP,
    WITHDRAWN,
    Decision,
    Frozen,
    Months,
    ValueType,
)

# What follows the key in each row of decisions, and what an output's `when` may read.
DECISION_COLUMNS = {
    "decision": TEXT,
    "decided_by": TEXT,
    "reason": TEXT,
    "score": NUMBER,
    "waiting_for": TEXT,
    "previous": TEXT,
    "event": NUMBER,
    "run": NUMBER,
    "decided_at": TIMESTAMP,
    "deferred_since": TIMESTAMP,
}


class Input(Frozen):
    """A column that the spec reads, with its declared or inferred type."""

    column: Column
    type: ValueType
    is_declared: bool = False


class Feed(Frozen):
    """A source under the name that the spec gives it."""

    name: str
    source: SerializeAsAny[Source]


class Facts(Feed):
    """A feed of keyed rows: the items, or evidence about them."""

    key: tuple[str, ...] = Field(min_length=1)
    on: tuple[str, ...] = ()  # the item's columns that evidence is matched to, if not its key
    latest_by: Input | None = None
    mode: Literal["snapshot", "incremental"] | None = None  # as written


class History(Feed):
    """A feed of past cases, with how they turned out."""

    good: Expr  # null where that is not known
    both: Expr | None = None  # given `good when` and `bad when`: that a case meets the two


class Outcomes(History):
    """A history whose rows are matched, by key, to items that were decided."""

    key: tuple[str, ...]


class StageRule(Frozen):
    """One line of a rule stage, such as `reject when age < 18 because "too young"`."""

    action: Decision
    when: Attribute
    because: Expr | None = None

    @property
    def keyword(self) -> str:
        """The word that starts the rule in a spec."""
        return "withdraw" if self.action == WITHDRAWN else self.action


class RuleStage(Frozen):
    """A stage in which the first true rule decides. An item that meets none passes."""

    name: str
    guard: Expr | None = None
    rules: tuple[StageRule, ...] = Field(min_length=1)


class ScoredStage(Frozen):
    """A stage that scores an item, and accepts, rejects or passes it by thresholds."""

    name: str
    guard: Expr | None = None
    evaluate: Attribute | SerializeAsAny[Evaluator]
    chance_of: Literal["good", "bad"] | None = None
    thresholds: SerializeAsAny[Thresholds]
    accept_because: Expr | None = None
    reject_because: Expr | None = None


Stage = RuleStage | ScoredStage


class Resolution(Frozen):
    """One line of `resolve`: a strategy for deferred items, and when it applies."""

    after: timedelta | Months | None = None
    since: Expr | None = None
    when: Expr | None = None
    strategy: SerializeAsAny[Strategy]
    because: Expr | None = None


class Output(Frozen):
    """A file or table that receives the current decisions, their changes, or orders of evidence."""

    destination: SerializeAsAny[Location]
    changes: bool = False
    when: Expr | None = None
    extra: tuple[Attribute, ...] = ()
    requests: str | None = None  # the evidence that it orders

    @property
    def is_once(self) -> bool:
        """Whether each run writes rows of its own, which are delivered once."""
        return self.changes or self.requests is not None


class Retention(Frozen):
    """How long a settled item is kept, and the hold that keeps it longer."""

    period: timedelta | Months
    unless: Expr | None = None


class Schedule(Frozen):
    """When to run: by a cron line, at an interval or, with neither, when new data arrives."""

    cron: str | None = None
    timezone: str = "UTC"
    every: timedelta | None = None


class SpecTest(Frozen):
    """A `test` block: a table of example items, with the decisions that they should get."""

    name: str
    header: tuple[
        Column | Arrived | TermValue | Literal["as_of", "waited", "expect", "expect_reason"], ...
    ]
    rows: tuple[tuple[Value, ...], ...]


class Policy(Frozen):
    """Everything that a spec states: its sources, stages, resolutions, outputs and tests."""

    name: str
    dialect: Dialect = Field(default_factory=Dialect)
    items: Facts
    evidence: tuple[Facts, ...] = ()
    prices: dict[str, Expr] = Field(default_factory=dict)  # of a row of evidence, by its name
    histories: tuple[History, ...] = ()
    outcomes: tuple[Outcomes, ...] = ()
    inputs: tuple[Input, ...] = ()
    lets: dict[str, Expr] = Field(default_factory=dict)  # each after those that it uses
    tables: dict[str, TableDefinition] = Field(default_factory=dict)  # of the lets written as one
    losses: dict[str, LossTable] = Field(default_factory=dict)
    stages: tuple[Stage, ...] = Field(min_length=1)
    resolve: tuple[Resolution, ...] = ()
    terms: tuple[AcceptanceTerm, ...] = ()
    reconsider: bool = False
    retention: Retention | None = None
    expectations: tuple[Expectation, ...] = ()
    outputs: tuple[Output, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    tests: tuple[SpecTest, ...] = ()
    groupings: tuple[Attribute, ...] = ()  # of `monitor by`
    audit: float | None = None  # the share of automatic decisions that gets a second opinion
    challenger: str | None = None  # the path of its spec
    watched: tuple[Input, ...] = ()  # stored for the monitor or a challenger; they touch no item
    only_watches: bool = False  # see `watching`

    @cached_property
    def reader(self) -> DependencyAnalyzer:
        """The analyzer of what this policy's expressions read."""
        return DependencyAnalyzer(self.lets)

    @cached_property
    def types(self) -> dict[Column, ValueType]:
        """The type of each input column."""
        return {entry.column: entry.type for entry in self.inputs}

    @cached_property
    def stage_results_read(self) -> set[Score]:
        """Each `STAGE.score` and `STAGE.reasons` that any part of the policy reads."""
        parts = [getattr(self, name) for name in Policy.model_fields]
        parts += [list(part.values()) for part in parts if isinstance(part, dict)]
        return {leaf for leaf in self.reader.leaves(parts) if isinstance(leaf, Score)}

    @cached_property
    def deciding_columns(self) -> list[Column]:
        """The columns of the items and the evidence that a decision can depend on."""
        amounts = (*self.losses.values(), *self.prices.values())
        return self.reader.columns((self.stages, self.resolve, amounts, self.terms))

    @cached_property
    def columns(self) -> list[Column]:
        """The deciding columns, then those that only other statements read."""
        if self.only_watches:
            return [one.column for one in self.watched]
        others = self.reader.columns((self.outputs, self.retention, self.expectations))
        return list(dict.fromkeys(self.deciding_columns + others))

    @cached_property
    def spellings(self) -> dict[Column, tuple[str, ...]]:
        """What each text column is compared with, unless `column NAME: text` asks for exactness."""
        parts = (self.stages, self.resolve, self.terms, self.outputs, self.histories, self.outcomes)
        amounts = (*self.losses.values(), *self.prices.values())
        texts = compared_texts(
            (parts, self.retention, self._weights, amounts, self.expectations), self.lets
        )
        inferred = (i.column for i in self.inputs if i.type in (TEXT, LIST) and not i.is_declared)
        return {column: texts.get(column, ()) for column in inferred}

    @cached_property
    def mentions(self) -> dict[Column, frozenset[str]]:
        """The texts, in lower case, that each column is compared with in any way."""
        parts = (self.stages, self.resolve, self.histories, self.outcomes, *self.losses.values())
        return mentioned_texts((parts, self._weights, self.terms), self.lets)

    @property
    def _weights(self) -> list[Attribute | None]:
        scores = (stage.evaluate for stage in self.stages if isinstance(stage, ScoredStage))
        return [score.case_weight for score in scores if isinstance(score, Evaluator)]

    def scope(self, null_causes: NullCauses = NO_NULL_CAUSES) -> ExpressionCompiler:
        """A new compiler for this policy's expressions."""
        return ExpressionCompiler(self.lets, self.types, null_causes, self.dialect)

    def replace(self, **changes: Any) -> "Policy":
        """A changed copy. Unlike `model_copy`, it leaves the cached properties behind.

        With other stages it has no terms, which may read the score of any of these.
        """
        fields = {name: getattr(self, name) for name in Policy.model_fields}
        fields |= {"terms": ()} if "stages" in changes else {}
        return Policy.model_construct(**fields | changes)

    def watching(self, inputs: Sequence[Input]) -> "Policy":
        """A copy that reads just these columns from a ledger, whether they decided there or not."""
        return self.replace(inputs=tuple(inputs), watched=tuple(inputs), only_watches=True)

    @property
    def facts(self) -> tuple[Facts, ...]:
        """The items, and then each source of evidence."""
        return (self.items, *self.evidence)

    @property
    def feeds(self) -> tuple[Feed, ...]:
        """Every named source: the facts, the histories and the outcomes."""
        return (*self.facts, *self.histories, *self.outcomes)

    @property
    def stage_rules(self) -> list[StageRule]:
        """The rules of all the rule stages, in order."""
        return [rule for one in self.stages if isinstance(one, RuleStage) for rule in one.rules]

    def statement_of(self, feed: Feed) -> str:
        """The keyword that declares a feed. With its name, that is its key in `Spec.places`."""
        if isinstance(feed, Facts):
            return "items" if feed is self.items else "evidence"
        return "outcomes" if isinstance(feed, Outcomes) else "history"

    def history(self, name: str) -> History:
        """The history of that name, which must exist."""
        return next(history for history in self.histories if history.name == name)

    def label(self, leaf: Nullable) -> str:
        """An input's name in a reason. That of `arrived` is its evidence's `on` columns, if any."""
        if isinstance(leaf, Score):
            return f"{leaf.stage}.{leaf.member}"
        if isinstance(leaf, Arrived):
            [evidence] = (one for one in self.evidence if one.name == leaf.evidence)
            return ", ".join(evidence.on) or f"arrived({evidence.name})"
        return leaf.name if leaf.source == self.items.name else f"{leaf.source}.{leaf.name}"

    def decides_like(self, other: "Policy") -> bool:
        """Whether the two differ at most in where data lives, when they run and their tests."""
        return self._rules() == other._rules()

    def _rules(self) -> tuple[object, ...]:
        links = [(evidence.name, evidence.key, evidence.on) for evidence in self.evidence]
        types = [self.types[column] for column in self.deciding_columns]
        meaning = self.dialect, self.reconsider, self.terms
        return links, types, self.lets, self.losses, self.prices, self.stages, self.resolve, meaning
