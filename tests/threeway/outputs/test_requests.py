import pytest

import threeway
from tests.threeway.backtesting.shop import evidence, ordered, requests
from threeway.outputs import Delivery
from threeway_dsl import SpecError, parse
from threeway_dsl.formatting.formatter import formatted

HEAD = 'decision d\nitems rows = file("items.csv") key id\n'
STAGES = """
stage policy {
    defer when size > 100
    reject when size < 0
}
stage screen {
    evaluate score
    accept >= 0.8
    reject <= 0.2
}
stage closer {
    evaluate bureau.rating
    accept >= 5 + age
    reject <= 1
}
"""
BODY = evidence("bureau", 2) + STAGES
ITEMS = """id,name,size,score,age
sure,Ann,1,0.9,0
doubt,=Bo,1,0.5,0
large,Cy,200,0.5,0
unscored,Di,1,,0
ageless,Ed,1,0.5,
"""


def test_an_item_is_listed_once_when_only_the_evidence_keeps_it_waiting(project):
    output = 'output requests(bureau) file("out/bureau-{run}.csv") with [name]\n'
    project.define(BODY + output, ITEMS)
    assert "Ordered bureau for 1 item." in project.cli("run", "--as-of", "2026-03-01").stdout
    assert (project.folder / "out/bureau-1.csv").read_text() == "id,name\ndoubt,'=Bo\n"
    assert project.run(2).requested == {"bureau": 0}

    project.write("items.csv", ITEMS.replace("200", "2").replace("0.5,\n", "0.5,0\n"))
    project.run(3)
    assert ordered(project, "bureau", 3) == ["large", "ageless"]

    project.write("items.csv", ITEMS.replace("0.5", "0.6"))
    project.run(4)
    project.write("items.csv", ITEMS.replace("200", "2"))
    assert project.run(5).requested == {"bureau": 0}
    project.assert_sound()


def test_evidence_in_hand_and_settled_items_order_nothing(project):
    project.write("bureau/1.csv", "id,rating\ndoubt,3\n")
    deadline = "resolve {\n when age is null: reject\n}\n"
    project.define(BODY + deadline + requests("bureau"), ITEMS.replace("200", "2")).run()
    assert ordered(project, "bureau", 1) == ["large"]


def test_a_new_output_orders_for_the_backlog_with_todays_values(project):
    project.define(BODY, ITEMS).run()
    project.define(BODY + requests("bureau").replace("\n", " with [name]\n")).run(2)
    assert (project.folder / "out/bureau-2.csv").read_text() == "id,name\ndoubt,'=Bo\n"


def test_an_item_that_no_when_takes_is_ordered_once_one_does(project):
    def orders(day, condition):
        project.define(BODY + requests("bureau").replace("\n", f" when {condition}\n"), ITEMS)
        return ordered(project, "bureau", project.run(day).run)

    assert (orders(1, "size > 5"), orders(2, "size > 0")) == ([], ["doubt"])


def test_rules_and_guards_order_only_where_the_evidence_would_be_read(project):
    stages = """
    stage first when size > 1 {
        defer when size > 100
        reject when bureau.flag
    }
    stage second when arrived(visit) {
        accept when visit.ok
    }
    """
    body = evidence("bureau") + evidence("visit") + requests("bureau", "visit") + stages
    project.define(body, "id,size\nsmall,1\nmiddle,5\nlarge,200\nunknown,\n").run()
    assert (ordered(project, "bureau", 1), ordered(project, "visit", 1)) == (["middle"], ["small"])


def test_evidence_that_is_found_by_a_column_is_ordered_by_it(project):
    body = BODY.replace("key id", "key id on customer") + requests("bureau")
    items = "id,customer,size,score,age\na,007,1,0.5,0\nb,,1,0.5,0\n"
    project.define(body, items).run()
    assert (project.folder / "out/bureau-1.csv").read_text() == "id,customer\na,007\n"


def test_an_order_is_delivered_after_a_crash_and_only_then(project, monkeypatch):
    def crash(_):
        raise KeyboardInterrupt

    project.define(BODY + requests("bureau"), ITEMS)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Delivery, "publish", crash)
        project.run()
    project.run(2)
    assert (ordered(project, "bureau", 1), ordered(project, "bureau", 2)) == (["doubt"], [])
    (project.folder / "out/bureau-1.csv").unlink()
    project.run(3)
    assert not (project.folder / "out/bureau-1.csv").exists()


def test_a_reopened_item_is_not_ordered_again(project):
    project.define(BODY + requests("bureau") + "resolve {\n after 1 day: reject\n}\n", ITEMS).run()
    project.run(3)
    why = ("--by", "me", "--reason", "appeal", "--as-of", "2026-03-04")
    assert project.cli("reopen", "doubt", *why).exit_code == 0
    assert project.run(4).requested == {"bureau": 0}
    assert project.decisions()["doubt"] == "defer"


def test_a_revert_orders_nothing_twice(project):
    project.define(BODY + requests("bureau"), ITEMS).run()
    project.write("items.csv", ITEMS.replace("200", "2") + "new,Flo,1,0.5,0\n")
    assert ordered(project, "bureau", project.run(2).run) == ["large", "new"]
    why = ("--reason", "wrong file", "--as-of", "2026-03-03")
    assert project.cli("revert", "--to", 1, *why).exit_code == 0
    project.write("items.csv", ITEMS.replace("200", "2") + "next,Gus,1,0.5,0\nnew,Flo,1,0.5,0\n")
    project.run(4)
    assert (ordered(project, "bureau", 3), ordered(project, "bureau", 4)) == ([], ["next"])
    project.assert_sound()


def test_the_backtest_orders_by_the_same_when(project):
    project.write("past.csv", "size,score,age,rating,ok\n" + "1,.5,0,9,1\n9,.5,0,0,0\n" * 10)
    output = requests("bureau").replace("\n", " when size > 5\n")
    project.define(BODY + 'history past = file("past.csv") good when ok = 1\n' + output, ITEMS)
    result = threeway.backtest(project.spec)
    assert (result.bought, result.totals) == (0.5, {"accept": 0, "reject": 10, "defer": 10})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('output requests(bureau) file("order.csv")', "needs `{run}` in its path"),
        ('output requests(buraeu) file("{run}.csv")', "did you mean `bureau`"),
        ('output requests(bureau) file("{run}.csv") when reason = "x"', "narrowed by `reason`"),
        (evidence("idle") + requests("idle"), "no stage decides by `idle`"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(SpecError) as caught:
        parse(HEAD + BODY + line)
    assert message in str(caught.value)


def test_layout():
    text = 'evidence b = file("b") key id  COSTS  (1+2)\nOUTPUT Requests ( b )file("{run}.csv")\n'
    assert formatted(text).splitlines() == [
        'evidence b = file("b") key id costs (1 + 2)',
        'output requests(b) file("{run}.csv")',
    ]
