"""What a spec is allowed to say, but probably does not mean."""

from collections.abc import Iterator

from dsl.diagnostics import Diagnostic
from dsl.soundness import Places
from threeway_core.constants import constant_values
from threeway_core.expressions import Apply, Constant, Context, Node
from threeway_core.losses import cuts_of
from threeway_core.policy import Policy
from threeway_core.resolvers.outright import Accept

_ON_BOUNDARY = {Context(name="reason"), Constant(value="boundary")}


def warnings_in(policy: Policy, places: Places) -> list[Diagnostic]:
    checks = (_deferring_never_pays, _accepts_held_items)
    found = [warning for check in checks for warning in check(policy, places)]
    return sorted(found, key=lambda warning: warning.place)


def _deferring_never_pays(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    for name, table in policy.losses.items():
        cells = constant_values(table.cells(), policy.lets)
        if cells and not (cuts := cuts_of(cells)).deferring_pays:
            message = f"deferring never pays under `{name}`: there is one cut, at {cuts.gamma:.4g}"
            hint = "lower the cost of deferring, if a boundary is wanted"
            yield Diagnostic(places["losses", name], message, hint, "warning")


def _accepts_held_items(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    for number, line in enumerate(policy.resolve, 1):
        if isinstance(line.strategy, Accept) and not _only_boundary(line.when):
            message = "this can accept an item that is held by a rule or for a missing value"
            hint = 'guard it with `when reason = "boundary"`'
            yield Diagnostic(places["resolution", number], message, hint, "warning")


def _only_boundary(guard: Node | None) -> bool:
    if not isinstance(guard, Apply):
        return False
    if guard.function == "and":
        return any(map(_only_boundary, guard.operands))
    return guard.function == "=" and set(guard.operands) == _ON_BOUNDARY
