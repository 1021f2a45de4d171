"""`test` runs the tests that are written in a spec."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from threeway.audit.trace import Trace
from threeway.authoring.spec_tests import SpecTestRow, Target, try_tests
from threeway.commands.check import Finding, findings
from threeway.progress import stepping
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, challengers_among, decision_files, load_spec
from threeway_core.model.acceptance_terms import TermValue
from threeway_core.sql.database import Database
from threeway_dsl import Spec, SpecError
from threeway_dsl.checks.lints import stray_test_columns
from threeway_dsl.formatting.unparse import unparse, unparse_value

_MOST_TRACES = 20


@dataclass(frozen=True)
class Failure:
    """A row of a test that did not get the decision, the reason or the terms that it expects."""

    spec: str
    test: str
    path: str  # of the file that has the row, which the spec may include
    line: int
    row: dict[str, str]  # its inputs, as a spec writes them
    expected: str
    expected_reason: str | None  # also None where the test has no such column
    decision: str
    decided_by: str
    reason: str | None
    expected_terms: dict[str, str]  # those that came out otherwise, as a spec writes them
    terms: dict[str, Any]  # what came out for those
    why: Trace | None  # for the first few


@dataclass(frozen=True, order=True)
class Unreached:
    """A rule, region, table row or strategy that decided no row of any test."""

    path: str
    line: int
    text: str


@dataclass(frozen=True)
class TestResult:
    """How a spec's tests went, and what they do not cover."""

    tests: int
    passed: int  # rows
    failed: int
    failures: list[Failure]
    unreached: list[Unreached]
    warnings: list[Finding]
    untested: list[str]  # the specs that have no tests

    @property
    def ok(self) -> bool:
        """Whether each spec had a row to test, and every row passed."""
        return not (self.untested or self.failed)


def test(
    spec: AnyPath,
    *more: AnyPath,
    as_of: str | datetime | None = None,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
) -> TestResult:
    """Decide the test rows of specs, or folders of them, as a run would, reading only histories."""
    specs, errors = [], []
    files = decision_files([spec, *more])
    challengers = challengers_among(files) if profile else set()  # which no profile names
    for path in files:
        try:
            specs.append(load_spec(path, settings, None if path in challengers else profile))
        except SpecError as error:
            errors += error.diagnostics
    if errors:
        raise SpecError(errors)
    results = [_test(one, sources, as_of) for one in stepping("test spec", specs)]
    return TestResult(
        sum(one.tests for one in results),
        sum(one.passed for one in results),
        sum(one.failed for one in results),
        [failure for one in results for failure in one.failures],
        list({part: None for one in results for part in one.unreached}),
        list({warning: None for one in results for warning in one.warnings}),
        [path for one in results for path in one.untested],
    )


def _test(loaded: Spec, sources: Overrides | None, as_of: str | datetime | None) -> TestResult:
    if not loaded.policy.tests:
        return TestResult(0, 0, 0, [], [], [], [loaded.path])
    with Database() as database:
        tested = try_tests(loaded, database, sources, as_of)
        wrong = [(index, case) for index, case in enumerate(tested.all) if not case.has_passed]
        failures = [
            _failure(loaded, case, tested.trace(index) if count < _MOST_TRACES else None)
            for count, (index, case) in enumerate(wrong)
        ]
    return TestResult(
        len(loaded.policy.tests),
        len(tested.all) - len(failures),
        len(failures),
        failures,
        sorted(_unreached(loaded, target) for target in tested.unreached),
        findings(stray_test_columns(loaded)),
        [],
    )


# Neither is for pytest to collect, in a module that imports them.
test.__test__ = TestResult.__test__ = False  # type: ignore[attr-defined]


def _failure(spec: Spec, case: SpecTestRow, why: Trace | None) -> Failure:
    cells = dict(case.cells)
    expected, reason = cells.pop("expect"), cells.pop("expect_reason", None)
    row = {
        name if isinstance(name, str) else unparse(name, spec.policy.items.name): unparse_value(
            value
        )
        for name, value in cells.items()
        if not isinstance(name, TermValue)
    }
    place = spec.places["test", case.test, case.number]
    return Failure(
        spec.path,
        case.test,
        place.path,
        place.line,
        row,
        str(expected),
        None if reason is None else str(reason),
        case.decision,
        case.decided_by,
        case.reason,
        {name: unparse_value(cells[TermValue(name=name)]) for name in case.wrong_terms},
        case.wrong_terms,
        why,
    )


def _unreached(spec: Spec, target: Target) -> Unreached:
    about, action = target
    span = spec.places[about]
    written = span.whole_line[span.column - 1 :]
    written = written[: span.width] if span.width > 1 else f"{written} …"
    return Unreached(span.path, span.line, f"stage {about[1]}: {action}" if action else written)
