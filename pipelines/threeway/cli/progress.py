"""Shows on standard error what a long run is doing. A short one shows nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 10


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives the function to call with the name of each step."""
    started, done, steps = time.monotonic(), threading.Event(), list[str]()
    on_terminal = sys.stderr.isatty()

    def report() -> None:
        shown = None
        done.wait(_QUIET_SECONDS)
        while not done.wait(0.2):
            seconds = int(time.monotonic() - started)
            state = len(steps), seconds if on_terminal else seconds // _SECONDS_BETWEEN_LOG_LINES
            if steps and state != shown:
                line, shown = f"[{seconds} s] {steps[-1]} …", state
                click.echo(f"\r{line}\x1b[K" if on_terminal else line, nl=not on_terminal, err=True)
        if shown and on_terminal:
            click.echo("\r\x1b[K", nl=False, err=True)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield steps.append
    finally:
        done.set()
        reporter.join()
