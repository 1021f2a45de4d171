"""Reads `retain`."""

from datetime import timedelta

from threeway_core.model.expressions import Score
from threeway_core.policy import DECISION_COLUMNS, Retention
from threeway_core.values import BOOLEAN
from threeway_dsl.diagnostics import SourceError, Syntax
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.stages import read_wait
from threeway_dsl.parsing.parser import parts


def read_retention(lowering: Lowering, node: Syntax) -> Retention:
    """The period and the hold of a `retain` statement."""
    duration, unless = parts(node)
    period = read_wait(lowering, duration)
    if period == timedelta(0):
        raise SourceError(duration, "an item would be erased before its decision was delivered")
    hold = lowering.with_context(DECISION_COLUMNS).clause(unless, BOOLEAN)
    if any(isinstance(leaf, Score) for leaf in lowering.names.reader.leaves(hold)):
        raise SourceError(unless, "`unless` cannot read a stage's score", "`score` is the last one")
    return Retention(period=period, unless=hold)
