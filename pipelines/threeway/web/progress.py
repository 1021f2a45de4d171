"""How far the desk has got with a snapshot's items, for filtering and counting them."""

from collections.abc import Iterator

import numpy as np

from threeway.reviews.approvals import Reviewer
from threeway.reviews.desk import Candidate, ReviewDesk
from threeway.reviews.desk_status import State
from threeway.web.listing import Mask, Rows
from threeway.web.snapshot import QueueSnapshot

_STATES: tuple[State, ...] = ("open", "approved", "disputed", "answered")


class QueueProgress:
    """The state of each item at one moment. It narrows a search; the desk has the last word."""

    def __init__(self, snapshot: QueueSnapshot, desk: ReviewDesk) -> None:
        self.snapshot, by_state = snapshot, desk.events_by_state()
        self._states = np.zeros(len(snapshot.stands), np.int8)
        for state, events in by_state.items():
            self._states[np.isin(snapshot.listing.events, list(events))] = _STATES.index(state)
        self._states[~snapshot.stands] = _STATES.index("answered")
        audits = snapshot.audits.values()
        self.audits = {one.key: one for one in audits if one.event not in by_state["answered"]}

    def note(self, candidate: Candidate, state: State) -> None:
        """Take in an answer that was given since."""
        self.audits.pop(candidate.key, None)
        if (place := self.snapshot.place_of(candidate.key)) is not None:
            self._states[place] = _STATES.index(state)

    def having(self, state: str = "") -> Mask:
        """The items in a state; by default, all that still wait."""
        is_waiting: Mask = self._states != _STATES.index("answered")
        if state in _STATES:
            is_waiting &= self._states == _STATES.index(state)
        return is_waiting

    def count(self, state: str = "") -> int:
        """How many are in a state."""
        return int(np.count_nonzero(self.having(state)))

    def candidates(self, places: Rows, who: Reviewer) -> Iterator[Candidate]:
        """The items at some places, less those that the desk would only refuse one by one."""
        if not who.has_account:
            places = places[self.snapshot.listing.approvals[places] == 1]
        return map(self.snapshot.candidate, places)
