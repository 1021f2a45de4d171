"""`reopen --for-review`: only a person settles the item."""

import pyarrow as pa
import pytest

import threeway
from tests.support import SCREEN, day
from threeway import Resources, ThreewayError
from threeway.service.watch import read_calendar


def hold(project, key, on=2, for_review=True):
    threeway.reopen(project.spec, key, reason="appeal", for_review=for_review, as_of=day(on))


@pytest.mark.parametrize("more", ["", "reconsider\n"])
def test_no_rule_news_or_deadline_decides_a_held_item(project, more):
    project.define(f"{SCREEN}{more}resolve {{ after 3 days: reject }}", "id,score\na,0.1\n").run(1)
    told = project.cli("reopen", "a", "--reason", "appeal", "--for-review", "--as-of", day(2))
    assert "reopened 1 item for review" in told.stdout
    assert read_calendar(project.ledger, Resources()).next_deadline is None
    project.write("items.csv", "id,score\na,0.15\n")
    assert project.run(9).events == 0
    assert project.decisions("decision, waiting_for") == {"a": ("defer", "a person")}
    assert threeway.diff(project.spec).changes == []
    assert "it is held for review" in project.cli("explain", "a").stdout
    [item] = threeway.queue(project.spec).items
    assert (item["id"], item["deferred_because"], item["priority"]) == ("a", "appeal", 7)

    threeway.review(project.spec, pa.table({"id": ["a"], "decision": ["accept"]}), by="desk")
    assert project.decisions() == {"a": "accept"}
    project.assert_sound()


def test_a_deferred_item_is_held_and_let_go_with_its_wait(project):
    project.define(f"{SCREEN}resolve {{ after 3 days: reject }}", "id,score\na,0.5\n").run(1)
    hold(project, "a")
    with pytest.raises(ThreewayError, match="held for review already"):
        hold(project, "a")
    assert project.run(5).totals["defer"] == 1
    hold(project, "a", 5, for_review=False)
    assert project.run(5).totals["reject"] == 1
    project.assert_sound()


def test_a_hold_outlasts_a_revert(project):
    project.define(SCREEN, "id,score\na,0.5\n").run(1)
    project.define(SCREEN, "id,score\na,0.1\n").run(2)
    hold(project, "a")
    threeway.revert(project.spec, to=1, reason="bad export")
    assert project.define(SCREEN, "id,score\na,0.9\n").run(3).events == 0
    project.assert_sound()
