"""How far floats may have taken a number from its value on paper, and how to get back to that.

A float is off by a share of its own size, which comparisons allow for anyway. A sum is off by a
share of its terms' sizes, which is far more where they cancel. That is its noise, and it follows
the number through all that is computed from it. Its SQL costs nothing until something reads it.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from threeway_core import sql
from threeway_core.expression_sql.terms import LARGEST_NOISE, Term
from threeway_core.values import NUMBER

_ONE_STEP = sys.float_info.epsilon
_SEVERAL_STEPS = 4 * _ONE_STEP


def of_sum(terms: Sequence[Term]) -> Term:
    """The noise of a sum, in which each addition may round once more."""
    steps = (len(terms) + 2) / 4
    own = [_own_error(term, steps) for term in terms]
    return _noise(" + ".join(own + [term.noise.sql for term in terms if term.noise]))


def of_product(left: Term, operator: str, right: Term) -> Term | None:
    """The noise of a product or a quotient."""
    parts = [f"{left.noise} {operator} abs({right})"] if left.noise else []
    if right.noise:
        slope = left.sql if operator == "*" else f"{left} / {right} / {right}"
        parts.append(f"{right.noise} * abs({slope})")
    return _noise(" + ".join(parts)) if parts else None


def of_choice(chosen: str, options: Sequence[Term]) -> Term | None:
    """The noise of the option that was chosen."""
    noisy = [f"WHEN {option} THEN {option.noise}" for option in options if option.noise]
    return _noise(f"CASE {chosen} {' '.join(noisy)} ELSE 0e0 END") if noisy else None


def of_curve(render: Callable[..., str], terms: Sequence[Term]) -> Term | None:
    """The noise of a smooth function: how far that of each operand moves it."""
    shifts = [
        render(*terms[:index], replace(term, sql=f"({term} + {term.noise})"), *terms[index + 1 :])
        for index, term in enumerate(terms)
        if term.noise
    ]
    moves = [f"abs({shifted} - {render(*terms)})" for shifted in shifts]
    return _noise(" + ".join(moves)) if moves else None


def remainder(value: Term, divisor: Term) -> Term:
    """The term of `mod`, where 0.3 is three times 0.1, though as floats it is a little less."""
    rest = f"({value} % nullif({divisor}, 0))"
    are_whole = f"{value} = round({value}) AND {divisor} = round({divisor})"
    error = f"{_error(value)} + abs({value} / {divisor}) * {_error(divisor)}"
    noise = sql.case([(are_whole, "0e0")], error)
    divides = f"least(abs({rest}), abs({divisor}) - abs({rest})) <= {noise}"
    return Term(sql.case([(divides, f"0e0 * {rest}")], rest), NUMBER, noise=_noise(noise))


def snapped(term: Term) -> Term:
    """The term, exactly whole where it is so on paper, as functions jump at 0 and at 1."""
    is_whole = f"abs({term} - round({term})) <= {_error(term)}"
    value = sql.case([(is_whole, f"(round({term}) + 0e0)")], term.sql)
    noise = term.noise and _noise(sql.case([(is_whole, "0e0")], term.noise.sql))
    return replace(term, sql=value, cheap=False, noise=noise)


def sure_digits(term: Term) -> Term:
    """The term without the digits that may be wrong, so that 0.1 + 0.2 is what `0.3` is."""
    value = sql.case([(f"{term} = round({term})", term.sql)], _rounded(term, spare=0))
    return replace(term, sql=f"({value} + 0e0)", cheap=False, noise=None)


def shortest(term: Term) -> str:
    """SQL for the short decimal that a number is on paper. One like 1 / 3 keeps its digits."""
    short = _rounded(term, spare=2)
    return sql.case([(f"abs({short} - {term}) <= {_error(term)}", f"{short} + 0e0")], term.sql)


def _rounded(term: Term, spare: int) -> str:
    places = f"floor(-log10(2 * {_error(term)})) - {spare}"
    return f"round({term}, TRY_CAST(greatest({places}, 0) AS INTEGER))"


def _error(term: Term) -> str:
    error = f"{_own_error(term)} + {term.noise}" if term.noise else _own_error(term)
    return f"least({error}, {sql.literal(LARGEST_NOISE)})"


def _own_error(term: Term, steps: float = 1) -> str:
    share = steps * (_SEVERAL_STEPS if term.computed and not term.is_sum else _ONE_STEP)
    if isinstance(term.constant, float):
        return sql.literal(float(f"{share * abs(term.constant):.2g}"))
    return f"{share:.1e} * abs({term})"


def _noise(bound: str) -> Term:
    return Term(f"({bound})", NUMBER)
