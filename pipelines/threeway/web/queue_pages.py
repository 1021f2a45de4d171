"""The pages that list items, the way from one item to the next, and the overview."""

from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from datetime import timedelta
from itertools import chain

import numpy as np
from starlette.responses import Response

from threeway.metrics.backlog import AGES
from threeway.reviews.desk import Candidate
from threeway.web.figures import DAYS
from threeway.web.listing import Rows, Selection
from threeway.web.progress import QueueProgress
from threeway.web.visit import Visit

PAGE_SIZE = 50
AUDIT = "audit"  # as a selection's state, it stands for the audit in place of the queue


def selection_of(visit: Visit) -> Selection:
    """The selection in the address. It goes along from item to item."""
    texts = {one.name: visit.asked(one.name) for one in fields(Selection) if one.name != "due"}
    return Selection(**texts, due=min(whole_number(visit.asked("due")), 9999))


def whole_number(text: str) -> int:
    """The number in a form or an address, or 0 where there is none."""
    return int(text) if text.isdecimal() and len(text) < 16 else 0


def _selected(visit: Visit, progress: QueueProgress, wanted: Selection) -> Rows:
    return progress.snapshot.listing.select(wanted, progress.having(wanted.state), visit.now)


def queue(visit: Visit, state: str = "") -> Response:
    """A page of the queue."""
    progress, wanted = visit.workspace.progress(), selection_of(visit)
    wanted = replace(wanted, state=state or wanted.state)
    snapshot, places = progress.snapshot, _selected(visit, progress, wanted)
    pages = max(-(-len(places) // PAGE_SIZE), 1)
    number = min(whole_number(visit.asked("page")) or 1, pages)
    start = (number - 1) * PAGE_SIZE
    shown = places[start : start + PAGE_SIZE]
    statuses = [visit.workspace.desk.status(snapshot.candidate(place)) for place in shown]
    return visit.desk_page(
        "queue.html",
        state or "queue",
        listing=snapshot.listing,
        rows=list(zip(snapshot.listing.rows(shown), statuses, strict=True)),
        has_review=bool(snapshot.lines.reviews),
        wanted=asdict(wanted),
        found=len(places),
        start=start,
        number=number,
        pages=pages,
    )


def disputed(visit: Visit) -> Response:
    """The items on which reviewers disagree."""
    return queue(visit, "disputed")


def audit(visit: Visit) -> Response:
    """The way into the audit. It lists no items, so that nobody picks their own."""
    return visit.desk_page("audit.html", AUDIT)


def returned(visit: Visit) -> Response:
    """The answers that came back to this person."""
    answers = visit.workspace.desk.returned(visit.reviewer.name)
    return visit.desk_page("returned.html", "returned", answers=answers)


def dismiss(visit: Visit) -> Response:
    """Put away an answer that came back."""
    visit.workspace.desk.dismiss(visit.form.get("receipt", ""), visit.reviewer)
    return visit.go("returned")


def take_next(visit: Visit, notice: str | None = None) -> Response:
    """Claim the first item of the selection that waits for this person, and open it."""
    workspace, who, wanted = visit.workspace, visit.reviewer, selection_of(visit)
    progress = workspace.progress()
    candidates: Iterable[Candidate] = (
        list(progress.audits.values()) if wanted.state == AUDIT else []
    )
    if wanted.state != AUDIT:
        places = _selected(visit, progress, wanted)
        back = [progress.snapshot.place_of(one.key) for one in workspace.desk.returned(who.name)]
        first = places[np.isin(places, [place for place in back if place is not None])]
        candidates = chain(progress.candidates(first, who), progress.candidates(places, who))
    if taken := workspace.desk.take(candidates, who):
        return visit.go("item", notice, key=taken.key, **asdict(wanted))
    notice = f"{notice or ''} Nothing more here waits for you just now.".strip()
    if wanted.state in (AUDIT, "disputed"):
        return visit.go(wanted.state, notice)
    return visit.go("queue", notice, **asdict(wanted))


def overview(visit: Visit) -> Response:
    """The backlog, the answers, and the last runs."""
    workspace, now = visit.workspace, np.datetime64(visit.now)
    progress = workspace.progress()
    listing, is_waiting = progress.snapshot.listing, progress.having()
    waits = now - listing.since[is_waiting]
    bounds = np.array([timedelta(days) for days in AGES.values()][1:], "timedelta64[us]")
    ages = np.bincount(np.searchsorted(bounds, waits, "right"), minlength=len(AGES))
    return visit.desk_page(
        "overview.html",
        "overview",
        figures=workspace.figures(progress.snapshot),
        days=DAYS,
        last=progress.snapshot.last,
        ages=dict(zip(AGES, ages.tolist(), strict=True)),
        oldest=waits.max().item() if len(waits) else None,
        due=len(listing.select(Selection(due=1), is_waiting, visit.now)),
        reasons=listing.count_reasons(is_waiting, 6),
        unrecorded=workspace.desk.waiting(),
    )
