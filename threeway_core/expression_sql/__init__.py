"""Expressions to SQL, with the rules for unknown values and for rounding."""
