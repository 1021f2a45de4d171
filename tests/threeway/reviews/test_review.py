"""queue, review, reopen and erase."""

import csv

import openpyxl
import pytest

import threeway
from tests.support import HEAD, SCREEN, day

REVIEWED = SCREEN + "resolve { review(show: [name]) }\n"
ITEMS = "id,score,name\n0042,0.5,=cmd()\n42,0.5,b\n=1+1,0.5,c\n'=2,0.5,d\n-5,0.5,e\nsure,0.9,f\n"
KEYS = ["0042", "42", "=1+1", "'=2", "-5"]


def answer(project, text, *options):
    path = project.write("answers.csv", text)
    return project.cli("review", path, "--by", "desk", "--as-of", day(5), *options)


def test_the_default_priority_is_the_loss_that_a_right_answer_would_avoid(project):
    spec = """
        losses cost {
                   | good       | bad
            accept | 0          | 6 * amount
            defer  | 0          | 0.1
            reject | 4 * amount | 0
        }
        stage screen {
            evaluate chance of good p
            thresholds from cost
        }
        resolve { review }"""
    project.define(spec, "id,p,amount\nblank,,9\nsmall,0.6,1\nlarge,0.9,10\nmid,0.25,3\n").run()
    ranked = [(item["id"], item["priority"]) for item in threeway.queue(project.spec).items]
    assert ranked == [("large", 6), ("mid", 3), ("small", 2.4), ("blank", None)]


def test_without_losses_the_oldest_comes_first_and_guards_apply(project):
    spec = SCREEN + 'resolve { when reason = "boundary": review }'
    project.define(spec, "id,score\nold,0.5\nheld,\n").run(1)
    project.write("items.csv", "id,score\nnew,0.5\n")
    project.run(4)
    queue = project.json("queue", "--limit", 1)
    assert ([(i["id"], i["priority"]) for i in queue["items"]], queue["backlog"]) == (
        [("old", 3)],
        2,
    )


def test_shares_split_the_queue_and_stay_put_as_it_grows(project):
    def shares():
        parts = (threeway.queue(project.spec, share=f"{n}/4").items for n in range(1, 5))
        return [{item["id"] for item in part} for part in parts]

    def items(count):
        return "id,score,name\n" + "".join(f"k{n},0.5,x\n" for n in range(count))

    project.define(REVIEWED, items(100)).run(1)
    before = shares()
    assert sum(map(len, before)) == len(set().union(*before)) == 100
    assert min(map(len, before)) > 10
    project.define(REVIEWED, items(200)).run(2)
    assert all(old < new for old, new in zip(before, shares(), strict=True))
    assert project.cli("queue", "--share", "5/4").exit_code == 2


def test_keys_come_back_from_a_csv_queue_unchanged(project):
    project.define(REVIEWED, ITEMS).run()
    path = project.folder / "queue.csv"
    threeway.queue(project.spec, out=path)
    header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    assert not any(cell.startswith("=") for row in rows for cell in row)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *([row[0], " Reject", *row[2:]] for row in rows)])
    assert threeway.review(project.spec, path, by="desk", as_of=day(2)).recorded == 5
    assert project.decisions() == dict.fromkeys(KEYS, "reject") | {"sure": "accept"}


def test_keys_come_back_from_a_workbook_unchanged(project):
    project.define(REVIEWED, ITEMS).run()
    path = project.folder / "queue.xlsx"
    threeway.queue(project.spec, out=path)
    book = openpyxl.load_workbook(path)
    rows = list(book.active.iter_rows(min_row=2))
    assert [(row[0].value, row[0].data_type) for row in rows] == [(key, "s") for key in KEYS]
    assert not any(cell.data_type == "f" for row in rows for cell in row)
    for row in rows[:4]:
        row[1].value, row[2].value = "accept", "fine"
    book.save(path)
    assert "would be overwritten" in project.cli("queue", "--out", path).stderr
    assert threeway.review(project.spec, path, by="desk", as_of=day(2)).recorded == 4
    assert [item["id"] for item in threeway.queue(project.spec, out=path).items] == ["-5"]


def test_a_queue_overwrites_no_other_file(project):
    project.define(REVIEWED, ITEMS).run()
    assert project.cli("queue", "--out", project.folder / "items.csv").exit_code == 2
    assert (project.folder / "items.csv").read_text() == ITEMS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("42,maybe,,", "line 3: the decision is 'maybe'"),
        ("4,accept,,", "line 3: the ledger has no item `4`"),
        ("42,accept,,1", "line 3: event 1 is another item's"),
        ("sure,reject,why,", "line 3: `sure` is already committed"),
        ("-5,reject,,", "the key `-5` has different values"),
    ],
)
def test_one_bad_answer_stops_them_all(project, rows, message):
    project.define(REVIEWED, ITEMS).run()
    before = project.contents()
    result = answer(project, f"id,decision,reason,event\n-5,accept,,\n{rows}\n")
    assert (result.exit_code, project.contents()) == (2, before)
    assert message in result.stderr


def test_an_answer_to_an_item_that_has_changed_needs_an_override_with_a_reason(project):
    project.define(REVIEWED, "id,score,name\na,0.5,x\n").run(1)
    project.define(REVIEWED, "id,score,name\na,0.3,x\n").run(2)
    assert "has changed since" in answer(project, "id,decision,event\na,accept,1\n").stderr
    assert (
        "needs a `reason`"
        in answer(project, "id,decision,event\na,accept,1\n", "--override").stderr
    )
    assert (
        answer(project, "id,decision,event,reason\na,accept,1,seen\n", "--override").exit_code == 0
    )
    event = threeway.explain(project.spec, "a").events[-1]
    assert (event.decision, event.by, event.reason) == ("accept", "desk", "seen")
    project.assert_sound()


def test_reopening_restarts_the_deadline_and_queues_the_item(project):
    spec = SCREEN + "resolve {\n review\n after 2 days: reject\n}"
    project.define(spec, "id,score\na,0.5\n").run(1)
    assert "open already" in project.cli("reopen", "a", "--reason", "x", "--as-of", day(1)).stderr
    project.run(3)
    threeway.reopen(project.spec, "a", reason="appeal", as_of=day(4))
    assert threeway.queue(project.spec).backlog == 1
    assert [project.run(on).totals["reject"] for on in (5, 6)] == [0, 1]


def test_composite_keys_are_given_part_by_part(project):
    head = HEAD.replace("key id", "key id, part")
    project.define(items="id,part,score\na,1,1\na,2,1\nb,1,1\n", head=head).run()
    assert threeway.reopen(project.spec, "a", 2, "b", 1, reason="x", as_of=day(2)).reopened == 2
    assert threeway.explain(project.spec, "a", "1").decision == "accept"
    assert project.cli("erase", "a").exit_code == 2


ERASABLE = """
evidence own = file("own.csv") key id
evidence firm = file("firm.csv") key firm on firm
stage s { defer when true because concat(name, own.note, firm.note) }
output file("out.csv") with [name]
"""


def test_erase_takes_every_trace_out_of_the_file(project):
    project.write("own.csv", "id,note\nZZKEY,ZZOWN\nstays,n\nZZEARLY,ZZSOON\n")
    project.write("firm.csv", "firm,note\nZZFIRM,ZZSOLE\nshared,common\n")
    project.define(ERASABLE, "id,name,firm\nZZKEY,ZZNAME,ZZFIRM\nstays,s,shared\n").run(1)
    project.define(ERASABLE.replace("name,", "name, more,"))
    project.write("items.csv", "id,name,firm,more\nZZKEY,ZZNEW,shared,ZZMORE\nstays,s,shared,m\n")
    seal = project.run(2).seal
    answer(project, "id,decision,reason\nZZKEY,reject,ZZWHY\n")
    traces = [
        f"ZZ{word}".encode()
        for word in ["KEY", "OWN", "EARLY", "SOON", "FIRM", "SOLE", "NAME", "NEW", "MORE", "WHY"]
    ]
    assert all(trace in project.ledger.read_bytes() for trace in traces)

    result = threeway.erase(project.spec, "ZZKEY", "ZZEARLY", as_of=day(6))

    left = [*project.folder.glob("d.ledger*"), project.folder / "out.csv"]
    assert [t for t in traces for path in left if t in path.read_bytes()] == []
    assert result.totals == {"accept": 0, "reject": 0, "defer": 1}
    assert project.decisions("reason") == {"stays": "smncommon"}
    assert threeway.verify(project.spec, seal=seal).restated == {1: [4], 2: [4], 3: [4]}
    project.assert_sound()


@pytest.mark.parametrize("path", ["items.csv", "item*.csv"])
def test_an_erased_item_stays_out_until_it_is_readmitted(project, path):
    project.write("own.csv", "id,note\nZZKEY,ZZOWN\n")
    head = (
        f'decision d\nitems rows = file("{path}") key id\nevidence own = file("own.csv") key id\n'
    )
    body = "stage p {\n accept when own.note is not null\n}\n"
    project.define(body, "id\na\nZZKEY\n", head).run(1)
    assert project.cli("readmit", "ZZKEY").exit_code == 2
    threeway.erase(project.spec, "ZZKEY", as_of=day(2))
    for number in (3, 4):
        assert [source.erased for source in project.run(number).sources] == [1, 1]
    assert not any(trace in project.ledger.read_bytes() for trace in (b"ZZKEY", b"ZZOWN"))
    threeway.readmit(project.spec, "ZZKEY", as_of=day(5))
    assert project.run(6).new_items == 1
    assert project.decisions() == {"a": "defer", "ZZKEY": "accept"}
    project.assert_sound()


@pytest.mark.parametrize(("all_evidence", "decision"), [(False, "reject"), (True, "accept")])
def test_erase_keeps_the_only_copy_of_evidence_that_items_share(project, all_evidence, decision):
    listed = project.write("blocked/1.csv", "cust\nC\n")
    body = 'evidence b = file("blocked/*.csv") key cust on cust\n'
    body += "stage p {\n reject when arrived(b)\n accept when true\n}\n"
    project.define(body, "id,cust\na,C\n").run(1)
    listed.unlink()
    result = threeway.erase(project.spec, "a", as_of=day(2), all_evidence=all_evidence)
    assert result.evidence_kept == (not all_evidence)
    project.write("items.csv", "id,cust\nb,C\n")
    project.run(3)
    assert project.decisions() == {"b": decision}
    project.assert_sound()


def test_erase_does_not_launder_tampering(project):
    project.define(items="id,score\na,0.1\nb,0.9\n").run(1)
    assert project.cli("erase", "c").exit_code == 2
    project.tamper("UPDATE ledger_verdicts SET decision = 'accept'")
    assert project.cli("erase", "b").exit_code == 1
    assert len(project.decisions()) == 2
