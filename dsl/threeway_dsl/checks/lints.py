"""What a spec is allowed to say, but probably does not mean."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from datetime import timedelta

from threeway_core.compiler.variants import table_used, thresholds_of
from threeway_core.errors import suggestion
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.expressions import Apply, Arrived, Constant, Context, Node, Score
from threeway_core.model.losses import cuts_of
from threeway_core.model.spellings import compared_texts
from threeway_core.policy import Policy, Resolution, ScoredStage
from threeway_core.strategies.outright import Accept, Reject
from threeway_core.thresholds.lookahead import Lookahead
from threeway_core.values import DECISIONS, Months
from threeway_dsl.checks.errors import strays
from threeway_dsl.checks.reachability import Unreachable, reach
from threeway_dsl.checks.table_coverage import table_warnings
from threeway_dsl.diagnostics import Diagnostic
from threeway_dsl.formatting.unparse import unparse_value
from threeway_dsl.spec import Spec

_ON_BOUNDARY = {Context(name="reason"), Constant(value="boundary")}

# What it is about, as a key of `Spec.places`, then the message and the hint.
_Warning = tuple[Hashable, str, str | None]


def warnings_in(spec: Spec) -> list[Diagnostic]:
    """Every warning about a spec that has no errors, in the order of its lines."""
    policy = spec.policy
    unreachable, has_boundary = reach(policy)
    found = [
        *_deferring_never_pays(policy),
        *_accepts_held_items(policy),
        *map(_unreachable, unreachable),
        *table_warnings(policy),
        *_lines_never_tried(policy),
        *_scores_that_terms_lack(policy),
        *_unused_names(spec),
        *_texts_that_never_match(policy),
        *_endless_deferrals(policy, has_boundary),
    ]
    placed = [Diagnostic(spec.places[at], message, hint, "warning") for at, message, hint in found]
    return sorted(placed + stray_test_columns(spec), key=lambda warning: warning.place)


def stray_test_columns(spec: Spec) -> list[Diagnostic]:
    """A warning for each column of a test that the spec does not read."""
    return [replace(found, severity="warning") for found in strays(spec.policy, spec.places)]


def _deferring_never_pays(policy: Policy) -> Iterator[_Warning]:
    # Where a lookahead does the deferring, one cut at the last stage is what is wanted.
    looking = [one for one in policy.stages if isinstance(thresholds_of(one), Lookahead)]
    for name, table in policy.losses.items():
        cells = constant_values(table.cells(), policy.lets, policy.dialect)
        if (
            cells
            and name not in map(table_used, looking)
            and not (cuts := cuts_of(cells)).deferring_pays
        ):
            message = f"deferring never pays under `{name}`: there is one cut, at {cuts.gamma:.4g}"
            yield ("losses", name), message, "lower the cost of deferring, if a boundary is wanted"


def _accepts_held_items(policy: Policy) -> Iterator[_Warning]:
    for number, line in enumerate(policy.resolve, 1):
        if isinstance(line.strategy, Accept) and not _only_boundary(line.when):
            message = "this can accept an item that is held by a rule or for a missing value"
            yield ("resolution", number), message, 'guard it with `when reason = "boundary"`'


def _only_boundary(guard: Node | None) -> bool:
    if not isinstance(guard, Apply):
        return False
    if guard.function == "and":
        return any(map(_only_boundary, guard.operands))
    return guard.function == "=" and set(guard.operands) == _ON_BOUNDARY


def _unreachable(part: Unreachable) -> _Warning:
    cause = "its condition is never true"
    if part.rule is None:
        cause = cause if part.is_contradiction else "the stages before it pass no such item"
        return ("stage", part.stage), f"the stage `{part.stage}` is unreachable: {cause}", None
    hint = None if part.is_contradiction else "the first true rule wins: move it up, or remove it"
    cause = cause if part.is_contradiction else "the lines before it take every such item"
    return ("rule", part.stage, part.rule), f"this rule is unreachable: {cause}", hint


def _lines_never_tried(policy: Policy) -> Iterator[_Warning]:
    settled_after: dict[Node | None, timedelta | Months] = {}  # by the time that it counts from
    for number, line in enumerate(policy.resolve, 1):
        wait = line.after or timedelta(0)
        is_late = _is_no_shorter(wait, settled_after.get(line.since, timedelta.max))
        if is_late or settled_after.get(None) == timedelta(0):
            message = "this line is unreachable: one before it has settled every item by then"
            yield ("resolution", number), message, "the lines are tried in order: move it up"
        elif _is_outright(line, policy) and not line.when:
            settled_after[line.since] = wait


def _is_no_shorter(wait: timedelta | Months, other: timedelta | Months) -> bool:
    """Whether that is so from whichever day the two count."""
    if isinstance(wait, Months) and isinstance(other, Months):
        return wait >= other
    least = timedelta(28 * wait.count) if isinstance(wait, Months) else wait
    return least >= (timedelta(31 * other.count) if isinstance(other, Months) else other)


def _is_outright(line: Resolution, policy: Policy) -> bool:
    """Whether it settles every item. `accept` does not, where a term may be unknown."""
    may_lack_terms = any(policy.reader.needs(t.expr) for t in policy.terms if not t.is_optional)
    return isinstance(line.strategy, Reject if may_lack_terms else Accept | Reject)


def _scores_that_terms_lack(policy: Policy) -> Iterator[_Warning]:
    names = [stage.name for stage in policy.stages]
    accepting = (
        stage.name
        for stage in policy.stages
        if isinstance(stage, ScoredStage) or any(rule.action == "accept" for rule in stage.rules)
    )
    first = next(accepting, names[-1])
    for term in policy.terms:
        for leaf in () if term.is_optional else policy.reader.needs(term.expr):
            if isinstance(leaf, Score) and names.index(first) < names.index(leaf.stage):
                score = policy.label(leaf)
                message = f"an item that `{first}` accepts has no `{score}`, so it would be held"
                yield ("term", term.name), message, f"give it a value, as in `coalesce({score}, …)`"


def _unused_names(spec: Spec) -> Iterator[_Warning]:
    policy = spec.policy
    measures = [measure for one in policy.expectations for measure in one.measures]
    parts = (
        policy.stages,
        policy.resolve,
        policy.terms,
        policy.outputs,
        policy.groupings,
        policy.retention,
        measures,
    )
    leaves = policy.reader.leaves(parts)
    evidence = {("evidence", one.name) for one in policy.evidence}
    used = set(spec.used) - evidence
    used |= evidence if policy.challenger else set()  # which may read any of it
    used |= {("evidence", one.column.source) for one in policy.watched}
    used |= {("evidence", measure.source) for measure in measures if measure.source}
    used |= {("evidence", column.source) for column in policy.columns}
    used |= {("evidence", leaf.evidence) for leaf in leaves if isinstance(leaf, Arrived)}
    # With none named, `backtest` takes the only history, and it and `queue` the first loss table.
    if len(policy.histories) == 1:
        used.add(("history", policy.histories[0].name))
    has_chance = any(isinstance(stage, ScoredStage) and stage.chance_of for stage in policy.stages)
    if len(policy.losses) == 1 and (has_chance or policy.histories or policy.outcomes):
        used |= {("losses", name) for name in policy.losses}
    for what, names in (
        ("let", list(policy.lets)),
        ("losses", list(policy.losses)),
        ("evidence", [one.name for one in policy.evidence]),
        ("history", [history.name for history in policy.histories]),
    ):
        for name in names:
            # An included file is shared, so each spec may use only some of it.
            if (what, name) not in used and spec.places[what, name].path == spec.path:
                yield (
                    (what, name),
                    f"`{name}` is unused: nothing refers to it",
                    "use it, or remove it",
                )


def _texts_that_never_match(policy: Policy) -> Iterator[_Warning]:
    deciders = (*(stage.name for stage in policy.stages), "resolve", "review", policy.items.name)
    values = {"decision": DECISIONS, "previous": DECISIONS, "decided_by": deciders}
    parts: dict[Hashable, object] = {("output", n): o.when for n, o in enumerate(policy.outputs, 1)}
    parts["retain", 1] = policy.retention
    parts |= {("expect", n): one for n, one in enumerate(policy.expectations, 1)}
    for place, part in parts.items():
        compared = compared_texts(part, policy.lets)
        for name, allowed in values.items():
            for text in compared.get(Context(name=name), ()):
                if text not in allowed:
                    hint = suggestion(text, allowed) or f"it is one of {', '.join(allowed)}"
                    yield place, f"`{name}` is never {unparse_value(text)}", hint


def _endless_deferrals(policy: Policy, has_boundary: bool) -> Iterator[_Warning]:
    rules = policy.stage_rules
    defers = has_boundary or any(rule.action == "defer" for rule in rules)
    counts_days = Context(name="waited") in policy.reader.leaves(policy.stages)
    has_end = any(
        _is_outright(line, policy) or not line.strategy.settles for line in policy.resolve
    )
    if has_end or counts_days:
        return
    endings = '`review()`, or a deadline such as `after 30 days: reject because "EXPIRED"`'
    if policy.resolve:
        last = policy.resolve[-1].strategy.keyword
        message = f"where `{last}` abstains, nothing will ever end a deferral but new data"
        yield ("resolution", len(policy.resolve)), message, f"add {endings}"
    elif defers:
        message = "nothing will ever end a deferral, unless the item's data changes"
        yield ("stage", policy.stages[-1].name), message, f"add a `resolve` block with {endings}"
