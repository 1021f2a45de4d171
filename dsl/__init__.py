"""Text to `Policy`, and back."""

from dsl.diagnostics import Diagnostic, SpecError
from dsl.spec import Spec, decision_name, parse

__all__ = ["Diagnostic", "Spec", "SpecError", "decision_name", "parse"]
