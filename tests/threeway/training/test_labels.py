"""No past case is good or bad by accident."""

import re
import shlex

import pytest
from click.testing import CliRunner

import threeway
from threeway.cli import main

STAGE = "stage s {\n evaluate rough(past, on: [kind], min_support: 1)\n accept >= 0.8\n}\n"
PAST = "kind,outcome,late\n" + "x,repaid,0\n" * 9 + "x,default,95\n" + "x,pending,5\n" * 5


def labelled(project, label, past=PAST):
    project.write("past.csv", past)
    return project.define(f'history past = file("past.csv") {label}\n{STAGE}', "id,kind\nA,x\n")


def cli(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    "label",
    [
        'good when outcome = "repaid"',
        'bad when outcome = "default"',
        'good when outcome != "default"',
        'good when upper(outcome) in ("REPAID", "EARLY")',
        'good when starts_with(outcome, "rep")',
        'good when is_paid\nlet is_paid = outcome = "repaid"',
    ],
)
def test_a_third_label_stops_with_a_hint_that_works(project, label):
    result = labelled(project, label).cli("run")
    assert (result.exit_code, project.ledger.exists()) == (2, False)
    assert all(word in result.output.lower() for word in ("d.3wd:3", '"pending" (5)', '"default"'))
    [hint] = re.findall("`(good when .+ bad when .+)`", result.output)
    assert labelled(project, hint).cli("run").exit_code == 0


def test_so_does_one_beside_a_number(project):
    result = labelled(project, 'bad when outcome = "default" or late > 90').cli("run")
    assert result.exit_code == 2 and "`bad when`" in result.output


@pytest.mark.parametrize(
    ("label", "score", "cases"),
    [
        ('good when outcome = "repaid" bad when outcome = "default"', 9 / 10, 10),
        ('bad when late > 90 good when outcome = "repaid"', 9 / 10, 10),
        ('good when outcome in ("repaid", "pending")', 14 / 15, 15),
        ("good when late = 0", 9 / 15, 15),
    ],
)
def test_a_case_of_neither_side_is_left_out(project, label, score, cases):
    labelled(project, label).run()
    assert project.decisions("score") == {"A": score}
    result = threeway.backtest(labelled(project, label, PAST + PAST.partition("\n")[2]).spec)
    assert (result.rows, result.left_out) == (2 * cases, 30 - 2 * cases)


def test_one_condition_settles_a_case_where_the_other_is_unknown(project):
    past = "kind,outcome,late\nx,repaid,\nx,,95\nx,,95\nx,,95\nx,,\n"
    labelled(project, 'good when outcome = "repaid" bad when late > 90', past).run()
    assert project.decisions("score") == {"A": 1 / 4}


def test_spellings_of_the_other_label_are_one(project):
    past = "kind,outcome\nx,repaid\nx,default\nx,Default\nx,\n"
    labelled(project, 'good when outcome = "repaid"', past).run()
    assert project.decisions("score") == {"A": 1 / 3}


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ('good when late < 30 bad when outcome != "repaid"', "both true of 5 of the cases"),
        ("good when late < 30 good when late < 9", "there are two `good when`"),
    ],
)
def test_sides_that_clash_stop(project, label, message):
    result = labelled(project, label).cli("run")
    assert result.exit_code == 2 and message in result.output


@pytest.mark.parametrize("command", ["init", "mine rules --emit"])
def test_init_and_emit_ask_for_the_bad_labels(project, command):
    past = project.write("past.csv", "kind,outcome\n" + "a,repaid\nb,default\na,on hold\n" * 20)
    words = [*command.split(), past, "--decision", "outcome", "--good", "repaid"]
    words += ["--out", project.spec] if command == "init" else []
    result = cli(*words)
    assert (result.exit_code, project.spec.exists()) == (2, False)
    [hint] = re.findall("`(--bad.+)`", result.output)
    assert shlex.split(hint) == ["--bad=default", "--bad=on hold"]
    assert "40 " in cli(*words, "--bad=default").output
    if command == "init":
        result = threeway.backtest(project.spec)
        assert (result.rows, result.left_out, result.error_rate) == (40, 20, 0)


def test_a_marker_for_no_value_is_never_an_outcome(project):
    both = 'good when outcome = "repaid" bad when outcome = "default"'
    one, with_marker = both.partition(" bad")[0], PAST + "x,NA,0\n"
    assert "bad when" in labelled(project, one, with_marker).cli("run").output
    result = labelled(project, one, "kind,outcome\nx,repaid\nx,NA\n").cli("run")
    assert result.exit_code == 2 and '`nulls: ["NA"]`' in result.output
    labelled(project, both, with_marker).run()
    assert project.decisions("score") == {"A": 9 / 10}


def test_nor_a_level_of_a_first_spec_or_a_mined_stage(project):
    past = project.write(
        "past.csv", "kind,outcome\n" + "a,repaid\nb,default\n" * 20 + "NA,repaid\n" * 19
    )
    words = [past, "--decision", "outcome", "--good", "repaid"]
    assert cli("mine", "rules", "--emit", *words).exit_code == 2
    assert '"NA"' not in cli("mine", "rules", "--emit", "--null", "NA", *words).stdout
    cli("init", *words, "--out", project.spec)
    assert project.run().totals == {"accept": 20, "reject": 20, "defer": 19}
