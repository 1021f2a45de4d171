"""A key is text, though one that its source has as an integer is stored and joined as that."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
from tests.support import Project, day
from threeway.ledger import segments

HEAD = 'decision d\nitems applications = file("items.parquet") key id {}\n'
SPEC = """
evidence bureau = file("bureau.parquet") key id incremental
column id: text
stage screen {
    evaluate score
    accept >= 0.8
    reject <= 0.2
}
stage rating { accept when bureau.rating > 5 }
"""
INTEGERS = ["0", "7", "-7", "70", str(2**63 - 1), str(-(2**63))]
LOOKALIKES = ["007", "7.0", "+7", "-0", "7e1", "0x7", "7_0", "6.9", str(2**63)]


def deliveries(values):
    return st.sampled_from([INTEGERS, INTEGERS, INTEGERS + LOOKALIKES]).flatmap(
        lambda keys: st.dictionaries(st.sampled_from(keys), st.sampled_from(values), min_size=1)
    )


def deliver(path, column, rows, as_integers=True):
    is_typed = as_integers and {key for key, _ in rows} <= set(INTEGERS)
    keys = [int(key) if is_typed else key for key, _ in rows]
    pq.write_table(pa.table({"id": keys, column: [value for _, value in rows]}), path)


DAY = st.tuples(
    deliveries([0.1, 0.5, 0.6]), deliveries([4, 7]), st.sampled_from([None, "revert", "7", "0"])
)


@settings(max_examples=8)
@given(
    st.lists(DAY, min_size=3, max_size=4),
    st.sampled_from(["snapshot", "incremental"]),
    st.sampled_from([3, 10**6]),
)
def test_integers_give_the_events_of_their_texts(tmp_path_factory, days, mode, segment_rows):
    def live(as_integers):
        project = Project(tmp_path_factory.mktemp("life"))
        project.define(SPEC, head=HEAD.format(mode))
        for on, (scores, ratings, then) in enumerate(days, 1):
            rows = [*scores.items(), next(iter(scores.items()))]
            deliver(project.folder / "items.parquet", "score", rows, as_integers)
            deliver(project.folder / "bureau.parquet", "rating", ratings.items(), as_integers)
            project.run(on, force=True)
            if then == "revert" and on > 1:
                threeway.revert(project.spec, to=1, reason="wrong", as_of=day(on))
            elif then in project.decisions():
                threeway.erase(project.spec, then, as_of=day(on))
        project.assert_sound()
        return project.query("FROM decision_log ORDER BY event")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "_SEGMENT_ROWS", segment_rows)
        assert live(True) == live(False)


def test_an_integer_is_stored_as_one_and_shown_as_text(project):
    project.define(SPEC, head=HEAD.format(""))
    deliver(project.folder / "items.parquet", "score", [("7", 0.9)])
    project.run(1)
    assert project.query("SELECT integer_key FROM ledger_facts_1_all") == [(7,)]
    assert project.query("SELECT id, decision FROM decisions") == [("7", "accept")]


def test_a_repeated_integer_is_named(project):
    project.define(SPEC, head=HEAD.format(""))
    deliver(project.folder / "items.parquet", "score", [("7", 0.9), ("7", 0.1)])
    with pytest.raises(threeway.DataError, match=r"`7` has different values at .* 1 and at .* 2"):
        project.run(1)


def test_a_text_that_nearly_matches_an_integer_is_refused(project):
    project.define(SPEC.replace("column id: text", ""), head=HEAD.format(""))
    deliver(project.folder / "items.parquet", "score", [("7", 0.5)])
    deliver(project.folder / "bureau.parquet", "rating", [("007", 7)])
    with pytest.raises(threeway.DataError, match="'007' and an item has the `id` '7'"):
        project.run(1)
