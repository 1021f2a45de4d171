"""What goes to a terminal: results, for people or as JSON, and logs."""

import dataclasses
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from logging import Logger

    from threeway.reviews.manual_runs import Committed

T = TypeVar("T")

PROGRESS_LINE = "threeway.progress"  # the key in click's `meta` of an `ExitStack` that holds it


def show(result: T, as_json: bool, lines: Callable[[T], Iterable[str]]) -> None:
    """Print a command's result, as JSON or as the text that `lines` makes of it."""
    if as_json:
        print_json(result)
    else:
        text = printable("\n".join(lines(result)))
        end_progress()
        click.echo(text)


def print_json(document: object) -> None:
    """Print one JSON document, which may hold dataclasses and times."""
    text = json.dumps(document, indent=2, default=_plain)
    end_progress()
    click.echo(text)


def end_progress() -> None:
    """Clear the command's progress line for good, so that nothing is printed into it."""
    context = click.get_current_context(silent=True)
    if context and PROGRESS_LINE in context.meta:
        context.meta[PROGRESS_LINE].close()


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        # A field is spelt `from_` where its name is a keyword of Python.
        return {f.name.removesuffix("_"): getattr(value, f.name) for f in dataclasses.fields(value)}
    return value.isoformat() + "Z" if isinstance(value, datetime) else cell_text(value)


class _StandardError:
    """Writes to whatever `sys.stderr` is at the time, as a program may redirect it."""

    def write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)


@cache
def stderr_logger(name: str, layout: str = "%(message)s") -> "Logger":
    """The logger `name`, with a handler that writes to standard error. Times are in UTC.

    It does not propagate: Prefect's handlers above it would repeat each record, or upload it.
    """
    import logging

    formatter = logging.Formatter(layout, "%Y-%m-%d %H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler(_StandardError())
    handler.setFormatter(formatter)
    logger = logging.getLogger(name)
    logger.addHandler(handler)
    logger.setLevel(logger.level or logging.INFO)
    logger.propagate = False
    return logger


def printable(text: str) -> str:
    """The text with control characters escaped, so that data cannot drive the terminal."""
    return "".join(
        c if c >= "\xa0" or " " <= c <= "~" or c == "\n" else repr(c)[1:-1] for c in text
    )


def cell_text(value: object) -> str:
    """A value on one line, as people read it. None is empty."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}".removesuffix(":00")
        case date() | timedelta():
            return str(value).removesuffix(", 0:00:00")
    return " ".join(str(value).splitlines())


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 item" or "1,200 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def totals_text(totals: dict[str, int], withdrawn: int = 0) -> str:
    """The number of items with each decision, as a phrase."""
    text = "{accept:,} accepted, {reject:,} rejected, {defer:,} deferred".format(**totals)
    return f"{text}, {withdrawn:,} withdrawn" if withdrawn else text


def committed_lines(deed: str, result: "Committed") -> Iterator[str]:
    """The summary of a run that a person made, where `deed` says what it did."""
    yield f"Run {result.run} {deed}."
    yield f"In all: {totals_text(result.totals, result.withdrawn)}."
    yield from (f"Output  {output}" for output in result.outputs)
    yield f"Seal    {result.seal}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """The lines of an indented table, with numbers to the right and no empty columns."""
    from threeway_dsl.diagnostics import display_width

    columns = []
    for index, title in enumerate(header):
        cells = [row[index] for row in rows]
        texts = [title, *map(cell_text, cells)]
        width = max(map(display_width, texts))
        to_right = any(isinstance(cell, int | float) for cell in cells)
        gaps = (" " * (width - display_width(text)) for text in texts)
        if any(texts[1:]):
            columns.append([g + t if to_right else t + g for g, t in zip(gaps, texts, strict=True)])
    return [f"  {'  '.join(cells)}".rstrip() for cells in zip(*columns, strict=True)]
