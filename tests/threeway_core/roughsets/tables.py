"""Tables for the rough-set tests, and the definitions written out one case at a time."""

import csv
import json
from itertools import combinations

import pytest
from hypothesis import settings
from hypothesis import strategies as st

from tests.support import REFERENCE_DATA

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def reference_table(name):
    path = REFERENCE_DATA / f"{name}.csv"
    if not path.exists():
        pytest.skip("the reference data is absent")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def reference_result(name):
    path = REFERENCE_DATA / "expected" / f"{name}.json"
    if not path.exists():
        pytest.skip("the reference data is absent")
    return json.loads(path.read_text())


@st.composite
def tables(draw, values=(0, 1, 2), max_attributes=5, max_cases=16):
    """Small tables with the attributes a0, a1, … and the decision d."""
    cases = draw(st.integers(1, max_cases))

    def column(choices):
        return draw(st.lists(st.sampled_from(choices), min_size=cases, max_size=cases))

    count = draw(st.integers(1, max_attributes))
    return {f"a{place}": column(values) for place in range(count)} | {"d": column((0, 1, 2))}


def attributes_of(data):
    return [name for name in data if name != "d"]


def cases_of(data):
    return range(len(data["d"]))


def flagged(flags):
    return set(flags.nonzero()[0].tolist())


def subsets(items):
    return [each for size in range(len(items) + 1) for each in combinations(items, size)]


def block(data, names, case):
    return {x for x in cases_of(data) if all(data[name][x] == data[name][case] for name in names)}


def is_pure(data, cases):
    return len({data["d"][case] for case in cases}) == 1


def positive_region(data, names):
    return {case for case in cases_of(data) if is_pure(data, block(data, names, case))}


def meets(cell, condition):
    """Whether a cell meets a bound. A missing cell meets every one."""
    if cell is None:
        return True
    match condition.relation:
        case ">=":
            return cell >= condition.value
        case "<=":
            return cell <= condition.value
        case "=":
            return cell == condition.value
    return condition.value[0] <= cell <= condition.value[1]


def meeting(data, conditions):
    return {x for x in cases_of(data) if all(meets(data[c.attribute][x], c) for c in conditions)}
