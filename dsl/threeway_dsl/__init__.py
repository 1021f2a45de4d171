"""Text to `Policy`, and back."""

from threeway_dsl.diagnostics import Diagnostic, SpecError
from threeway_dsl.formatting.formatter import formatted
from threeway_dsl.reader import decision_name, parse, parse_draft
from threeway_dsl.spec import Spec

__all__ = ["Diagnostic", "Spec", "SpecError", "decision_name", "formatted", "parse", "parse_draft"]
