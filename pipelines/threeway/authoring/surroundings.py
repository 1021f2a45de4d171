"""Checks a sound spec against the files around it: profiles, a challenger, upstream decisions."""

from collections.abc import Iterator
from dataclasses import replace

from threeway.engine.challenger import Challenger
from threeway.sources.resolver import Overrides
from threeway.sources.upstream import refuse_cycle
from threeway.specs import ledger_path, profiles_of
from threeway_core.errors import ThreewayError
from threeway_dsl import Diagnostic, Spec, SpecError, parse_draft
from threeway_dsl.parsing.includes import Reader


def among_specs(spec: Spec, sources: Overrides) -> tuple[Spec, list[Diagnostic]]:
    """The spec with the columns that its challenger reads, and what is wrong between specs."""
    found = []
    try:
        refuse_cycle(spec, ledger_path(spec, None), sources)
    except SpecError as cycle:
        found = cycle.diagnostics
    if spec.policy.challenger:
        challenger = Challenger(spec, spec.policy.challenger)
        return challenger.champion, found + challenger.warnings()
    return spec, found


def under_profiles(spec: Spec, text: str, read: Reader) -> Iterator[Diagnostic]:
    """Warnings of what would be errors under a profile. No profile's data is looked at."""
    try:
        profiles, decision = profiles_of(spec.path), spec.policy.name
        for name in profiles.of(decision):
            profile = profiles.profile(name, decision)
            _, errors = parse_draft(text, spec.path, read=read, profile=profile)
            yield from (replace(error, severity="warning") for error in errors)
    except ThreewayError as error:
        yield Diagnostic(spec.places["decision", 1], error.message, error.hint, "warning")
