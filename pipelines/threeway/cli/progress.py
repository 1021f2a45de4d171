"""Shows on standard error what a long command is doing. A short one shows nothing."""

import logging
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from threeway.progress import PROGRESS

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 10


class _ProgressLine(logging.Handler):
    """A handler that shows the latest step and the time so far, from a thread of its own."""

    def __init__(self, first_step: str | None) -> None:
        super().__init__()
        self._steps = [first_step] if first_step else []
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
                if on_terminal:  # a line that wrapped could not be drawn over
                    line = f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K"
                click.echo(line, nl=not on_terminal, err=True)
        if shown and on_terminal:
            click.echo("\r\x1b[K", nl=False, err=True)


@contextmanager
def progress(first_step: str | None = None) -> Iterator[None]:
    """Show what is logged to `threeway.progress` meanwhile, as the progress line alone."""
    logger, line = PROGRESS, _ProgressLine(first_step)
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
