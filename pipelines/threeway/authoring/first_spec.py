"""Writes a first spec, from a profile of past cases and a choice of attributes."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from threeway.authoring.choice import Choice
from threeway.authoring.data_profile import CandidateColumn, DataProfile
from threeway.authoring.data_source import sql_arguments
from threeway.authoring.unfit_columns import LEAK
from threeway.training.labels import is_one_of
from threeway_core import sql
from threeway_core.evaluators.learned_score import FEWEST_EMPTY
from threeway_core.model.sources import File, Sql
from threeway_core.values import fold
from threeway_dsl import formatted
from threeway_dsl.formatting.unparse import unparse_name, unparse_path, unparse_value
from threeway_dsl.lowering.spec_tests import TEST_WORDS

_WIDEST_LIST = 72
_OWN_NAMES = ("cases", "past", "screen", "unclear")
_TEMPLATE = """\
{about}
decision {name}

{about_items}
items cases = {items}
history past = {file} {label}

# What each action costs when the case turns out good, and when it turns out bad. These numbers
# are placeholders, and they set the thresholds: put in your own. A cell may read a column.
losses costs {{
    | good | bad
    accept | 0 | {accept_bad}
    defer | {defer} | {defer}
    reject | {reject_good} | 0
}}
{unclear}
{about_stage}
stage screen {{
    evaluate scorecard({arguments})
    thresholds from costs
}}

# A deferred item goes to a person. If nobody answers, a deadline settles it.
resolve {{
    review(show: [{columns}])
    after 14 days: min_cost(screen, costs) because "NOT_WORTH_THE_RISK"
    after 30 days: reject because "EXPIRED"
}}

output file({output}) with [{columns}]

# What the spec decides today. If an edit changes one of these, `threeway test` says so.
test "typical cases, and one with nothing known" {{
{table}
}}
"""


_UNCLEAR = """
# These texts may mean "no value", so they hold an item. Remove a rule whose text is a real value.
stage unclear {{
{rules}
}}
"""


@dataclass(frozen=True)
class SpecWriter:
    """Writes the text of a first spec, and says what its reader should check."""

    name: str
    source: File | Sql  # with its path as the spec will have it
    profile: DataProfile
    choice: Choice
    examples: Sequence[int]  # the cases of the sample that the spec's test has

    @property
    def attributes(self) -> list[str]:
        """The chosen attributes, as the spec writes them."""
        return list(map(_column, self._columns))

    @property
    def left_out(self) -> dict[str, str]:
        """Why each column that cannot be learned from was left out, by its name."""
        suspects = (name for name in self.choice.suspects if name not in self._columns)
        return dict.fromkeys(suspects, LEAK) | self.profile.left_out

    @property
    def warnings(self) -> list[str]:
        """The reasons to distrust the spec, each as a sentence or two."""
        profile = self.profile
        found = [
            f"`{name}` tells most of the outcome by itself. Remove it, unless it is really known"
            " when the decision is made."
            for name in self.choice.strong
            if name in self._columns
        ]
        if self.choice.is_weak:
            found.append("These cases are too few, or no column tells the good from the bad.")
        if profile.key is None:
            found.append(
                "No column identifies a case, so its row number does. Give real items a key of"
                " their own: row 1 of the next file would be taken for the same item."
            )
        return found

    @property
    def test_rows(self) -> list[list[str]]:
        """The cells of the spec's test: some example cases, then a row with no values."""
        columns = self.choice.attributes
        rows = [[_cell(column.values[case]) for column in columns] for case in self.examples]
        return [*rows, ["null"] * len(columns)]

    @property
    def _columns(self) -> list[str]:
        return [column.name for column in self.choice.attributes]

    def text(self, expected: Sequence[str]) -> str:
        """The whole spec. `expected` has a decision for each of `test_rows`."""
        profile, columns = self.profile, list(map(_column, self._columns))
        # With the two mistakes priced by how rare they are, the boundary lies around the average.
        accept_bad = _rounded(100 * profile.good_cases / profile.cases)
        reject_good = _rounded(100 - 100 * profile.good_cases / profile.cases)
        rows = [[*row, one] for row, one in zip(self.test_rows, expected, strict=True)]
        sides = {"good": profile.good_values, "bad": profile.bad_values}
        label = " ".join(
            f"{side} when {is_one_of(_column(profile.outcome), values)}"
            for side, values in sides.items()
            if values
        )
        text = _TEMPLATE.format(
            about=_comment(
                f"A first spec, from {profile.cases:,} cases, {profile.good_cases:,} of them good.",
                *(f"Warning: {warning}" for warning in self.warnings),
            ),
            name=unparse_name(self.name),
            about_items=_comment(
                "For now the items are the past cases themselves. Point `items` at the cases that"
                " are still to be decided."
            ),
            items=self._items(),
            file=self._file(),
            label=label,
            accept_bad=unparse_value(accept_bad),
            reject_good=unparse_value(reject_good),
            defer=unparse_value(_rounded(0.6 * accept_bad * reject_good / 100)),
            unclear=self._unclear(),
            about_stage=_comment(
                "Each attribute adds points to the log-odds of being good: `threeway model` shows"
                " them. Use only what is known when the decision is made.",
                *(f"Left out {_listed(names)}: {why}." for why, names in self._by_cause()),
            ),
            arguments=_arguments(self.choice.attributes),
            columns=", ".join(map(_column, self.choice.shown)),
            output=unparse_value(f"out/{self.name}-decisions.csv"),
            table="\n".join(" | ".join(row) for row in [[*columns, "expect"], *rows]),
        )
        return formatted(text)

    def _unclear(self) -> str:
        """A marker that many cases have gets points of its own, as an empty cell would."""
        rules = []
        for column in self.choice.attributes if self.source.nulls is None else ():
            counts = Counter(column.values)
            if rare := [
                one for one in self.profile.markers[column.name] if counts[one] < FEWEST_EMPTY
            ]:
                rules.append(
                    f'defer when {is_one_of(_column(column.name), rare)} because "UNCLEAR_VALUE"'
                )
        return _UNCLEAR.format(rules="\n".join(rules)) if rules else ""

    def _by_cause(self) -> list[tuple[str, list[str]]]:
        causes = defaultdict(list)
        for name, why in self.left_out.items():
            causes[why].append(name)
        return list(causes.items())

    def _file(self) -> str:
        options = self.source.model_dump(
            exclude_defaults=True, exclude={*self.source.positional, "nulls"}
        )
        options = {name: _option(value) for name, value in options.items()}
        read = filter(None, (self.profile.key, self.profile.outcome, *self._columns))
        if self.profile.nulls or any(self.profile.markers[name] for name in read):
            options["nulls"] = _option(tuple(self.profile.nulls))
        named = "".join(f", {name}: {value}" for name, value in options.items())
        if isinstance(self.source, Sql):
            return f"sql({sql_arguments(self.source)}{named})"
        return f"file({unparse_value(self.source.path)}{named})"

    def _items(self) -> str:
        if self.profile.key:
            return f"{self._file()} key {unparse_path(self.profile.key)}"
        # A column with this name would look like an id, so it is not among those selected.
        columns = ", ".join(map(sql.identifier, self.profile.outermost(self._columns)))
        select = unparse_value(f"select row_number() over () as row_id, {columns} from data")
        return f"query(\n{select},\ndata: {self._file()}\n) key row_id"


def _option(value: str | int | tuple[str, ...]) -> str:
    return (
        f"[{', '.join(map(_option, value))}]" if isinstance(value, tuple) else unparse_value(value)
    )


def _column(name: str) -> str:
    if fold(name) in ("reason", *TEST_WORDS):
        return f"`{name}`"
    is_hidden = fold(name.partition(".")[0]) in _OWN_NAMES  # bare, it would mean the spec's
    return unparse_name(name) if is_hidden else unparse_path(name)


def _arguments(columns: Sequence[CandidateColumn]) -> str:
    """The scorecard's lists, over as many lines as they need."""
    lists = []
    for option, is_number in (("numbers", True), ("categories", False)):
        lines = [""]
        for name in (_column(one.name) for one in columns if one.is_number == is_number):
            lines += [""] * (len(lines[-1]) + len(name) > _WIDEST_LIST and bool(lines[-1]))
            lines[-1] += f"{name}, "
        names = "\n".join(["", *lines, ""]) if lines[1:] else lines[0].removesuffix(", ")
        lists += [f"{option}: [{names}]"] if names else []
    short = ", ".join(["past", *lists])
    return (
        short
        if len(short) < _WIDEST_LIST
        else "".join(f"\n{one}," for one in ["past", *lists]) + "\n"
    )


def _cell(value: str | float | None) -> str:
    # Unquoted, a code stays right if the column is later used as a number.
    is_code = isinstance(value, str) and re.fullmatch(r"[0-9]{1,15}", value)
    return str(value) if is_code else unparse_value(value)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(name[:60] for name in names)


def _comment(*paragraphs: str) -> str:
    plain = ("".join(c if c.isprintable() else " " for c in text) for text in paragraphs)
    return "\n".join(f"# {line}" for text in plain for line in textwrap.wrap(text, 96))
