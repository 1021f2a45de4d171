"""Refuses a number that a float would turn into another."""

from decimal import Decimal

from lark import Token

from threeway_dsl.diagnostics import SourceError
from threeway_dsl.formatting.unparse import unparse_value

_EXACT_WHOLE_NUMBERS = 2**53
_EXACT_CENTS = 1e13
_SURE_DIGITS, _PRINTED_DIGITS = 15, 17  # that a float always keeps, and that programs print of one


class LongNumberError(SourceError):
    """A literal with more digits than a float holds. `nearest` is the closest one that fits."""

    def __init__(self, token: Token) -> None:
        number, code = float(token), token.replace("_", "")
        needs_exponent = _EXACT_WHOLE_NUMBERS <= number < 1e16
        self.nearest = f"{number:.15e}" if needs_exponent else unparse_value(number)
        hint = f"write {self.nearest}"
        if code.isdigit():
            hint = (
                f'a code is text: write "{code}", and quote the others that it is compared with;'
                f" for an amount, {hint}"
            )
        super().__init__(token, f"{token} has more digits than a number can hold", hint)


def require_short(token: Token) -> None:
    """Raise `LongNumberError` if a float would lose digits that matter of this finite number."""
    number, written = float(token), token.casefold().partition("e")[0]
    digits = len(written.replace("_", "").replace(".", "").strip("0"))
    if written == token and number >= _EXACT_WHOLE_NUMBERS:
        is_long = digits > _SURE_DIGITS  # even if a float holds it, its neighbours would match
    elif digits and not number:
        is_long = True
    else:
        matters = digits > _PRINTED_DIGITS or (written == token and number >= _EXACT_CENTS)
        is_long = matters and Decimal(token) != Decimal(repr(number))
    if is_long:
        raise LongNumberError(token)
