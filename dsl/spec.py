"""A spec: its text, the policy that it means, and where each part of that was written."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from dsl.diagnostics import Diagnostic, Findings, MistakeError, Place, SpecError
from dsl.soundness import errors_in
from dsl.statements import Statements, read_decision
from dsl.syntax import parse_tree, parts
from threeway_core.policy import Policy


@dataclass(frozen=True)
class Spec:
    path: str
    text: str
    settings: Mapping[str, str]
    policy: Policy
    # By `Column`, by (statement, name or number from 1), or by ("rule", stage, number).
    places: Mapping[Hashable, Place]

    def error(self, about: Hashable, message: str, hint: str | None = None) -> SpecError:
        """An error that shows the line where `about` was written."""
        place = self.places.get(about, Place(1, 1))
        return SpecError(self.path, self.text, [Diagnostic(place, message, hint)])


def parse(text: str, path: str = "<spec>", settings: Mapping[str, str] | None = None) -> Spec:
    """Check a spec's text, with `settings` for its constant lets. Raises `SpecError`."""
    settings = dict(settings or {})
    findings = Findings()
    with findings.collecting():
        statements = Statements(parse_tree(text), findings)
        if policy := statements.policy(settings):
            findings.errors += errors_in(policy, statements.names.places)
            if not findings.errors:
                return Spec(path, text, settings, policy, statements.names.places)
    raise SpecError(path, text, findings.errors)


def decision_name(text: str) -> str | None:
    """The name in the `decision` line, whatever may be wrong with the other lines."""
    for line in re.findall(r"(?im)^[ \t]*decision\b.*", text):
        with suppress(MistakeError):
            return read_decision(parts(parse_tree(line))[0])
    return None
