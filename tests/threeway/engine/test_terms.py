"""The terms of an acceptance, from the spec to the ledger, the outputs and a person's answer."""

import csv
import random
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest

import threeway
from tests.support import HEAD, SCREEN, day
from threeway.ledger import segments
from threeway_core.errors import ThreewayError
from threeway_dsl import parse
from threeway_dsl.checks.lints import warnings_in
from threeway_dsl.formatting.formatter import formatted

LIMIT = "terms { limit = round(income * screen.score, -2) }\n"
OUT = 'output file("out.csv")\noutput changes file("changes-{run}.csv")\n'
REVIEW = "resolve { review(show: [income]) }\n"
ITEMS = "id,score,income\na,0.9,1000\nb,0.1,1000\nc,0.5,3000\nd,0.9,\n"


@pytest.fixture(params=["catalog", "segments"])
def storage(request, monkeypatch):
    if request.param == "segments":
        monkeypatch.setattr(segments, "_SEGMENT_ROWS", 2)


def written(project, name, column="limit"):
    with (project.folder / name).open() as file:
        return {row["id"]: row[column] for row in csv.DictReader(file)}


def limits(project):
    return project.decisions('"limit"')


def answer(project, text, on=2, **options):
    path = project.write("answers.csv", text)
    return threeway.review(project.spec, path, by="ann", as_of=day(on), **options)


def test_only_an_acceptance_has_terms_and_none_goes_out_without_them(project, storage):
    project.define(SCREEN + LIMIT + OUT, ITEMS).run(1)
    assert project.decisions('decision, decided_by, reason, "limit"') == {
        "a": ("accept", "screen", None, 900),
        "b": ("reject", "screen", None, None),
        "c": ("defer", "screen", "boundary", None),
        "d": ("defer", "screen", "missing: income", None),
    }
    assert written(project, "out.csv") == {"a": "900.0", "b": "", "c": "", "d": ""}
    text = project.cli("explain", "d").stdout
    assert "cannot accept without" in text
    assert "Stage screen holds it: missing: income." in text
    project.write("items.csv", "id,score,income\nd,0.9,2000\n")
    project.run(2)
    assert written(project, "changes-2.csv") == {"d": "1800.0"}
    assert "  term limit = 1800\n" in project.cli("explain", "d").stdout
    project.assert_sound()


def test_terms_are_those_of_decimal_arithmetic(project, storage):
    draw = random.Random(1)
    rows = {f"k{n}": (draw.randrange(80, 101), draw.randrange(200) * 50) for n in range(500)}
    items = "".join(f"{key},{score / 100},{income}\n" for key, (score, income) in rows.items())
    project.define(SCREEN + LIMIT, "id,score,income\n" + items).run(1)
    assert limits(project) == {
        key: float((Decimal(score * income) / 100).quantize(Decimal("1e2"), ROUND_HALF_UP))
        for key, (score, income) in rows.items()
    }


def test_every_type_keeps_its_value_beside_a_computed_reason(project, storage):
    spec = """
    timezone "Europe/Berlin"
    column grade: ordered("low", "high")
    stage all { accept when true because note }
    terms {
        third = 1 / 3
        `it's "a"/b` = note
        tier = grade
        is_high = tier > "low"
        grace = days(1.5)
        expires = as_of + grace
        first_due = date(as_of + 30 days)
        optional extra = third * bonus
    }
    output file("out.csv") when first_due = "2026-03-31" and expires - as_of = grace
    """
    note = '{"x": 1}\n\\ é'
    project.define(spec, 'id,grade,note,bonus\na,high,"{""x"": 1}\n\\ é",\n').run(1)
    terms = {
        "third": 1 / 3,
        'it\'s "a"/b': note,
        "tier": "high",
        "is_high": True,
        "grace": timedelta(hours=36),
        "expires": datetime(2026, 3, 2, 12),
        "first_due": date(2026, 3, 31),
        "extra": None,
    }
    assert project.query("SELECT * FROM decision_log")[0][-8:] == tuple(terms.values())
    assert project.decisions("reason") == {"a": note}
    assert threeway.decisions(project.spec).column_names[-8:] == list(terms)
    assert threeway.explain(project.spec, "a").events[0].terms == terms
    assert written(project, "out.csv", "first_due") == {"a": "2026-03-31"}
    given = (
        "id,decision,reason,expires,first_due,tier\na,accept,why,2026-05-01 09:00,2026-06-01,low\n"
    )
    answer(project, given, override=True)
    assert project.decisions("expires, first_due, is_high, reason") == {
        "a": (datetime(2026, 5, 1, 9), date(2026, 6, 1), False, "why")
    }
    project.assert_sound()


def test_months_stay_months(project):
    terms = "terms {\n tenor = 18 months\n ends = date(as_of + tenor)\n}\n"
    rows = 'test "t" {\n score | expect | expect_tenor\n 1 | accept | 1.5 years\n}'
    project.define(SCREEN + terms + rows, ITEMS).run(1)
    assert threeway.test(project.spec).ok
    assert threeway.explain(project.spec, "a").events[0].terms["tenor"] == "18 months"
    for wrong in "6", "6 days", "long":
        with pytest.raises(ThreewayError, match=f"line 2.*tenor.*{wrong}.* not whole months"):
            answer(project, f"id,decision,tenor\nc,accept,{wrong}\n")
    answer(project, "id,decision,tenor\nc,accept,6 months\n")
    found = project.decisions("tenor::VARCHAR, ends")
    assert found["a"] == ("1 year 6 months", date(2027, 9, 1))
    assert found["c"] == ("6 months", date(2026, 9, 2))
    project.assert_sound()


def test_edits_move_no_term(project, storage):
    def run(on, terms):
        project.define(SCREEN + OUT + terms, f"id,score,income\nk{on},0.9,1000\nj{on},0,1\n").run(
            on
        )

    for on, terms in enumerate(["", LIMIT, "terms { LIMIT = 7 }", 'terms { tier = "A" }', ""], 1):
        run(on, terms)
    assert project.query(
        "SELECT id, \"limit\", tier FROM decisions WHERE id > 'k' ORDER BY id"
    ) == [
        ("k1", None, None),
        ("k2", 900, None),
        ("k3", 7, None),
        ("k4", None, "A"),
        ("k5", None, None),
    ]
    assert written(project, "out.csv")["k2"] == "900.0"
    with pytest.raises(ThreewayError, match="sealed in the ledger as number, but here it is text"):
        run(6, 'terms { limit = "high" }')
    project.assert_sound()


def test_a_term_that_no_acceptance_has_may_change_its_type(project):
    project.define(SCREEN + "terms { limit = income }", "id,score,income\na,0.5,10\n").run(1)
    project.define(SCREEN + LIMIT, "id,score,income\na,1,1000\n").run(2)
    assert limits(project) == {"a": 1000}
    project.assert_sound()


def test_resolve_accepts_only_with_terms_and_later_lines_go_on(project):
    lines = 'resolve {\n after 1 day when reason = "boundary": accept\n after 3 days: reject\n}\n'
    project.define(SCREEN + LIMIT + lines, "id,score,income\na,0.5,1000\nb,0.5,\n").run(1)
    project.run(2)
    assert project.decisions('decision, reason, "limit"') == {
        "a": ("accept", None, 500),
        "b": ("defer", "missing: income", None),
    }
    assert project.run(3).events == 0
    project.run(4)
    assert project.decisions()["b"] == "reject"
    assert warnings_in(parse(project.spec.read_text())) == []
    project.assert_sound()


def test_reconsider_gives_other_terms_as_a_change(project, storage):
    spec = SCREEN + OUT + "reconsider\n"
    project.define(spec + LIMIT, "id,score,income\na,0.9,1000\nb,1,1000\n").run(1)
    project.write("items.csv", "id,score,income\na,0.9,2000\nb,1,1001\n")
    project.run(2)
    assert written(project, "changes-2.csv") == {"a": "1800.0"}
    project.define(spec + "terms { limit = least(round(income * screen.score, -2), 1500) }")
    assert threeway.diff(project.spec).other_terms == 1
    assert project.run(3).events == 1
    assert written(project, "changes-3.csv") == {"a": "1500.0"}
    log = project.query("SELECT \"limit\" FROM decision_log WHERE id = 'a' ORDER BY event")
    assert log == [(900,), (1800,), (1500,)]
    project.define(spec).run(4)
    assert limits(project) == {"a": None, "b": None}
    project.assert_sound()


def test_reconsider_leaves_an_item_that_never_had_what_a_new_term_reads(project):
    spec = SCREEN + 'reconsider\nresolve {\n when reason = "boundary": accept\n reject\n}\n'
    project.define(spec, "id,score\na,0.9\nb,0.5\n").run(1)
    summary = project.define(spec + LIMIT, "id,score,income\nc,1,100\n").run(2)
    assert project.decisions() == dict.fromkeys("abc", "accept")
    assert summary.left_undetermined == 2
    project.assert_sound()


def test_a_person_accepts_on_the_specs_terms_or_sets_others(project, storage):
    terms = "terms {\n limit = round(income * screen.score, -2)\n fee = limit / 100\n}\n"
    project.define(SCREEN + terms + REVIEW + OUT, ITEMS + "e,0.5,1000\nf,0.5,\n").run(1)
    queue = {row["id"]: row for row in threeway.queue(project.spec).items}
    assert (queue["c"]["limit"], queue["c"]["proposed_limit"]) == (None, 1500)
    with pytest.raises(ThreewayError, match=r"`d` cannot be .* limit, fee \(missing: income\)"):
        answer(project, "id,decision\nc,accept\nd,accept\n")
    with pytest.raises(ThreewayError, match="lots"):
        answer(project, "id,decision,limit\nc,accept,lots\n")
    answer(project, "id,decision,limit\nc,accept,\nd,accept,200\ne,accept,300\nf,reject,5\n")
    found = project.decisions('"limit", fee')
    assert [found[key] for key in "cdef"] == [(1500, 15), (200, 2), (300, 3), (None, None)]
    assert "term limit = 200, set by hand\n  term fee = 2\n" in project.cli("explain", "d").stdout
    answer(project, "id,decision,limit,reason\na,accept,100,cut\n", override=True)
    assert written(project, "changes-3.csv") == {"a": "100.0"}
    threeway.reopen(project.spec, "a", reason="again", as_of=day(2))
    assert limits(project)["a"] is None
    project.assert_sound()
    project.tamper("UPDATE ledger_later_events SET detail = replace(detail, '1500', '9500')")
    if not segments.is_large(4):
        [mismatch] = threeway.replay(project.spec).examples
        assert (mismatch.stored["terms.limit"], mismatch.replayed["terms.limit"]) == (9500, 1500)


def test_a_review_takes_no_terms_from_an_edit_or_an_older_queue(project):
    review = REVIEW.replace("show: [income]", "show: [income], priority: income")
    project.define(SCREEN + review, "id,score,income\nc,0.5,3000\n").run(1)
    threeway.queue(project.spec, out=project.folder / "queue.csv")
    filled = (project.folder / "queue.csv").read_text().replace("c,,", "c,accept,")
    project.define(SCREEN + review + "terms { income = least(income, 100) }")
    with pytest.raises(ThreewayError, match="terms of `c` are in doubt"):
        answer(project, "id,decision\nc,accept\n")
    project.run(2)
    with pytest.raises(ThreewayError, match="`income` may not be meant to set one"):
        answer(project, filled)


def test_a_revert_restores_terms_and_delivers_the_correction(project, storage):
    spec = SCREEN + LIMIT + OUT + REVIEW + "reconsider"
    project.define(spec, ITEMS + "e,1,500\nf,0.5,1000\n").run(1)
    project.write("items.csv", "id,score,income\na,0.9,9000\ne,0.1,500\n")
    project.run(2)
    answer(project, "id,decision,limit\nc,accept,700\n")
    reverted = threeway.revert(project.spec, to=1, reason="a wrong file", as_of=day(2))
    assert [(one.from_, one.examples) for one in reverted.changes] == [
        ("accept", ["a"]),
        ("reject", ["e"]),
    ]
    assert written(project, "changes-4.csv") == {"a": "900.0", "e": "500.0"}
    answer(project, "id,decision\nf,accept\n")
    assert limits(project) == {"a": 900, "b": None, "c": 700, "d": None, "e": 500, "f": 500}
    events = threeway.explain(project.spec, "a").events
    assert [event.terms["limit"] for event in events] == [900, 8100, 900]
    project.assert_sound()


def test_a_changed_term_is_found_by_verify_and_replay(project):
    project.define(SCREEN + LIMIT, ITEMS).run(1)
    project.tamper("UPDATE ledger_first_events SET detail = replace(detail, '900', '950')")
    assert len(threeway.verify(project.spec).breaches) == 1
    assert threeway.replay(project.spec).mismatches == 1


def test_erase_leaves_no_term(project, storage):
    spec = SCREEN + OUT.partition("\n")[0] + '\nterms { code = concat("SECRET", income + 1) }'
    project.define(spec, ITEMS + "e,1,5\n").run(1)

    def is_kept():
        files = (path for path in project.folder.rglob("*") if path.is_file())
        return any(b"SECRET1001" in path.read_bytes() for path in files)

    assert is_kept()
    threeway.erase(project.spec, "a", as_of=day(2))
    assert not is_kept()
    assert project.decisions("code")["e"] == "SECRET6"
    project.assert_sound()


def test_outputs_read_sealed_terms_and_inputs_of_the_same_name(project):
    output = 'output file("out.csv") when income > 50 with [rows.income, income * 2]\n'
    project.define(SCREEN + output.replace("50", "0"), "id,score,income\nz,1,70\n").run(1)
    for on, cap in (2, 100), (3, 10):
        terms = f"terms {{ income = least(income, {cap}) }}"
        project.define(SCREEN + output + terms, f"id,score,income\nk{on},1,1000\n").run(on)
    for column, value in {
        "income": "100.0",
        "input_income": "1000.0",
        "income * 2": "200.0",
    }.items():
        assert written(project, "out.csv", column) == {"k2": value}


def test_evidence_that_only_a_term_needs_is_ordered_for_those_to_accept(project):
    spec = """
    evidence pay = file("pay/*.csv") key id
    terms { limit = pay.net * 2 }
    output requests(pay) file("order-{run}.csv")
    """
    (project.folder / "pay").mkdir()
    project.define(SCREEN + spec, ITEMS).run(1)
    assert (project.folder / "order-1.csv").read_text().split() == ["id", "a", "d"]
    project.write("pay/1.csv", "id,net\na,4\n")
    project.run(2)
    assert limits(project)["a"] == 8
    project.assert_sound()


def test_expectations_see_acceptances_and_their_terms(project, storage):
    expect = 'expect count(decision = "accept" and reason is null) = 1\n'
    spec = SCREEN + LIMIT + expect + "expect sum(limit when screen.score > 0) <= 900\n"
    project.define(spec, ITEMS).run(1)
    project.write("items.csv", "id,score,income\nc,1,1000\n")
    with pytest.raises(ThreewayError, match=r"sum\(limit"):
        project.run(2)
    project.write("items.csv", "id,score,income\nc,1,800\n")
    assert project.run(2).totals["accept"] == 2


def test_a_test_block_checks_terms(project):
    rows = """test "limits" {
        score | income | expect | expect_limit | expect_due
        0.9 | 1000 | accept | 900 | "2026-03-02"
        0.1 | 1000 | reject | null | null
        0.9 | 2000 | accept | 2000 | "2026-03-02"
    }"""
    terms = LIMIT.replace(" }", "\n due = date(as_of + 1 day) }")
    result = project.define(SCREEN + terms + rows).cli("test", "--as-of", day(1))
    assert result.exit_code == 1
    assert (
        "expected  accept, limit = 2000\n  got       accept by screen, limit = 1800"
        in result.stdout
    )
    assert "2 passed, 1 failed" in result.stdout


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("terms { ID = 1 }", "`ID` is a column of the key"),
        ("terms { reason = 1 }", "`reason` is a column of every decision"),
        ("terms { waited = 1 }", "`waited` is a built-in name"),
        ("terms {\n a = 1\n A = 2\n}", "`A` is already a term"),
        ("terms { a = 1 }\nterms { b = 1 }", "at most 1 `terms`"),
        ("terms { }", "`terms` is empty"),
        ('terms { a = 1 }\noutput file("o.csv") with [a]', "every output has the term `a`"),
        ('terms { a = 1 }\noutput file("o.csv") when a = "x"', "expected a number"),
        ('terms { a = 1 }\ntest "t" {\n a | expect\n 1 | accept\n}', "did you mean `expect_a`"),
    ],
)
def test_errors(text, error):
    with pytest.raises(ThreewayError, match=error):
        parse(HEAD + SCREEN + text)


def test_a_score_that_an_earlier_acceptance_lacks_is_warned_of():
    spec = f"{HEAD}stage vip {{ accept when vip }}\n{SCREEN}{REVIEW}"
    [warning] = warnings_in(parse(spec + LIMIT))
    assert "an item that `vip` accepts has no `screen.score`" in warning.message
    assert not warnings_in(parse(spec + "terms { limit = coalesce(screen.score, 1) }"))


def test_the_new_words_are_formatted_and_stay_usable_as_names():
    assert (
        formatted("TERMS {OPTIONAL a=-1\nb=a*2}")
        == "terms {\n    optional a = -1\n    b = a * 2\n}\n"
    )
    parse(HEAD + "let optional = terms > 1\nstage terms { accept when optional }")
