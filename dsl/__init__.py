"""Text to `Policy`, and back."""

from dsl.diagnostics import Diagnostic, SpecError
from dsl.layout import formatted
from dsl.spec import Spec, decision_name, parse, parse_draft

__all__ = ["Diagnostic", "Spec", "SpecError", "decision_name", "formatted", "parse", "parse_draft"]
