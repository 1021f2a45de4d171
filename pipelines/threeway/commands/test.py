"""`test` runs the tests that are written in a spec."""

from dataclasses import dataclass
from datetime import datetime

from threeway.audit.trace import Trace
from threeway.authoring.spec_tests import SpecTestRow, SpecTestRun, Target
from threeway.commands.check import Finding, findings
from threeway.options import clock
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, load_spec
from threeway.training.fitting import fit_models
from threeway_core.sql.database import Database
from threeway_dsl import Spec
from threeway_dsl.checks.lints import stray_test_columns
from threeway_dsl.formatting.unparse import unparse, unparse_value

_MOST_TRACES = 20


@dataclass(frozen=True)
class Failure:
    """A row of a test that did not get the decision or the reason that it expects."""

    test: str
    line: int
    row: dict[str, str]  # its inputs, as a spec writes them
    expected: str
    expected_reason: str | None  # also None where the test has no such column
    decision: str
    decided_by: str
    reason: str | None
    why: Trace | None  # for the first few


@dataclass(frozen=True)
class Unreached:
    """A rule, region or strategy that decided no row of any test."""

    line: int
    text: str


@dataclass(frozen=True)
class TestResult:
    """How a spec's tests went, and what they do not cover."""

    tests: int
    passed: int  # rows
    failed: int
    failures: list[Failure]
    unreached: list[Unreached]  # the rules, regions and strategies that decided no row
    warnings: list[Finding]

    @property
    def ok(self) -> bool:
        """Whether there was a row to test, and every row passed."""
        return self.passed > 0 and not self.failed


def test(
    spec: AnyPath,
    *,
    as_of: str | datetime | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
) -> TestResult:
    """Decide each row of the spec's tests as a run would. It reads only the histories."""
    loaded = load_spec(spec, settings)
    if not loaded.policy.tests:
        return TestResult(0, 0, 0, [], [], [])
    with Database() as database:
        tested = try_tests(loaded, database, sources, as_of)
        wrong = [(index, case) for index, case in enumerate(tested.all) if not case.has_passed]
        failures = [
            _failure(loaded, case, tested.trace(index) if count < _MOST_TRACES else None)
            for count, (index, case) in enumerate(wrong)
        ]
    lines = loaded.text.split("\n")
    return TestResult(
        len(loaded.policy.tests),
        len(tested.all) - len(failures),
        len(failures),
        failures,
        sorted((_unreached(loaded, lines, t) for t in tested.unreached), key=lambda u: u.line),
        findings(stray_test_columns(loaded)),
    )


# Neither is for pytest to collect, in a module that imports them.
test.__test__ = TestResult.__test__ = False  # type: ignore[attr-defined]


def try_tests(
    spec: Spec,
    database: Database,
    sources: Overrides | None = None,
    as_of: str | datetime | None = None,
) -> SpecTestRun:
    """Fit the spec's models, then decide every row of its tests."""
    now = clock(as_of, spec.policy.dialect.timezone)
    fitted = fit_models(spec, resolver_for(spec, database, sources))
    return SpecTestRun(
        database, spec.policy, {slot: one.model for slot, one in fitted.items()}, now
    )


def _failure(spec: Spec, case: SpecTestRow, why: Trace | None) -> Failure:
    cells = dict(case.cells)
    expected, reason = cells.pop("expect"), cells.pop("expect_reason", None)
    row = {
        name if isinstance(name, str) else unparse(name, spec.policy.items.name): unparse_value(
            value
        )
        for name, value in cells.items()
    }
    return Failure(
        case.test,
        spec.places["test", case.test, case.number].line,
        row,
        str(expected),
        None if reason is None else str(reason),
        case.decision,
        case.decided_by,
        case.reason,
        why,
    )


def _unreached(spec: Spec, lines: list[str], target: Target) -> Unreached:
    about, action = target
    span = spec.places[about]
    written = lines[span.line - 1][span.column - 1 :]
    written = written[: span.width] if span.width > 1 else f"{written} …"
    return Unreached(span.line, f"stage {about[1]}: {action}" if action else written)
