"""What `arrived(…)` is for the cases of a history that says nothing of that evidence."""

from collections.abc import Iterator, Mapping

from threeway_core.model.expressions import Apply, Arrived, Let, Node
from threeway_core.policy import Policy, RuleStage


def is_awaited(policy: Policy, evidence: Arrived) -> bool:
    """Whether an item needs this evidence to get on, and is never turned away for having it.

    A case with an outcome got on, so it had what is awaited, and no other evidence.
    """

    def senses(condition: Node) -> set[bool]:
        return set(_senses(condition, evidence, policy.lets, True, set()))

    rules = policy.stage_rules
    stops = [(rule.action, senses(rule.when.expr)) for rule in rules if rule.action != "accept"]
    if any(True in found for action, found in stops if action != "defer"):
        return False
    guards = [one.guard for one in policy.stages if one.guard and not isinstance(one, RuleStage)]
    return any(False in found for _, found in stops) or any(True in senses(one) for one in guards)


def _senses(
    condition: Node,
    evidence: Arrived,
    lets: Mapping[str, Node],
    sense: bool,
    seen: set[tuple[Let, bool]],
) -> Iterator[bool]:
    """For each mention of the evidence, the value of it that helps to make `condition` true."""
    if condition == evidence:
        yield sense
    elif isinstance(condition, Let) and (condition, sense) not in seen:
        seen.add((condition, sense))
        yield from _senses(lets[condition.name], evidence, lets, sense, seen)
    elif isinstance(condition, Apply) and condition.function in ("and", "or", "not"):
        for operand in condition.operands:
            yield from _senses(
                operand, evidence, lets, sense != (condition.function == "not"), seen
            )
