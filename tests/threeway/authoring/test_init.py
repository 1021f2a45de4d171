import csv
from random import Random

import duckdb
import pytest

import threeway
from tests.support import REFERENCE_DATA
from threeway_core.errors import ThreewayError

USABLE = {"housing", "income", "colour"}


def loans(count=600):
    """Only `housing` and `income` bear on the outcome."""
    random = Random(1)
    for number in range(count):
        housing, income = random.choice(["own", "rent", "none"]), random.randrange(1000, 5000)
        chance = {"own": 0.5, "rent": 0.3, "none": 0.0}[housing] + 0.45 * (income > 3000)
        outcome = "repaid" if random.random() < chance else "lost"
        colour = random.choice("rgb")
        yield {
            "ref": f"{number:04}",
            "housing": housing,
            "income": income,
            "colour": colour,
            "outcome": outcome,
        }


def first_spec(project, rows, decision="outcome", good="repaid", **options):
    rows, data = list(rows), project.folder / "past.csv"
    with data.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return threeway.init(data, decision=decision, good=good, **{"out": project.spec} | options)


def assert_works(spec, cases):
    checked = threeway.check(spec)
    assert (checked.errors, checked.warnings, checked.not_checked) == ([], [], [])
    assert threeway.fmt(spec, check=True).changed == []
    assert threeway.test(spec).ok
    assert sum(threeway.run(spec).totals.values()) == cases


def test_it_finds_the_key_and_the_spec_works(project):
    result = first_spec(project, loans(), out=project.folder / "specs" / "my loans.3wd")
    assert (result.key, set(result.attributes), result.warnings) == ("ref", USABLE, [])
    assert_works(result.path, 600)
    backtest = threeway.backtest(result.path)
    assert min(backtest.totals.values()) > 0
    assert max(backtest.accept_error, backtest.reject_error) < 0.25


@pytest.mark.parametrize(
    "leak",
    [
        lambda row, random: "closed" if row["outcome"] == "repaid" else "written off",
        lambda row, random: random.randrange(90) + 90 * (row["outcome"] == "lost"),
        lambda row, random: random.randrange(999) if row["outcome"] == "lost" else "",
        lambda row, random: (row["outcome"] == "lost") != (random.random() < 0.02),
        lambda row, random: (
            random.randrange(999) * (row["outcome"] == "lost") * random.randrange(2)
        ),
    ],
    ids=["a synonym", "a threshold", "being empty", "nearly a synonym", "set for some"],
)
def test_a_column_that_gives_the_outcome_away_is_left_out(project, leak):
    random = Random(2)
    result = first_spec(project, (row | {"later": leak(row, random)} for row in loans()))
    assert set(result.attributes) == USABLE
    assert "gives the outcome away" in result.left_out["later"]
    assert "# Left out later: " in project.spec.read_text()


def test_it_is_used_with_a_warning_where_nothing_else_predicts(project):
    rows = ({"ref": r["ref"], "sure": r["outcome"][0], "outcome": r["outcome"]} for r in loans())
    result = first_spec(project, rows)
    assert result.attributes == ["sure"] and "`sure` tells most" in result.warnings[0]
    assert "# Warning: `sure`" in project.spec.read_text()


def test_ids_dates_and_personal_traits_are_left_out_though_they_predict(project):
    rows = [
        row | {"n": n, "branchId": n // 200, "sex": n // 300, "day": f"2026-03-{n // 30 + 1:02}"}
        for n, row in enumerate(sorted(loans(), key=lambda row: row["outcome"]))
    ]
    result = first_spec(project, rows)
    assert (result.key, set(result.left_out)) == ("ref", {"n", "branchId", "sex", "day"})


def test_traits_and_leaks_are_told_by_name_or_value_and_their_lookalikes_are_kept(project):
    random = Random(3)
    numbers = ["Age", "account_age", "total_rec_prncp", "prior_write_offs"]
    rows = (
        row
        | {name: random.randrange(20, 70) for name in numbers}
        | {"group": random.choice(["male: single", "female"])}
        for row in loans()
    )
    result = first_spec(project, rows)
    assert set(result.left_out) == {"Age", "group", "total_rec_prncp"}
    assert "# Left out Age, group: it looks like a protected trait" in project.spec.read_text()


def test_several_labels_may_be_good(project):
    rows = list(loans())
    for row in rows[::2]:
        row["outcome"] = row["outcome"].replace("repaid", "repaid early")
    result = first_spec(project, rows, good=["repaid", "repaid early"])
    assert result.good == sum(row["outcome"] != "lost" for row in rows)
    assert_works(project.spec, 600)


def test_among_many_useless_columns_the_backtest_finds_no_skill(project):
    random = Random(4)
    rows = (
        {"ref": row["ref"], "outcome": row["outcome"]}
        | {f"x{n}": random.randrange(3) for n in range(40)}
        for row in loans(300)
    )
    result = first_spec(project, rows)
    assert len(result.attributes) == 40
    assert threeway.backtest(project.spec).two_way.error_rate > 0.4


def test_without_a_key_the_rows_are_numbered(project):
    pairs = [("A", 1), ("A", 1), ("B", 1), ("B", 0), ("C", 0)]
    result = first_spec(project, ({"kind": k, "ok": ok} for k, ok in pairs), "ok", "1")
    assert result.key is None and "row number" in result.warnings[-1]
    assert_works(project.spec, 5)


def test_awkward_names_and_values_stay_text(project):
    awkward = {"own": 'it\'s "own"\n# {x}', "rent": "=1+1 | }", "none": "null"}
    rows = (
        {"expect": awkward[r["housing"]], 'a"; drop `table` x': r["income"], "case": r["outcome"]}
        for r in loans()
    )
    assert len(first_spec(project, rows, "case").attributes) == 2
    assert_works(project.spec, 600)


def test_marks_for_no_value_and_spellings_of_good(project):
    rows = list(loans())
    good = sum(row["outcome"] == "repaid" for row in rows[3:])
    rows[0] |= {"outcome": "?"}
    rows[1] |= {"outcome": "", "income": "N/A"}
    rows[2] |= {"outcome": "Repaid"}
    result = first_spec(project, rows)
    assert (result.cases, result.good, set(result.attributes)) == (598, good + 1, USABLE)
    assert_works(project.spec, 600)
    assert threeway.backtest(project.spec).rows == 598


def test_typed_data_gives_the_same_choice(project):
    result, parquet = first_spec(project, loans()), project.folder / "past.parquet"
    duckdb.execute(f"COPY (FROM read_csv('{project.folder / 'past.csv'}')) TO '{parquet}'")
    typed = threeway.init(parquet, decision="Outcome", good="repaid", out=project.folder / "p.3wd")
    assert typed.attributes == result.attributes


def test_a_file_that_is_not_there(project):
    with pytest.raises(ThreewayError, match="there is no file"):
        threeway.init(project.folder / "none.csv", decision="a", good="b", out=project.spec)


def test_it_never_replaces_a_file(project):
    project.write("d.3wd", "mine")
    with pytest.raises(ThreewayError, match="already exists"):
        first_spec(project, loans(50))
    assert project.spec.read_text() == "mine"


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (list(loans(50)), {"decision": "outcom"}, "did you mean `outcome`"),
        (list(loans(50)), {"good": "repayed"}, "did you mean `repaid`"),
        ([{"a": 1, "outcome": "repaid"}], {}, "every case is good"),
        ([{"a": 1, "outcome": ""}], {}, "no row has a value"),
        ([{"id": 1, "outcome": "repaid"}, {"id": 2, "outcome": "lost"}], {}, "no column to learn"),
        (list(loans(50)), {"file_options": {"encoding": "none"}}, "encoding"),
    ],
)
def test_what_cannot_be_learned_from_writes_nothing(project, rows, options, cause):
    with pytest.raises(ThreewayError, match=cause):
        first_spec(project, rows, **options)
    assert not project.spec.exists()


def test_an_unclear_decimal_mark_names_the_option_that_settles_it(project):
    rows = [row | {"income": f"{row['income']:,}"} for row in loans()]
    assert "--decimal" in first_spec(project, rows).left_out["income"]
    project.spec.unlink()
    assert "income" in first_spec(project, rows, file_options={"decimal": "."}).attributes


@pytest.mark.skipif(not REFERENCE_DATA.exists(), reason="no reference data")
def test_on_german_credit_it_beats_knowing_nothing(project):
    data = REFERENCE_DATA / "german_credit.csv"
    result = threeway.init(data, decision="class", good="good", out=project.spec)
    assert set(result.left_out) == {"personal_status", "age", "foreign_worker"}
    assert_works(project.spec, 1000)
    assert threeway.backtest(project.spec).accept_error < 0.2  # 0.3 of all the cases are bad
