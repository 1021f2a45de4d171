"""`check` finds a spec's errors and warnings without running it."""

from dataclasses import dataclass

from threeway.authoring.headers import Headers
from threeway.engine.challenger import Challenger
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, read_spec_text
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.losses import Cuts, cuts_of
from threeway_core.sql.database import Database
from threeway_dsl import Diagnostic, parse_draft
from threeway_dsl.checks.lints import warnings_in


@dataclass(frozen=True)
class Finding:
    """An error or a warning, at a line and column of a spec."""

    line: int
    column: int
    message: str
    hint: str | None
    text: str  # all of the above, with the line of the spec


@dataclass(frozen=True)
class CheckResult:
    """What `check` found, and the thresholds that the loss tables imply."""

    errors: list[Finding]
    warnings: list[Finding]
    losses: dict[str, Cuts]  # of each constant loss table
    not_checked: list[str]  # the sources that have no data yet to check columns against


def check(
    spec: AnyPath, *, sources: Overrides | None = None, settings: Settings | None = None
) -> CheckResult:
    """Find what is wrong or doubtful in a spec. Its errors are returned, not raised."""
    text = read_spec_text(spec)
    parsed, errors = parse_draft(text, str(spec), settings)
    warnings, losses, absent = [], {}, []
    if parsed and not errors:
        policy, warnings = parsed.policy, warnings_in(parsed)
        losses = {
            name: cuts_of(cells)
            for name, table in policy.losses.items()
            if (cells := constant_values(table.cells(), policy.lets, policy.dialect))
        }
        if policy.challenger:
            challenger = Challenger(parsed, policy.challenger)
            parsed, warnings = challenger.champion, warnings + challenger.warnings()
    # A source that is overridden may be the very one whose line is wrong.
    if parsed and not (errors and sources):
        with Database() as database:
            headers = Headers(parsed, resolver_for(parsed, database, sources))
        errors, absent = errors + headers.errors, headers.absent
        warnings += headers.unwatchable()
    return CheckResult(findings(errors), findings(warnings), losses, absent)


def findings(diagnostics: list[Diagnostic]) -> list[Finding]:
    """The diagnostics as findings: rendered, in the spec's order, and without repeats."""
    return [
        Finding(d.place.line, d.place.column, d.message, d.hint, d.render())
        for d in sorted(dict.fromkeys(diagnostics), key=lambda found: found.place)
    ]
