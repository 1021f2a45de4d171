"""Faults that rule engines, incremental pipelines and DuckDB are known for."""

import pytest

import threeway
from tests.support import HEAD, SCREEN

THRESHOLDS = "accept >= 0.8\n reject <= 0.2"


def scoring(expression):
    return f"stage screen {{\n evaluate {expression}\n {THRESHOLDS}\n}}\n"


def test_late_fractions_are_not_read_as_integers(project):
    whole = "".join(f"{n},{n % 2}\n" for n in range(30_000))
    summary = project.define(items=f"id,score\n{whole}x,0.55\ny,0.45\n").run()
    assert summary.totals == {"accept": 15_000, "reject": 15_000, "defer": 2}
    assert project.query("SELECT id FROM decisions WHERE decision = 'defer' ORDER BY 1") == [
        ("x",),
        ("y",),
    ]


def test_leading_zeros_make_another_item(project):
    evidence = 'evidence e = file("e.csv") key id\n' + scoring("coalesce(e.score, score)")
    project.write("e.csv", "id,score\n42,0.9\n")
    project.define(evidence, "id,score\n0042,0.5\n42,0.5\n12e3,0.5\n").run()
    assert project.decisions("decision, waiting_for") == {
        "0042": ("defer", "e"),
        "42": ("accept", None),
        "12e3": ("defer", "e"),
    }


@pytest.mark.parametrize("cell", ['"0,85"', "unknown"])
def test_a_cell_that_is_not_a_number_fails_the_run(project, cell):
    result = project.define(items=f"id,score\na,0.9\nb,{cell}\n").cli("run")
    assert result.exit_code == 2
    assert "items.csv, line 3, column `score`" in result.stderr
    assert cell.strip('"') in result.stderr
    assert not project.ledger.exists()


def test_division_by_zero_and_nan_defer(project):
    items = "id,paid,due\na,0,0\nb,5,0\nc,9,10\nd,NaN,1\ne,inf,1\n"
    project.define(scoring("paid / due"), items).run()
    assert project.decisions() == dict.fromkeys("abde", "defer") | {"c": "accept"}


def test_an_unknown_knock_out_holds_the_item(project):
    project.define(
        f"stage policy {{ reject when arrears > 3 }}\n{SCREEN}", "id,arrears,score\na,,0.9\n"
    )
    project.run()
    assert project.decisions("decision, reason") == {"a": ("defer", "missing: arrears")}


def test_unquoted_text_is_an_error_that_suggests_quotes(project):
    result = project.define("stage s { accept when tier = gold }", "id,tier\na,gold\n").cli("run")
    assert result.exit_code == 2
    assert "d.3wd:3:30" in result.stderr
    assert '"gold"' in result.stderr
    assert not project.ledger.exists()


def test_sums_agree_with_paper_in_run_test_explain_and_replay(project):
    test = 'test "paper" {\n a | b | expect\n 0.7 | 0.1 | accept\n}'
    project.define(scoring("a + b") + test, "id,a,b\nx,0.7,0.1\n").run()
    assert project.decisions() == {"x": "accept"}
    assert project.json("test")["passed"] == 1
    assert threeway.explain(project.spec, "x").events[0].stages[0].outcome == "accepted"
    project.assert_sound()


def test_deferring_that_never_pays_leaves_one_cut(project):
    spec = """
        losses cost {
                   | good | bad
            accept | 0    | 4
            defer  | 3    | 3
            reject | 4    | 0
        }
        stage screen {
            evaluate chance of good score
            thresholds from cost
        }"""
    project.define(spec, "id,score\na,0.5\nb,0.49\nc,0.51\n")
    [warning] = project.json("check")["warnings"]
    assert "deferring never pays" in warning["message"]
    assert "0.5" in warning["message"]
    project.run()
    assert project.decisions() == {"a": "accept", "b": "reject", "c": "accept"}


def test_a_value_that_arrives_later_does_not_rewrite_the_past(project):
    project.define(items="id,score\na,\n").run(1)
    project.write("items.csv", "id,score\na,0.9\n")
    assert [project.run(2).events, project.run(3).events] == [1, 0]
    events = threeway.explain(project.spec, "a").events
    assert [(e.decision, e.values["score"]) for e in events] == [("defer", None), ("accept", 0.9)]


def test_a_value_that_moves_to_the_next_column_is_a_change(project):
    project.define('stage s { defer when coalesce(p, q) = "k" }', "id,p,q\na,,k\n").run(1)
    project.write("items.csv", "id,p,q\na,k,\n")
    assert project.run(2).events == 1


def test_composite_keys_are_not_joined_into_one_text(project):
    head = HEAD.replace("key id", "key id, part")
    summary = project.define(items="id,part,score\np|,q,0.9\np,|q,0.1\n", head=head).run()
    assert summary.totals == {"accept": 1, "reject": 1, "defer": 0}


def test_a_key_with_two_values_is_an_error_that_names_both_places(project):
    result = project.define(items="id,score\na,0.9\nb,1\n\na,0.1\n").cli("run")
    assert result.exit_code == 2
    assert all(part in result.stderr for part in ("`a`", "line 2", "line 5"))


def test_a_persons_answer_survives_the_next_load(project):
    project.define(SCREEN + "resolve { review }\nreconsider", "id,score\na,0.5\n").run(1)
    answers = project.write("answers.csv", "id,decision\na,accept\n")
    threeway.review(project.spec, answers, by="desk", as_of="2026-03-02")
    project.run(3)
    project.write("items.csv", "id,score\na,0.1\n")
    project.run(4)
    assert project.decisions("decision, decided_by") == {"a": ("accept", "review")}
    assert threeway.queue(project.spec).backlog == 0


@pytest.mark.parametrize(
    ("good", "bad", "label"),
    [
        ("1", "0", "good when y = 1"),
        ("yes", "no", 'bad when y = "no"'),
        ("Yes", "NO", "good when y"),
    ],
)
def test_pawlak_regions(project, good, bad, label):
    project.write("past.csv", f"kind,y\nA,{good}\nA,{good}\nB,{good}\nB,{bad}\nC,{bad}\nD,\n")
    spec = f"""
        history past = file("past.csv") {label}
        stage screen {{
            evaluate rough(past, on: [kind], min_support: 1)
            accept >= 1
            reject <= 0
        }}"""
    summary = project.define(spec, "id,kind\nA,A\nB,B\nC,C\nD,D\n").run()
    assert project.decisions() == {"A": "accept", "B": "defer", "C": "reject", "D": "defer"}
    assert summary.sources[-1].left_out == 1


def test_odd_names_and_values_stay_text(project):
    name = '`a"; drop table x`'
    spec = f"""
        stage `it's` {{ accept when {name} = "<script>'" because {name} }}
        output file("out.csv") with [{name}]"""
    project.define(spec, 'id,"a""; drop table x"\n=1+1,<script>\'\n').run()
    assert project.decisions("decided_by, reason") == {"=1+1": ("it's", "<script>'")}
    assert (project.folder / "out.csv").read_text().splitlines()[1].startswith("'=1+1,accept")
    project.assert_sound()


@pytest.mark.parametrize(
    ("mend", "decision"),
    [(("status =", "lower(status) ="), "reject"), (("let", "column status: text\nlet"), "accept")],
)
def test_another_letter_case_does_not_slip_past_a_knock_out(project, mend, decision):
    spec = f'let barred = "fraud"\nstage policy {{ reject when status = barred }}\n{SCREEN}'
    result = project.define(spec, "id,status,score\nok,Fine,1\na,FRAUD,1\n").cli("run")
    assert result.exit_code == 2
    assert "line 3, column `status`: 'FRAUD' differs from the spec's \"fraud\"" in result.stderr
    project.define(spec.replace(*mend)).run()
    assert project.decisions() == {"ok": "accept", "a": decision}


def test_another_letter_case_does_not_turn_a_bad_case_good(project):
    project.write("past.csv", "kind,y\nA,default\nA,Default\nB,repaid\n")
    spec = """
        history past = file("past.csv") bad when y = "default"
        stage screen {
            evaluate rough(past, on: [kind], min_support: 1)
            accept >= 0.5
        }"""
    with pytest.raises(threeway.DataError, match="line 3, column `y`: 'Default' differs"):
        project.define(spec, "id,kind\na,A\n").run()
