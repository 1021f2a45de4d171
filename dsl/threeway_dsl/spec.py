"""A spec: its text, the policy that it means, and where each part of that was written."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from threeway_core.policy import Policy
from threeway_dsl.diagnostics import Diagnostic, Span, SpecError
from threeway_dsl.profile import Profile


@dataclass(frozen=True)
class Spec:
    """A parsed spec, with the span of each part of its policy in `places`."""

    path: str
    text: str  # with that of each file that it includes, and each model that it reads from one
    settings: Mapping[str, str]
    policy: Policy
    # By `Column`, by (statement, name or number from 1), or by ("rule", stage, number).
    places: Mapping[Hashable, Span]
    used: frozenset[tuple[str, str]] = frozenset()  # the (statement, name) that others refer to
    included: tuple[str, ...] = ()  # the paths of those files
    profile: Profile | None = None  # which `text` and `included` take in too

    @property
    def profile_name(self) -> str | None:
        """The name of the profile that it was read under, if any."""
        return self.profile.name if self.profile else None

    def error(self, about: Hashable, message: str, hint: str | None = None) -> SpecError:
        """An error that shows the line where `about` was written."""
        span = self.places.get(about, self.places["decision", 1])
        return SpecError([Diagnostic(span, message, hint)])
