"""Ways to split a score into the three regions."""

from threeway_core.kinds import table_of

# The methods that `thresholds from KIND(…)` may call.
THRESHOLDS = table_of()
