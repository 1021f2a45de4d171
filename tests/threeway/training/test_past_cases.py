"""Which past cases count, and what is taken to be true of them."""

import json

import pytest

import threeway

HEAD = """
evidence cancelled = file("cancelled.csv") key id
evidence bureau = file("bureau.csv") key id
history past = file("past.csv") good when ok
losses costs {
    | good | bad
    accept | 0 | 6
    defer | 1 | 1
    reject | 4 | 0
}
"""
SCORED = "stage s {\n evaluate chance of good p\n thresholds from entropy(past)\n}\n"


def history(project, rule, columns=(), rest=""):
    """100 cases, the good ones with the higher `p`. `columns` gives cells by a case's number."""
    columns = {"p": lambda n: n / 100, "ok": lambda n: n >= 40, **dict(columns)}
    rows = [",".join(str(cell(n)) for cell in columns.values()) for n in range(100)]
    project.write("past.csv", "\n".join([",".join(columns), *rows, ""]))
    project.write("cancelled.csv", "id\n")
    project.write("bureau.csv", "id,rating\nA,700\n")
    return project.define(f"{HEAD}stage r {{\n {rule}\n}}\n{SCORED}{rest}", "id,p\nA,0.9\n")


def used(project):
    [(models,)] = project.query("SELECT models FROM ledger_runs ORDER BY run DESC LIMIT 1")
    return {slot: (one["cases"], one["left_out"]) for slot, one in json.loads(models).items()}


@pytest.mark.parametrize(
    ("rule", "assumed"),
    [
        ("reject when arrived(cancelled)", {"cancelled": False}),
        ("withdraw when arrived(cancelled)", {"cancelled": False}),
        ("defer when not arrived(bureau)", {"bureau": True}),
    ],
)
def test_evidence_that_a_history_says_nothing_of_stops_no_case(project, rule, assumed):
    history(project, rule).run()
    assert (project.decisions(), used(project)) == ({"A": "accept"}, {"s.thresholds": (100, 0)})
    result = threeway.backtest(project.spec)
    assert (result.assumed, result.stages["s"].rows) == (assumed, 100)


def test_a_history_may_say_which_evidence_came(project):
    columns = {"arrived(cancelled)": lambda n: n % 4 == 0}
    history(project, "reject when arrived(cancelled)", columns).run()
    assert used(project) == {"s.thresholds": (75, 25)}
    assert threeway.backtest(project.spec).stages["r"].totals["reject"] == 25


def test_thresholds_see_the_arrivals_that_only_a_later_stage_has_a_column_for(project):
    later = "stage later {\n accept when bureau.rating > 600\n}\n"
    columns = {"rating": lambda n: 700 if n % 2 else ""}
    history(project, "defer when not arrived(bureau)", columns, later).run()
    assert used(project) == {"s.thresholds": (50, 50)}
    assert threeway.backtest(project.spec).stages["s"].rows == 50


def test_withdrawn_cases_are_beside_the_totals_of_a_backtest(project):
    result = threeway.backtest(history(project, "withdraw when p < 0.1").spec)
    assert (result.rows, result.withdrawn, sum(result.totals.values())) == (90, 10, 90)
    errors, deferred = result.errors, result.totals["defer"]
    loss = (6 * errors["accept"] + 4 * errors["reject"] + deferred) / 90
    assert (result.unpriced, result.mean_loss) == (0, pytest.approx(loss))
    assert (result.two_way.error_rate, result.two_way.mean_loss) == (0, 0)
    assert "Withdrawn, and in no figure below: 10" in project.cli("backtest").output


def test_each_model_counts_its_own_cases(project):
    rest = """
    stage card {
        evaluate logistic(past, numbers: [p], categories: [kind])
        accept >= 0.9
    }
    stage like {
        evaluate tolerance(past, on: [kind], min_support: 1)
        accept >= 0.9
    }
    """
    columns = {"kind": lambda n: "a" if n % 10 else "", "ok": lambda n: n >= 40 if n != 1 else ""}
    history(project, "reject when p > 0.945", columns, rest)
    project.write("items.csv", "id,p,kind\nA,0.9,a\n")
    project.run()
    assert used(project) == {"s.thresholds": (94, 6), "card": (89, 11), "like": (99, 1)}


@pytest.mark.parametrize("name", ["id", "applicant"])
def test_mine_leaves_an_id_out_unless_it_is_asked_for(project, name):
    rows = "".join(f"A{n},{'ab'[n % 2]},{'ny'[n % 2]}\n" for n in range(8))
    path = project.write("past.csv", f"{name},kind,ok\n{rows}")
    found = threeway.mine("reduct", path, decision="ok")
    assert (found.attributes, found.reduct) == (["kind"], ["kind"])
    assert f"`{name}` has 8 different values" in found.warnings[0]
    assert threeway.mine("reduct", path, decision="ok", on=[name]).reduct == [name]


def test_a_measurement_whose_values_all_differ_is_no_id(project):
    path = project.write(
        "past.csv", "id,age,ok\n" + "".join(f"A{n},{n},{n > 3}\n" for n in range(8))
    )
    assert list(threeway.mine("cuts", path, decision="ok").cuts) == ["age"]
    assert len(threeway.mine("rules", path, decision="ok", band=["age"]).rules) == 2
