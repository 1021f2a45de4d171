"""Tit-for-tat and grim trigger, as rule stages over a counterparty's past moves."""

from itertools import product

import pytest

# `moves` has a letter for each round so far, the latest last: C kept its word, and D did not.
TIT_FOR_TAT = """
stage tit_for_tat {
    accept when moves is null because "FIRST_ROUND"
    reject when ends_with(moves, "D") because "DEFECTED_LAST_TIME"
    accept when ends_with(moves, "C")
}
"""
GRIM_TRIGGER = """
stage grim_trigger {
    accept when moves is null because "FIRST_ROUND"
    reject when contains(moves, "D") because "DEFECTED_ONCE"
    accept when ends_with(moves, "C")
}
"""
PASTS = ["".join(moves) for rounds in range(5) for moves in product("CD", repeat=rounds)]


@pytest.mark.parametrize(
    ("stage", "cooperates"),
    [
        (TIT_FOR_TAT, lambda moves: moves[-1:] != "D"),
        (GRIM_TRIGGER, lambda moves: "D" not in moves),
    ],
)
def test_every_past_of_up_to_four_rounds(project, stage, cooperates):
    rows = "".join(f"p{moves},{moves}\n" for moves in [*PASTS, "C?"])
    project.define(stage, "id,moves\n" + rows).run()
    expected = {f"p{moves}": "accept" if cooperates(moves) else "reject" for moves in PASTS}
    assert project.decisions() == expected | {"pC?": "defer"}  # its last move is in dispute


@pytest.mark.parametrize(("stage", "replies"), [(TIT_FOR_TAT, "CCDCC"), (GRIM_TRIGGER, "CCDDD")])
def test_only_tit_for_tat_forgives(project, stage, replies):
    project.define("reconsider\n" + stage)
    played = ""
    for rounds in range(5):
        project.write("items.csv", f"id,moves\nsupplier,{'CDCC'[:rounds]}\n")
        project.run(rounds + 1)
        played += "C" if project.decisions()["supplier"] == "accept" else "D"
    assert played == replies
