"""What the checks of a run found, and the error of a run that they stopped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from threeway.printing import cell_text
from threeway_core.errors import ThreewayError

if TYPE_CHECKING:
    from threeway.engine.summary import RunSummary

CheckStatus = Literal["held", "skipped", "warned", "failed", "forced"]


@dataclass(frozen=True)
class CheckFigure:
    """One figure that a check read."""

    name: str
    value: float | int | str | bool | datetime | timedelta | None
    note: str | None = None  # why it has no value, or what it was measured against
    is_private: bool = False  # made of items' values, and so perhaps one item's own

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.name} {self.note or 'is unknown'}"
        return " ".join(filter(None, [self.name, "is", _text(self.value), self.note]))


def _text(value: object) -> str:
    if isinstance(value, float) and abs(value) >= 1000:
        return f"{value:,.12g}"
    return cell_text(timedelta(value.days, value.seconds) if type(value) is timedelta else value)


@dataclass(frozen=True)
class RunCheck:
    """An expectation or a default guard, as one run met it."""

    rule: str  # with its limit
    status: CheckStatus
    figures: tuple[CheckFigure, ...]
    line: int | None = None  # in the spec; a default guard has none
    is_replaceable: ClassVar[bool] = True  # by an `expect`, if it is a default guard

    def __str__(self) -> str:
        found = ", ".join(map(str, self.figures))
        rule = f"{self.rule} (line {self.line})" if self.line else self.rule
        return f"{rule}: {found}" if found else rule

    def public(self) -> dict[str, Any]:
        """As JSON with no item's data, for whatever `erase` does not reach."""
        figures = tuple(figure for figure in self.figures if not figure.is_private)
        return {
            "rule": self.rule,
            "status": self.status,
            "figures": {figure.name: _stored(figure.value) for figure in figures},
            "text": str(replace(self, figures=figures)),
        }


def _stored(value: object) -> object:
    return _text(value) if isinstance(value, datetime | timedelta) else value


class RunStoppedError(ThreewayError):
    """A run that failed a check, and so committed nothing. `checks` has all that it made."""

    exit_status = 1

    def __init__(self, checks: Sequence[RunCheck], dry_run: "RunSummary | None" = None) -> None:
        self.checks, self.dry_run = list(checks), dry_run
        failed = [check for check in checks if check.status == "failed"]
        head = (
            "this run would be stopped" if dry_run else "the run was stopped, and committed nothing"
        )
        hint = "correct the data and run again, or add --force if it is right as it is"
        if any(check.line is None and check.is_replaceable for check in failed):
            hint += "; an `expect` on a column, or on a source's `rows`, replaces its guard"
        super().__init__("\n  ".join([head, *map(str, failed)]), hint)

    def details(self) -> dict[str, object]:
        """The checks and, of a dry run, all the rest of its summary."""
        return (vars(self.dry_run) if self.dry_run else {}) | {"checks": self.checks}
