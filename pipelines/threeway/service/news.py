"""The service's log, which goes to standard error."""

import sys

from threeway.options import clock


def tell(news: str) -> None:
    print(f"{clock(None):%Y-%m-%d %H:%M:%S}Z {news}", file=sys.stderr, flush=True)
