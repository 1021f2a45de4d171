"""`threeway mine`: its options, and its result as text."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

import click

import threeway
from threeway.cli import options
from threeway.mining import results
from threeway.mining.request import Analysis
from threeway.printing import counted, end_progress, printable, show, table
from threeway_core.errors import DataError

_Decorator = Callable[[options.Command], options.Command]


def _split(text: str) -> list[str]:
    """Words between commas. One that has a comma of its own goes in double quotes."""
    words = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [word.strip() for word in words if word.strip()]


def _names(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    if not all(map(_split, given)):
        raise click.BadParameter("expected at least one column")
    return [name for text in given for name in _split(text)]


def _settings(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if option.name == "order":
        return {
            name: _split(levels)
            for name, levels in options.named_values(context, option, given).items()
        }
    pairs = options.named_values(context, option, tuple(_names(context, option, given)))
    if option.name == "within":
        return {name: click.FLOAT(distance, option) for name, distance in pairs.items()}
    return pairs


def _columns(flag: str, text: str) -> _Decorator:
    return click.option(flag, metavar="A,B", multiple=True, callback=_names, help=text)


def _by_column(flag: str, metavar: str, text: str) -> _Decorator:
    return click.option(flag, metavar=metavar, multiple=True, callback=_settings, help=text)


@click.command("mine")
@click.argument("analysis", type=click.Choice(get_args(Analysis)))
@click.argument("data", type=click.Path())
@click.option("--decision", metavar="COLUMN", required=True, help="The column with the classes.")
@_columns("--on", "The attributes. Default: every other column but an id.")
@click.option("--good", metavar="VALUE", multiple=True, help="Two classes: these values, and bad.")
@click.option("--bad", metavar="VALUE", multiple=True, help="With --good: leave out the others.")
@_columns("--band", "Cut these numbers into bands first.")
@click.option("--max-bands", type=click.IntRange(2), default=4, help="For each number. Default: 4.")
@click.option("--alpha", default=1.0, help="The least share for a lower approximation. Default: 1.")
@click.option("--beta", default=0.0, help="The share that an upper one must exceed. Default: 0.")
@click.option(
    "--method",
    metavar="NAME",
    help="Of a reduct: significance or discernibility. Of approximations: tolerance or blocks.",
)
@click.option("--all", is_flag=True, help="Every reduct, or every minimal rule.")
@click.option("--limit", type=click.IntRange(1), help="The most reducts. Default: 10000.")
@click.option("--max-length", type=click.IntRange(1), help="With --all: the most conditions.")
@click.option(
    "--min-support",
    type=click.IntRange(1, 10**15),
    default=1,
    metavar="N",
    help="The fewest cases behind a rule.",
)
@click.option("--emit", is_flag=True, help="Print the rules as a stage for a spec. Needs --good.")
@_by_column("--within", "COLUMN=DISTANCE", "Tolerance: numbers this close are alike.")
@_columns("--gain", "Dominance: more of these is better.")
@_columns("--cost", "Dominance: more of these is worse.")
@click.option("--consistency", default=1.0, help="VC-DRSA: the least share of cases that agree.")
@click.option("--epsilon", type=float, help="VC-DRSA: the largest share of the others let in.")
@click.option(
    "--interval",
    metavar="[A,B]",
    is_flag=False,
    flag_value="",
    help="Interval granules, over these columns or those of --on.",
)
@_by_column("--order", "COLUMN=LOW,…,HIGH", "The order of a text criterion, or of the classes.")
@_by_column("--valued", "COLUMN=KIND", "A criterion whose cells are: interval, set or fuzzy.")
@options.data_file
@options.as_json
def command(as_json: bool, interval: str | None, **arguments: Any) -> None:
    """Find which attributes of past cases matter, and rules about them."""
    arguments["on"] += _split(interval or "")
    with _hints_with_flags():
        mined = threeway.mine(interval=interval is not None, **arguments)
    end_progress()
    for warning in mined.warnings:
        click.echo(printable(f"warning: {warning}"), err=True)
    if isinstance(mined, results.MinedStage) and not as_json:
        click.echo(mined.stage.encode(), nl=False)  # A spec is UTF-8, whatever the console is.
    else:
        show(mined, as_json, _lines)


@contextmanager
def _hints_with_flags() -> Iterator[None]:
    """Add the flag to a hint that names an option of `file(…)`, as there is no spec here."""
    try:
        yield
    except DataError as error:
        for name in options.FILE_OPTIONS:
            if error.hint and f"`{name}:" in error.hint:
                error.hint += f"; in `mine`, that is --{name.replace('_', '-')}"
        raise


def _lines(mined: results.Mined) -> Iterator[str]:
    left_out = f", and {mined.left_out:,} left out for having no decision" if mined.left_out else ""
    attributes = counted(len(mined.attributes), "attribute")
    yield f"{counted(mined.cases, 'case')} with {attributes}{left_out}."
    match mined:
        case results.MinedApproximations():
            positive = counted(mined.positive_region, "case")
            yield f"Dependency {mined.dependency:.4g}: the positive region has {positive}."
            yield ""
            yield from table(
                ("class", "cases", "lower", "boundary", "upper", "accuracy"),
                [
                    (name, c.cases, c.lower, c.boundary, c.upper, round(c.accuracy, 3))
                    for name, c in mined.concepts.items()
                ],
            )
        case results.MinedReduct():
            yield from _reduct_lines(mined)
        case results.MinedRules():
            yield f"{counted(len(mined.rules), 'rule')}."
            certain = all(rule.confidence == 1 for rule in mined.rules)
            rows = [
                (r.support, None if certain else round(r.confidence, 3), r.text)
                for r in mined.rules
            ]
            yield from [""] * bool(rows) + table(("support", "confidence", "rule"), rows)
        case results.MinedCuts():
            yield from mined.bands
            for name in (name for name, cuts in mined.cuts.items() if not cuts):
                yield f"No cut of {name} separates the classes."


def _reduct_lines(mined: results.MinedReduct) -> Iterator[str]:
    def listed(names: list[str]) -> str:
        return ", ".join(names) or "no attribute"

    yield f"Dependency {mined.dependency:.4g}."
    yield f"Core: {listed(mined.core)}"
    yield f"Reduct: {listed(mined.reduct)}"
    if mined.core:
        yield ""
        drops = sorted(mined.core, key=lambda name: -mined.significance[name])
        yield from table(("core", "significance"), [(n, mined.significance[n]) for n in drops])
    if mined.reducts is not None:
        yield ""
        yield f"{counted(len(mined.reducts), 'reduct')}:"
        yield from (f"  {listed(each)}" for each in mined.reducts)
