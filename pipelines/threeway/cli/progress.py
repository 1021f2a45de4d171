"""Shows on standard error what a long run is doing. A short one shows nothing."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 10


class _ProgressLine(logging.Handler):
    """A handler that shows the latest step and the time so far, from a thread of its own."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[str] = []
        self._started, self._on_terminal = time.monotonic(), sys.stderr.isatty()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._steps.append(record.getMessage())

    def stop(self) -> None:
        """Stop drawing, and clear the line on a terminal."""
        self._done.set()
        self._thread.join()

    def _draw(self) -> None:
        steps, on_terminal, shown = self._steps, self._on_terminal, None
        self._done.wait(_QUIET_SECONDS)
        while not self._done.wait(0.2):
            seconds = int(time.monotonic() - self._started)
            state = len(steps), seconds if on_terminal else seconds // _SECONDS_BETWEEN_LOG_LINES
            if steps and state != shown:
                line, shown = f"[{seconds} s] {steps[-1]} …", state
                click.echo(f"\r{line}\x1b[K" if on_terminal else line, nl=not on_terminal, err=True)
        if shown and on_terminal:
            click.echo("\r\x1b[K", nl=False, err=True)


@contextmanager
def progress() -> Iterator[None]:
    """Show what is logged to `threeway.progress` meanwhile, as the progress line alone."""
    logger, line = logging.getLogger("threeway.progress"), _ProgressLine()
    level, propagates = logger.level, logger.propagate
    logger.addHandler(line)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(line)
        logger.setLevel(level)
        logger.propagate = propagates
        line.stop()
