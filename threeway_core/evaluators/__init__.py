"""The learned evaluators: `evaluate KIND(…)`."""

from threeway_core.evaluators.boosted import Boosted
from threeway_core.evaluators.dominance import Dominance
from threeway_core.evaluators.imported import Imported
from threeway_core.evaluators.interval import Interval
from threeway_core.evaluators.logistic import Logistic
from threeway_core.evaluators.rough import Rough
from threeway_core.evaluators.rules import Rules
from threeway_core.evaluators.scorecard import Scorecard
from threeway_core.evaluators.tolerance import Tolerance
from threeway_core.model.kinds import table_of

EVALUATORS = table_of(
    Rough,
    Dominance,
    Interval,
    Rules,
    Tolerance,
    Logistic,
    Scorecard,
    Boosted,
    Imported,
)
