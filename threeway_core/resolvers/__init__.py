"""The strategies that a line of `resolve` may name."""

from threeway_core.kinds import table_of
from threeway_core.resolvers.min_cost import MinCost
from threeway_core.resolvers.outright import Accept, Reject
from threeway_core.resolvers.pca_tree import PcaTree
from threeway_core.resolvers.review import Review

STRATEGIES = table_of(
    Accept,
    Reject,
    MinCost,
    PcaTree,
    Review,
)
