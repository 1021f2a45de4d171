"""Completion, hover, definitions, the outline and formatting, on specs that are half written."""

import json

import pytest
from lsprotocol import types

from tests.support import HEAD, ROOT, SCREEN
from threeway_core.evaluators import EVALUATORS
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.model.sources import DESTINATIONS, SOURCES
from threeway_core.strategies import STRATEGIES
from threeway_core.thresholds import THRESHOLDS
from threeway_dsl import formatted

SPEC = f"""{HEAD}evidence bureau = file("bureau.csv") key id
history past = file("items.csv") good when score > 0
column bureau.rating: ordered("low", "high")
let burden = amount / 12
losses lending {{
           | good | bad
    accept | 0    | 6
    defer  | 1    | 2
    reject | 4    | 0
}}
{SCREEN}"""
KINDS = {
    "evidence e = {}": SOURCES,
    "output changes {}": DESTINATIONS,
    "stage s {{\n evaluate {}": EVALUATORS,
    "stage s {{\n thresholds from {}": THRESHOLDS,
    "resolve {{\n after 1 day: {}": STRATEGIES,
}


@pytest.fixture
def editor(editor):
    """One that has read the sources' headers."""
    editor.until_offered(SPEC + "let a = ‸", "`loan amount`")
    editor.until_offered(SPEC + "let a = bureau.‸", "id")
    return editor


@pytest.mark.parametrize(
    ("line", "offered", "not_offered"),
    [
        ("‸", "let stage audit include reconsider", "amount when accept"),
        ("sta‸", "stage", "amount"),
        ("let ‸", "", "amount let sqrt"),
        (
            "let a = ‸",
            "amount burden bureau screen as_of case sqrt has arrived",
            "let rough reason",
        ),
        ("let a = 1 ‸", "and or between days", "amount let"),
        ("let a = round(1 +\n  am‸", "amount", "let"),
        ("let a = (1\nstage s {\n reject when ‸", "amount", "let"),
        ("stage s {\n reject when a >\nlet b = ‸", "amount", "let"),
        ("let a = bureau.‸", "id rating", "amount sqrt case"),
        ("let a = screen.‸", "score", "reasons amount"),
        ("let a = arrived(‸", "bureau", "amount"),
        ("stage s {\n ‸\n}", "accept reject withdraw evaluate thresholds", "let amount"),
        ("stage s { reject when amount > 1 ‸ }", "because and", "amount"),
        ("stage s {\n evaluate rough(‸", "past", "amount on:"),
        ("stage s {\n evaluate rough(past, on: [a], ‸", "min_support: smoothing:", "on: amount"),
        ("stage s {\n evaluate rough(past, on: [a, ‸", "amount burden", "smoothing:"),
        ("stage s {\n thresholds from ‸", "lending guarantee", "amount"),
        ("resolve {\n ‸", "after when review min_cost", "amount"),
        ("resolve {\n when ‸", "reason amount", "decided_by"),
        ("resolve {\n min_cost(screen, ‸", "lending", "screen"),
        ('evidence e = file("a", on_error: ‸', '"hold" "fail"', "amount"),
        ('evidence e = query("select 1", t: ‸', "file table", "amount"),
        ('evidence e = file("a") key id ‸', "on latest snapshot costs", "amount"),
        ('evidence e = file("a") key id on ‸', "amount", "rating"),
        ("column amount: ‸", "number ordered list", "file amount"),
        ("terms { cap = 1 }\noutput file('a.csv') when ‸", "cap decided_by amount", "share"),
        ("expect ‸", "share drift backlog", "let"),
        ("test 'a' {\n amount | ‸", "expect waited score", "let"),
        ('let a = "am‸', "", "amount"),
        ("let a = 1 # ‸", "", "and"),
        ('evidence e = query("""\n sel‸\n""") key id', "", "let"),
    ],
)
def test_completion_fits_the_place(editor, line, offered, not_offered):
    found = set(editor.complete(SPEC + line))
    assert found >= set(offered.split())
    assert not found & set(not_offered.split())


def test_columns_come_before_there_is_a_stage_or_a_key(editor):
    (editor.folder / "new.jsonl").write_text(json.dumps({"ref": 1, "applicant": {"age": 30}}))
    start = 'decision d\nitems rows = file("new.jsonl") key '
    editor.until_offered(start + "‸", "ref")
    assert "applicant.age" in editor.complete(start + "ref\nstage s {\n reject when ‸\n}")
    assert list(editor.complete(start + "ref\nlet a = applicant.‸")) == ["age"]


def test_a_name_in_backticks_is_completed_from_inside_them(editor):
    for typed in ("lo‸", "`loan a‸", "`lo‸`"):
        edit = editor.complete(f"{SPEC}let a = {typed} + 1")["`loan amount`"].text_edit
        assert editor.edited([edit]) == SPEC + "let a = `loan amount` + 1"


def test_every_function_kind_and_option_is_offered_with_its_entry(editor):
    page = (ROOT / "docs/language.md").read_text("utf-8")
    offered = editor.complete(HEAD + "let a = ‸")
    for name in [*FUNCTIONS, "arrived"]:
        call = offered[name].documentation.value.splitlines()[0]
        assert call.startswith(f"`{name}(") and f"| {call} |" in page
    for keyword, item in editor.complete(HEAD + "‸").items():
        assert item.documentation.value.startswith(f"`{keyword}")
    for line, kinds in KINDS.items():
        offered = editor.complete(HEAD + line.format("‸"))
        for keyword, kind in kinds.items():
            assert offered[keyword].documentation.value.startswith(f"```threeway\n{keyword}")
            call = f"{keyword}({'a, ' * len(kind.positional)}‸"
            options = [label[:-1] for label in editor.complete(HEAD + line.format(call))]
            assert options == [name for name in kind.options() if name not in kind.positional]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("let a = am‸ount", "column rows.amount: number"),
        ("let a = bureau.rating‸", 'column bureau.rating: ordered("low", "high")'),
        ("let a = bur‸den", "let burden = amount / 12\n```\n\nType: `number`"),
        ("let a = bur‸den +", "Type: `number`"),
        ("let ‸a = waited > 1 day", "Type: `boolean`"),
        ("let a = ‸round(1", "Halves go away from zero\n\n`round(2.675, 2)` gives `2.68`"),
        ("let a = wai‸ted", "How long the item has been deferred"),
        ("let a = bure‸au.rating", "id, rating"),
        ("resolve { min_cost(screen, len‸ding) }", "α = 0.8, β = 0.4, γ = 0.6"),
        ("resolve { min_‸cost(screen, lending) }", "Takes the cheaper of accept and reject"),
        ('evidence e = file("a", deci‸mal: ",") key id', "The decimal mark"),
        ("expect sha‸re(true) > 0", "what share of them does"),
        ("re‸consider", "Commitments are not final"),
        ("terms { cap = amount }\nexpect sum(c‸ap) > 0", "Type: `number`"),
    ],
)
def test_hover(editor, line, shown):
    assert shown in editor.hover(SPEC + line)


def test_hover_is_silent_in_a_comment_and_honest_about_losses_that_vary(editor):
    assert editor.hover(SPEC + "# am‸ount") is None
    assert editor.hover(SPEC + "stage s { reject wh‸en amount > 1 }") is None
    assert "differ by item" in editor.hover(
        SPEC.replace("| 6", "| amount").replace("lending", "‸l")
    )


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("let a = BUR‸DEN", ("d.3wd", 6, "burden")),
        ("let a = sqr(1) + bur‸den", ("d.3wd", 6, "burden")),
        ("let a = bur‸den +", ("d.3wd", 6, "burden")),
        ("let a = ‸bureau.rating", ("d.3wd", 3, "bureau")),
        ("let a = bureau.ra‸ting", ("d.3wd", 5, "rating")),
        ("let a = am‸ount", ("d.3wd", 2, "rows")),
        ("resolve { min_cost(scr‸een, lending) }", ("d.3wd", 13, "screen")),
        ('include "more.3wd"\nlet a = c‸ap', ("more.3wd", 2, "cap")),
        ('include "mo‸re.3wd"', ("more.3wd", 1, "")),
        ("let a = sq‸rt(2)", None),
    ],
)
def test_definition(editor, line, place):
    (editor.folder / "more.3wd").write_text("\nlet cap = 1\n")
    assert editor.definition(SPEC + line) == place


def test_references_leave_out_what_only_looks_alike(editor):
    document, at = editor.type(SPEC + 'let a = ‸burden + rows.burden\nlet b = "burden" # burden')
    params = types.ReferenceParams(types.ReferenceContext(True), document, at)
    found = editor.request(types.TEXT_DOCUMENT_REFERENCES, params)
    assert [(one.range.start.line, one.range.start.character) for one in found] == [(5, 4), (17, 8)]


def test_the_outline_goes_on_past_an_error(editor):
    editor.type(SPEC + 'let a = 1 +\nterms {\n cap = 1\n}\noutput changes file("{run}.csv")\n')
    *named, terms, output = editor.outline()
    assert [editor.at(one.selection_range) for one in named if one.detail != "column"] == [
        *("d", "rows", "bureau", "past", "burden", "lending", "screen")
    ]
    assert editor.at(named[-1].range) == SCREEN.strip()
    assert [term.name for term in terms.children] == ["cap"]
    assert output.name == 'output changes file("{run}.csv")'


def test_formatting_is_that_of_fmt_and_leaves_a_broken_spec_alone(editor):
    editor.type(SPEC)
    assert editor.formatted() == formatted(SPEC) != SPEC
    editor.type(SPEC + "let")
    assert editor.formatted() == SPEC + "let"


def test_completion_knows_of_an_edit_to_another_line_at_once(editor):
    assert "first" in editor.complete(SPEC + "let first = 1\nlet a = ‸")
    offered = editor.complete(SPEC + "let second = 1\nlet a = 1 + ‸")
    assert ("second" in offered, "first" in offered) == (True, False)
