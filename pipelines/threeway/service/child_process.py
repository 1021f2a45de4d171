"""Child processes that end with their parent, even when it is killed.

The parent holds the child's standard input open, and the child stops when that closes.
"""

import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping

_GRACE = 10  # seconds from asking a process to stop until it is made to


class ChildProcess:
    """A Python module that runs as a process of its own, until it ends or its parent does."""

    def __init__(self, module: str, *arguments: str, environment: Mapping[str, str]) -> None:
        # -P: the working directory may have a `threeway` of its own.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, module, *arguments],
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C reaches only the parent, which stops things in order
        )

    @property
    def status(self) -> int | None:
        """Its exit status, or None while it runs."""
        return self._process.poll()

    def stop(self) -> None:
        """Ask it to stop and wait for that, killing it if it takes too long."""
        try:
            self._process.communicate(timeout=_GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _stop_when_let_go() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_stop_when_let_go, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
