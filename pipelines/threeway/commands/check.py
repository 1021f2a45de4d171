"""`check` finds a spec's errors and warnings without running it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from threeway.authoring.headers import Headers
from threeway.engine.challenger import Challenger
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import (
    AnyPath,
    Settings,
    decision_files,
    profile_of,
    profiles_of,
    read_spec_text,
)
from threeway_core.errors import ThreewayError
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.losses import Cuts, cuts_of
from threeway_core.sql.database import Database
from threeway_dsl import Diagnostic, Spec, parse_draft
from threeway_dsl.checks.lints import warnings_in


@dataclass(frozen=True)
class Finding:
    """An error or a warning, at a line and column of a spec or of a file that it includes."""

    path: str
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
    specs: list[str]  # those that were checked. With several, each name above starts with its own.


def check(
    spec: AnyPath,
    *more: AnyPath,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
) -> CheckResult:
    """Find what is wrong or doubtful in specs, or folders of them. Errors are returned."""
    found = {
        path: _check(path, profile, sources, settings) for path in decision_files([spec, *more])
    }
    results = {f"{path}: " * (len(found) > 1): result for path, result in found.items()}
    return CheckResult(
        _distinct(error for one in results.values() for error in one.errors),
        _distinct(warning for one in results.values() for warning in one.warnings),
        {of + name: cuts for of, one in results.items() for name, cuts in one.losses.items()},
        [of + name for of, one in results.items() for name in one.not_checked],
        list(found),
    )


def _distinct(found: Iterable[Finding]) -> list[Finding]:
    """A file that two specs include, by whatever paths, has its mistakes only once."""
    return list({(Path(f.path).resolve(), f.line, f.column, f.message): f for f in found}.values())


def _check(
    path: str, profile: str | None, sources: Overrides | None, settings: Settings | None
) -> CheckResult:
    text = read_spec_text(path)
    chosen = profile_of(path, text, profile)
    parsed, errors = parse_draft(text, path, settings, read=read_spec_text, profile=chosen)
    warnings, losses, absent = [], {}, []
    if parsed and not errors:
        policy, warnings = parsed.policy, warnings_in(parsed)
        warnings += [] if profile else _under_profiles(parsed, text)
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
    return CheckResult(findings(errors), findings(warnings), losses, absent, [path])


def _under_profiles(spec: Spec, text: str) -> Iterator[Diagnostic]:
    """Warnings of what would be errors under a profile. No profile's data is looked at."""
    try:
        profiles, decision = profiles_of(spec.path), spec.policy.name
        for name in profiles.of(decision):
            profile = profiles.profile(name, decision)
            _, errors = parse_draft(text, spec.path, read=read_spec_text, profile=profile)
            yield from (replace(error, severity="warning") for error in errors)
    except ThreewayError as error:
        yield Diagnostic(spec.places["decision", 1], error.message, error.hint, "warning")


def findings(diagnostics: list[Diagnostic]) -> list[Finding]:
    """The diagnostics as findings: rendered, in the spec's order, and without repeats."""
    return [
        Finding(d.place.path, d.place.line, d.place.column, d.message, d.hint, d.render())
        for d in sorted(dict.fromkeys(diagnostics), key=lambda found: found.place)
    ]
