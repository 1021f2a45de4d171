"""Whatever people answer, in whatever order, it takes enough of them to settle an item."""

from datetime import datetime

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from threeway.reviews.approvals import Ballot, GivenAnswer, Reviewer

NAMES = ["ann", "Ann", "bob", "cy", "di", "sue", "sam"]
TURNS = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(["accept", "reject"])))


@settings(max_examples=500, derandomize=True, phases=[Phase.generate])
@given(st.integers(2, 3), TURNS)
def test_enough_people_agree_and_only_a_supervisor_overrules(approvals, turns):
    ballot, last_word = Ballot(approvals), {}
    for name, decision in turns:
        who = Reviewer(name, has_account=True, is_supervisor=name.startswith("s"))
        if ballot.refusal(who):
            assert len(set(last_word.values())) == 2 and not who.is_supervisor
            continue
        last_word[name.lower()] = decision
        ballot.add(GivenAnswer(name, decision, None, None, {}, datetime.min, who.is_supervisor))
        agreeing = [person for person, said in last_word.items() if said == decision]
        is_unanimous = len(agreeing) == len(last_word)
        if ballot.effect == "decided":
            assert len(agreeing) >= approvals
            assert is_unanimous or any(person.startswith("s") for person in last_word)
            return
        assert not (is_unanimous and len(ballot.standing) >= approvals)
