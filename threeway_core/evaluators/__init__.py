"""The learned evaluators: `evaluate KIND(…)`."""

from threeway_core.evaluators.rough import Rough
from threeway_core.kinds import table_of

EVALUATORS = table_of(
    Rough,
)
