"""A spec: its text, the policy that it means, and where each part of that was written."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from dsl.diagnostics import Diagnostic, Findings, MistakeError, Place, SpecError
from dsl.recovery import parse_around_errors
from dsl.soundness import errors_in
from dsl.spelling import spell_value
from dsl.statements import Statements, read_decision
from dsl.syntax import parse_tree, parts
from threeway_core.dialect import LANGUAGE
from threeway_core.expressions import Value
from threeway_core.policy import Policy


@dataclass(frozen=True)
class Spec:
    path: str
    text: str
    settings: Mapping[str, str]
    policy: Policy
    # By `Column`, by (statement, name or number from 1), or by ("rule", stage, number).
    places: Mapping[Hashable, Place]
    used: frozenset[tuple[str, str]] = frozenset()  # the (statement, name) that others refer to

    def error(self, about: Hashable, message: str, hint: str | None = None) -> SpecError:
        """An error that shows the line where `about` was written."""
        place = self.places.get(about, Place(1, 1))
        return SpecError(self.path, self.text, [Diagnostic(place, message, hint)])


def parse(
    text: str,
    path: str = "<spec>",
    settings: Mapping[str, Value | int] | None = None,
    *,
    language: int = LANGUAGE,
) -> Spec:
    """Check a spec's text, with `settings` for its constant lets. Raises `SpecError`."""
    spec, errors = parse_draft(text, path, settings, language=language)
    if errors or spec is None:
        raise SpecError(path, text, errors)
    return spec


def parse_draft(
    text: str,
    path: str = "<spec>",
    settings: Mapping[str, Value | int] | None = None,
    *,
    language: int = LANGUAGE,
) -> tuple[Spec | None, list[Diagnostic]]:
    """The errors, and the spec without its wrong parts: to look for more in, never to run."""
    findings = Findings()
    spelt = {n: v if isinstance(v, str) else spell_value(v) for n, v in (settings or {}).items()}
    tree = parse_around_errors(text, findings)
    if tree is None:
        return None, findings.errors
    statements = Statements(tree, findings, language)
    policy = statements.policy({} if findings.skipped_lines else spelt)
    if policy is None:
        return None, findings.errors
    names = statements.names
    findings.errors += errors_in(policy, names.places, is_whole=not findings.errors)
    return Spec(path, text, spelt, policy, names.places, frozenset(names.used)), findings.errors


def decision_name(text: str) -> str | None:
    """The name in the `decision` line, whatever may be wrong with the other lines."""
    for line in re.findall(r"(?im)^[ \t]*decision\b.*", text):
        with suppress(MistakeError):
            return read_decision(parts(parse_tree(line))[0])
    return None
