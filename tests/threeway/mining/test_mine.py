import json
import random

import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import threeway
from tests.support import REFERENCE_DATA, Project
from tests.threeway_core.roughsets.tables import reference_result
from threeway.cli import main
from threeway_core.values import fold
from threeway_dsl.formatting.unparse import unparse_name

PAST = """\
Town,age,grade,paid
north,20,low,no
north,40,high,yes
south,40,low,yes
south,40,low,no
south,70,high,no
east,?,high,
"""


@pytest.fixture
def mine(project):
    path = project.write("past.csv", PAST)

    def invoke(line, status=0, data=path):
        analysis, *options = line.split()
        words = ["mine", analysis, str(data), "--decision", "paid", "--null", "?", *options]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in options else result.output

    return invoke


def sizes(document):
    return {name: (c["lower"], c["upper"]) for name, c in document["concepts"].items()}


def test_approximations(mine):
    found = mine("approximations --json")
    assert (found["cases"], found["left_out"], found["dependency"]) == (5, 1, 0.6)
    assert sizes(found) == {"no": (2, 4), "yes": (1, 3)}
    assert sizes(mine("approximations --on town --alpha 0.6 --beta 0.4 --json"))["no"] == (3, 5)
    assert sizes(mine("approximations --on age --within age=20 --json"))["no"] == (1, 5)
    assert sizes(mine("approximations --gain age --order paid=no,yes --json")) == {
        ">= yes": (0, 4),
        "<= no": (1, 5),
    }
    assert sizes(mine("approximations --interval age --good yes --json"))["bad"] == (2, 5)


def test_good_takes_in_every_letter_case(mine, project):
    data = project.write("cased.csv", "g,paid\na,repaid\na,Repaid\na,REPAID\nb,default\n")
    found = mine("approximations --good repaid --json", data=data)
    assert sizes(found) == {"good": (3, 3), "bad": (1, 1)}


def test_blocks_can_give_a_larger_lower_approximation_than_classes(mine, project):
    data = project.write("gaps.csv", "a,paid\nx,yes\n?,yes\ny,no\n")
    assert sizes(mine("approximations --method tolerance --json", data=data))["yes"] == (1, 3)
    assert sizes(mine("approximations --method blocks --json", data=data))["yes"] == (2, 3)


def test_reducts(mine):
    found = mine("reduct --all --method discernibility --json")
    assert (found["core"], found["reduct"] in found["reducts"]) == ([], True)
    assert found["reducts"] == [["Town", "age"], ["Town", "grade"], ["age", "grade"]]
    assert "3 reducts:\n  Town, age\n" in mine("reduct --all")


def test_rules(mine):
    rules = mine("rules --on age --json")["rules"]
    assert [(rule["if"], rule["then"], rule["support"]) for rule in rules] == [
        ({"age": "20"}, "no", 1),
        ({"age": "70"}, "no", 1),
    ]
    assert len(mine("rules --all --json")["rules"]) == 7
    found = mine("rules --gain grade --cost age --order grade=low,high --good yes --json")
    assert found["rules"][0]["if"] == {"grade": ">= high", "age": "<= 40"}
    assert "if band(age, [30, 60]) = 2 then paid = no" in mine("rules --on age --band age")
    assert "band(age, [30, 60])" in mine("cuts --on age")


def test_valued_criteria_are_read_from_text(mine, project):
    data = project.write("v.csv", 'x,s,paid\n"[1, 4]","{a, b}",1\n"[1, 2]","{a, b}",0\n4,a,0\n')
    found = mine("rules --gain x,s --valued x=interval,s=set --json", data=data)
    assert found["rules"][0]["if"] == {"x[high]": ">= 4", "s": "includes b"}


def test_a_frame_gives_the_same_result_as_its_file(project):
    path = project.write("past.csv", PAST.replace("?", ""))
    frame = pl.read_csv(path)
    from_file = threeway.mine("rules", path, decision="paid")
    assert threeway.mine("rules", frame, decision="PAID") == from_file


def test_an_identifier_gets_a_warning(mine, project):
    data = project.write("ids.csv", "id,paid\n" + "".join(f"{n},{n % 2}\n" for n in range(40)))
    assert "warning: `id` has 40 different values" in mine("reduct", data=data)


def test_values_that_differ_only_in_case_get_a_warning(mine, project):
    data = project.write("case.csv", "grade,paid\nlow,no\nLOW,no\n")
    assert "warning: `grade` has both 'low' and 'LOW'" in mine("rules", data=data)


def test_reference_reducts_through_the_command():
    expected = reference_result("vote")
    found = threeway.mine("reduct", REFERENCE_DATA / "vote.csv", decision="class", all=True)
    assert sorted(map(sorted, found.reducts)) == sorted(
        map(sorted, expected["all_reducts"]["reducts"])
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reduct --on twon", "did you mean `Town`?"),
        ("reduct --on paid", "`paid` is the decision"),
        ("reduct --gain age", "gives approximations and rules, not reduct"),
        ("reduct --method fast", "no method `fast`"),
        ("reduct --all --limit 2", "more than 2 reducts"),
        ("reduct --alpha 0.9", "--alpha does not apply to reduct"),
        ("approximations --alpha 0.2 --beta 0.3", "beta < alpha"),
        ("approximations --on town --within age=1", "`age` is not among the attributes"),
        ("approximations --within age=far", "'far' is not a valid float"),
        ("approximations --gain age", "--order paid=WORST,…,BEST"),
        ("approximations --gain grade --good yes", "line 2, column `grade`: 'low' is not a number"),
        ("cuts --on grade", "in `mine`, that is --nulls"),
        ("approximations --gain age --cost age", "cannot be in both --gain and --cost"),
        ("approximations --gain age --order paid=no,no", "two or more values, each once"),
        ("rules --emit", "--emit needs --good"),
        ("rules --emit --good yess", "did you mean `yes`?"),
        ("rules --emit --good yes --good no", "nothing to learn"),
        ("rules --emit --good yes --all", "--emit cannot be used with --all"),
        ("rules --emit --good yes --min-support 9", "no rule has the support of 9 cases"),
        ("rules --encoding klingon", "should name an encoding"),
    ],
)
def test_a_mistake_is_named(mine, line, message):
    assert message in mine(line, status=2)


def assert_stage_decides_as_evaluator(folder, past, items, call, declarations="", **options):
    """Gives the decisions that came out."""
    stage = threeway.mine(
        "rules", pa.table(past), decision="the outcome", good="yes", emit=True, **options
    ).stage
    evaluator = f"{declarations}\nstage mined {{\nevaluate {call}\naccept > 0.5\nreject < 0.5\n}}"
    history = 'history past = file("past.csv") good when `the outcome` = "yes"\n'
    keys = [str(n) for n in range(len(next(iter(items.values()))))]
    sources = {"rows": pa.table(items | {"the key": keys})}
    results = []
    for name, body, more in (
        ("stage", stage, {}),
        ("evaluator", history + evaluator, {"past": pa.table(past)}),
    ):
        project = Project(folder / name)
        project.write("d.3wd", f'decision d\nitems rows = file("items.csv") key `the key`\n{body}')
        project.run(sources=sources | more)
        results.append(
            project.query('SELECT "the key", decision, reason FROM decisions ORDER BY 1')
        )
    assert results[0] == results[1]
    return {(decision, reason and reason.split(":")[0]) for _, decision, reason in results[0]}


def drawn(seed, columns, count):
    draw = random.Random(seed)
    return {name: draw.choices(values, k=count) for name, values in columns.items()}


@pytest.mark.parametrize(
    ("call", "options"),
    [
        ("rules(past, on: [a, b, g], min_support: 2)", {"min_support": 2}),
        ("dominance(past, gain: [a, g], cost: [b], min_support: 1)", {"gain": "ag", "cost": "b"}),
        (
            "dominance(past, gain: [a, g], cost: [b], consistency: 0.7, min_support: 3)",
            {"gain": "ag", "cost": "b", "consistency": 0.7, "min_support": 3},
        ),
        ("interval(past, on: [a, b, g], min_support: 1)", {"interval": True}),
        ("rules(past, on: [{band}, b, g], min_support: 1)", {"band": ["a"]}),
    ],
)
def test_an_emitted_stage_decides_as_its_evaluator(tmp_path, call, options):
    columns = {"a": [-2.5, -1, 0, 1e-7, 3, 1e22], "b": range(5), "g": ["low", "mid", "top"]}
    past = drawn(1, columns, 60)
    noise = random.Random(2)
    past["the outcome"] = [
        "yes" if (a > 0) + (g != "low") - (b > 2) + noise.gauss(0, 0.4) > 0.5 else "no"
        for a, b, g in zip(*past.values(), strict=True)
    ]
    items = drawn(3, {name: [*values, None] for name, values in columns.items()}, 500)
    declarations = ""
    if not call.startswith("rules"):
        options = options | {"order": {"g": columns["g"]}}
        declarations = 'column g: ordered("low", "mid", "top")'
    cuts = threeway.mine("cuts", pa.table(past), decision="the outcome", on=["a"])
    call = call.format(band=cuts.bands[0])
    assert assert_stage_decides_as_evaluator(
        tmp_path, past, items, call, declarations, **options
    ) == {("accept", None), ("reject", None), ("defer", "boundary"), ("defer", "missing")}


WORDS = "and or not when then end case null is in because between days as_of waited reason score"
odd_text = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=6)
odd_names = st.one_of(
    st.sampled_from([*WORDS.split(), "mined", "mined_known", "Mined_Conflict", "rows", "c0"]),
    st.text("a`\"'#.{}()\\ 1é利=", min_size=1, max_size=6),
    odd_text,
).filter(lambda name: fold(name) and name.isprintable())
odd_values = st.one_of(st.text("a\"'`#\n\r\t\0\\\x85\u2028\ufeff}", max_size=5), odd_text)


@settings(max_examples=8)
@given(
    st.lists(odd_names, min_size=2, max_size=2, unique_by=fold),
    st.lists(odd_values, min_size=2, max_size=2),
)
@example(['a"; drop table x', "mined_known"], ['"""', "'\n# }"])
@example(["good", "outcome"], ["e\u0301", "\ufeff\u2028"])
def test_no_name_or_value_breaks_an_emitted_stage(tmp_path_factory, names, values):
    first, second = (f"{value}{place}{value}" for place, value in enumerate(values))
    past = {names[0]: [first, second, "x", "y"], names[1]: ["p", "q", first, second]}
    items = {names[0]: [first, second, first, None], names[1]: ["p", "q", second, "p"]}
    past = {name: cells * 2 for name, cells in past.items()} | {"the outcome": ["yes", "no"] * 4}
    call = f"rules(past, on: [{', '.join(map(unparse_name, names))}], min_support: 1)"
    found = assert_stage_decides_as_evaluator(tmp_path_factory.mktemp("odd"), past, items, call)
    assert {("accept", None), ("reject", None), ("defer", "missing")} <= found
