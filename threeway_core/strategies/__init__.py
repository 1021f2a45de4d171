"""The strategies that a line of `resolve` may name."""

from threeway_core.model.kinds import table_of
from threeway_core.strategies.min_cost import MinCost
from threeway_core.strategies.outright import Accept, Reject
from threeway_core.strategies.pca_tree import PcaTree
from threeway_core.strategies.review import Review

STRATEGIES = table_of(
    Accept,
    Reject,
    MinCost,
    PcaTree,
    Review,
)
