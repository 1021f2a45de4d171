"""Ways to split a score into the three regions."""

from threeway_core.model.kinds import table_of
from threeway_core.thresholds.capacity import Capacity
from threeway_core.thresholds.entropy import Entropy
from threeway_core.thresholds.game import Game
from threeway_core.thresholds.guarantee import Guarantee
from threeway_core.thresholds.lookahead import Lookahead

# The methods that `thresholds from KIND(…)` may call.
THRESHOLDS = table_of(
    Guarantee,
    Entropy,
    Game,
    Capacity,
    Lookahead,
)
