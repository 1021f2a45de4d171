"""Runs the SELECT of a `query` source.

`analysis` finds what each column is used as, `inputs` reads and checks it as that, `rewriting`
corrects the SELECT where SQL would mislead, and `sandbox` runs it.
"""

from threeway.sources.query.run import run_query
from threeway.sources.query.sandbox import run_in_sandbox

__all__ = ["run_in_sandbox", "run_query"]
