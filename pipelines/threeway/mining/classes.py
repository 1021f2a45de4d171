"""Which of a column's labels are good and which bad, for `--good` and `--bad`."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from threeway.training.labels import listed_labels
from threeway_core.errors import DataError, suggestion
from threeway_core.roughsets.rule import shown
from threeway_core.values import fold

_MOST_HINTED = 20


@dataclass(frozen=True)
class Sides:
    """Every spelling of the good labels and of the bad. Any other label is no outcome."""

    good: list[str]
    bad: list[str]
    doubt: DataError | None  # where several labels are bad only for not being good


def labels(given: str | float | Sequence[str | float]) -> list[str]:
    """One value or several, as a table spells them."""
    return list(map(shown, [given] if isinstance(given, str | int | float) else given))


def sides_of(
    classes: Mapping[str, int], good: Sequence[str], bad: Sequence[str], decision: str
) -> Sides:
    """Sort a column's labels into good and bad. With no `bad`, all but the good are.

    `classes` has the number of cases with each label.
    """
    goods = _spellings(list(classes), good, decision)
    others = [label for label in classes if label not in goods]
    if not others:
        raise DataError(f"every case is good by its `{decision}`, so there is nothing to learn")
    if bad:
        bads = _spellings(list(classes), bad, decision)
        if both := set(goods) & set(bads):
            raise DataError(f"`{min(both)}` cannot be both --good and --bad")
        return Sides(goods, bads, None)
    if len(set(map(_key, others))) == 1:
        return Sides(goods, others, None)
    options = " ".join(f"--bad={shlex.quote(label)}" for label in others[:_MOST_HINTED])
    doubt = DataError(
        f"`{decision}` has labels that are not called good or bad: it has {listed_labels(classes)}",
        f"add `{options}`, less any label that is no outcome yet; its cases are then left out",
    )
    return Sides(goods, others, doubt)


def _spellings(classes: list[str], wanted: Sequence[str], decision: str) -> list[str]:
    """To take `Repaid` for another outcome than `repaid` would be a silent error."""
    for value in wanted:
        if _key(value) not in map(_key, classes):
            hint = suggestion(value, classes[:1000]) or f"it has {', '.join(classes[:10])}"
            raise DataError(f"no case has `{value}` as its `{decision}`", hint)
    return [label for label in classes if _key(label) in map(_key, wanted)]


def _key(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", fold(label))
