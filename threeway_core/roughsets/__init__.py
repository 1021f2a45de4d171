"""Rough sets over a table of past cases: approximations, reducts and readable rules."""

from threeway_core.roughsets.approximations import (
    Approximations,
    Concept,
    approximate,
    core,
    significance,
)
from threeway_core.roughsets.criteria import OrderedTable
from threeway_core.roughsets.cuts import cut_points
from threeway_core.roughsets.dominance import approximate_dominance, dominance_rules
from threeway_core.roughsets.granular import all_minimal_rules, minimal_rules
from threeway_core.roughsets.intervals import (
    approximate_intervals,
    interval_granule,
    interval_rules,
)
from threeway_core.roughsets.reducts import all_reducts, reduct
from threeway_core.roughsets.rule import Condition, Rule
from threeway_core.roughsets.table import DecisionTable
from threeway_core.roughsets.tolerance import (
    approximate_tolerance,
    consistent_blocks,
    tolerance_class,
)

__all__ = [
    "Approximations",
    "Concept",
    "Condition",
    "DecisionTable",
    "OrderedTable",
    "Rule",
    "all_minimal_rules",
    "all_reducts",
    "approximate",
    "approximate_dominance",
    "approximate_intervals",
    "approximate_tolerance",
    "consistent_blocks",
    "core",
    "cut_points",
    "dominance_rules",
    "interval_granule",
    "interval_rules",
    "minimal_rules",
    "reduct",
    "significance",
    "tolerance_class",
]
