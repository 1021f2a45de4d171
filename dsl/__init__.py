"""Text to `Policy`, and back."""

from dsl.diagnostics import Diagnostic, SpecError
from dsl.spec import Spec, parse

__all__ = ["Diagnostic", "Spec", "SpecError", "parse"]
