"""Tells by its name or its values that a column should not decide a case."""

import re
from collections.abc import Collection

from threeway.mining.identifiers import is_called

_PROTECTED = re.compile(
    r"\b(sex|gender|male|female|race|racial|ethnic\w*|hispanic|minority|caste|religio\w+"
    r"|nationality|national origin|citizen\w*|foreign worker|immigra\w+|native country|marital"
    r"|marriage|married|personal status|family status|pregnan\w+|disab\w+|handicap|orientation"
    r"|birth\w*|dob)\b"
    # The age of a person, and not of an account or a car.
    r"|^((applicant|borrower|customer|client|cust|person) )?age( (in )?(years|yrs|band|group))?$"
)
_PROTECTED_VALUES = re.compile(
    r"\b(male|female|woman|married|divorced|widow\w*|hispanic|caucasian|african|muslim|christian"
    r"|jewish|hindu)\b"
)
_AFTERWARDS = re.compile(
    r"\b(recover(y|ies|ed)|(charged?|writ(e|ten)) ?off|loan status|(total|last|next) pymnt"
    r"|total rec|out prncp|outcome|loss amount|default (date|amount))\b"
)
_EARLIER = re.compile(r"\b(prior|prev\w*|past|hist\w*|within|ever|num|since)\b")

LEAK = "it gives the outcome away, so it was probably not known in time"


def why_unfit(name: str, words: Collection[str]) -> str | None:
    """Why a first spec should leave out the column with this name and these text values."""
    telling = sum(is_called(_PROTECTED_VALUES, word) for word in words)
    if is_called(_PROTECTED, name) or (telling and telling >= len(words) / 4):
        return "it looks like a protected trait, and deciding by it may be unlawful"
    if is_called(_AFTERWARDS, name) and not is_called(_EARLIER, name):
        return "its name suggests that it gives the outcome away, and was not known in time"
    return None
