"""`init` writes a first spec from a file of past cases."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threeway.atomic import create, require_free
from threeway.authoring.choice import choose
from threeway.authoring.data_profile import DataProfile
from threeway.authoring.data_source import relative_to_spec, sql_source
from threeway.authoring.first_spec import SpecWriter
from threeway.authoring.spec_tests import try_tests
from threeway.mining.classes import labels
from threeway.mining.data_file import data_file
from threeway.specs import AnyPath
from threeway_core.errors import DataError
from threeway_core.model.sources import Sql
from threeway_core.sql.database import Database
from threeway_core.values import ACTIONS
from threeway_dsl import parse

_MOST_TRIED = 40  # cases, of which the test keeps one for each decision


@dataclass(frozen=True)
class FirstSpec:
    """Where `init` wrote the spec, and what it made of the data."""

    path: str
    cases: int
    good: int
    key: str | None  # None where the rows are numbered instead
    attributes: list[str]
    left_out: dict[str, str]  # the columns that were not considered, and why
    warnings: list[str]


def init(
    data: AnyPath,
    *,
    decision: str,
    good: str | Sequence[str],
    bad: str | Sequence[str] = (),
    out: AnyPath | None = None,
    file_options: Mapping[str, Any] | None = None,
) -> FirstSpec:
    """Write a first spec from a file of past cases, or a `sql(…)`. It never replaces a file.

    `bad` is needed where several outcomes are not good; a case with neither is left out.
    `out` is by default the data's name with `.3wd`, in the working directory. `file_options` are
    those of `file(…)`, such as `encoding`.
    """
    source = sql_source(os.fspath(data)) or data_file(os.fspath(data), file_options)
    if isinstance(source, Sql) and any((file_options or {}).values()):
        raise DataError("the options of a file do not apply to `sql(…)`", "write `nulls:` in it")
    name = _plain_name(_table_in(source) if isinstance(source, Sql) else data)
    target = Path(out or f"{name}.3wd")
    require_free(target)
    with Database() as database:
        profile = DataProfile(database, source, decision, labels(good), labels(bad))
        choice = choose(profile.candidates, profile.is_good)
        if not choice.attributes:
            causes = [f"`{name}`: {why}" for name, why in profile.left_out.items()]
            raise DataError(f"{data} has no column to learn from", "; ".join(causes[:5]) or None)
        # The test records what the plan itself decides, which also shows that the spec runs.
        tried = range(min(profile.cases, _MOST_TRIED))
        first_pass = SpecWriter(_plain_name(target), source, profile, choice, tried)
        spec = parse(first_pass.text(["defer"] * len(first_pass.test_rows)), target.name)
        *decisions, blank = (row.decision for row in try_tests(spec, database).all)
    examples = {one: decisions.index(one) for one in ACTIONS if one in decisions}
    moved = relative_to_spec(source, target)
    writer = SpecWriter(first_pass.name, moved, profile, choice, list(examples.values()))
    create(target, writer.text([*examples, blank]))
    return FirstSpec(
        str(target),
        profile.cases,
        profile.good_cases,
        profile.key,
        writer.attributes,
        writer.left_out,
        writer.warnings,
    )


def _plain_name(path: AnyPath) -> str:
    steps = (step.partition(".")[0] for step in reversed(Path(path).parts))
    stem = next((step for step in steps if step.strip("*") and "=" not in step), "")
    return re.sub(r"\W+", "_", stem)[:35].strip("_") or "decision"


def _table_in(source: Sql) -> str:
    found = re.search(r"(?i)\bfrom\s+(?:\w+\.)?(\w+)", source.select())
    return found[1] if found else ""
