import time

import pytest


def eventually(look, seconds=120, context=lambda: ""):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := look():
            return found
        time.sleep(0.2)
    pytest.fail(f"it did not happen in {seconds} seconds\n{context()}")
