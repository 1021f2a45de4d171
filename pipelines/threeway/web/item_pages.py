"""An item's page, and what people do on it."""

from dataclasses import asdict, replace

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from threeway.ledger import Key, keys_from
from threeway.options import LedgerBusyError
from threeway.reviews.desk import AnswerRefusedError, ItemStatus
from threeway.web import wording
from threeway.web.queue_pages import AUDIT, selection_of, take_next, whole_number
from threeway.web.snapshot import CaseFile
from threeway.web.visit import Visit
from threeway_core.errors import ThreewayError


def _key(visit: Visit) -> Key | None:
    names, parts = visit.workspace.snapshot().policy.items.key, visit.request.query_params
    given = parts.getlist("key")
    is_whole = len(given) == len(names) and all(part.strip() for part in given)
    return keys_from(given, names)[0] if is_whole else None


def _found(visit: Visit, is_blind: bool) -> CaseFile | None:
    """The item in the address. Whoever gets it without the blindfold cannot then audit it."""
    key = _key(visit)
    case = visit.workspace.case(key, is_blind) if key else None
    if case and not (is_blind or case.is_open):
        visit.workspace.desk.reveal(case.candidate, visit.reviewer)
    return case


def _case(visit: Visit, is_blind: bool = True) -> CaseFile:
    if case := _found(visit, is_blind):
        return case
    raise HTTPException(404, "The ledger has no such item. It may have been erased.")


def item(visit: Visit) -> Response:
    """Any item, by its key. Only a supervisor can see past the audit's blindfold."""
    if case := _found(visit, not (visit.asked("reveal") and visit.reviewer.is_supervisor)):
        return _page(visit, case)
    given = visit.request.query_params.getlist("key")
    return visit.desk_page("find.html", None, 404 if any(given) else 200, given=given)


def _page(visit: Visit, case: CaseFile, problem: str | None = None, code: int = 200) -> Response:
    workspace, who, dossier = visit.workspace, visit.reviewer, case.dossier
    standing = workspace.desk.status(case.candidate) if case.is_open else None
    wanted = selection_of(visit)
    if case.candidate.is_audit:
        wanted = replace(wanted, state=AUDIT)
    return visit.desk_page(
        "item.html",
        wanted.state if wanted.state in (AUDIT, "disputed") else "queue" if standing else None,
        code,
        case=case,
        seal=workspace.snapshot().last.seal,
        key=case.candidate.key,
        dossier=dossier,
        status=standing,
        refusal=standing and standing.refusal(who),
        is_theirs=standing and standing.is_claimed_by_another(who),
        came_back=[
            one for one in workspace.desk.returned(who.name) if one.key == case.candidate.key
        ],
        stages=list(wording.stage_stories(dossier)) if dossier else [],
        groups=list(wording.value_groups(dossier)) if dossier else [],
        prospects=list(wording.prospects(dossier)) if dossier else [],
        history=wording.history(dossier) if dossier else [],
        wanted=asdict(wanted),
        problem=problem,
        form=visit.form,
    )


def claim(visit: Visit) -> Response:
    """Claim an item that someone has begun to answer, or keep their claim from lapsing."""
    case = _case(visit)
    if not case.is_open:
        raise HTTPException(409, "This item has been settled.")
    holder = visit.workspace.desk.claim(case.candidate.key, visit.reviewer)
    return JSONResponse({"holder": holder, "is_yours": holder == visit.reviewer.name})


def answer(visit: Visit) -> Response:
    """Accept, reject or leave an item, and go on to the next."""
    workspace, form, case = visit.workspace, visit.form, _case(visit)
    decision, label = form.get("decision", ""), ", ".join(case.candidate.key)
    event, run = whole_number(form.get("event", "")), whole_number(form.get("run", ""))
    if decision not in ("accept", "reject", "leave") or not event:
        return _page(visit, case, "Choose accept, reject or leave.", 400)
    if not case.is_open:
        problem = "This item has been settled since you opened it, so your answer was not saved."
        return _page(visit, case, problem, 409)
    # An answer to a deferral is no opinion on what settled it, so it must not refill that form.
    if case.candidate.is_audit != bool(form.get("audit")):
        fate = "settled" if case.candidate.is_audit else "reopened"
        notice = f"{label} was {fate} while you had it open, so your answer was not saved."
        return take_next(visit, notice)
    reason = ": ".join(filter(None, (form.get("offered"), form.get("reason", "").strip())))
    if decision == "leave":
        note = ". ".join(filter(None, (reason, form.get("note", "").strip())))
        workspace.desk.leave(case.candidate.key, visit.reviewer, note)
        return take_next(visit, f"Left {label} for someone else.")
    snapshot = workspace.snapshot()  # in another ledger, the same numbers may have other values
    if form.get("seal") not in snapshot.seals or run > snapshot.last.run:
        problem = "The ledger has been replaced since you opened this item. Look at it again."
        return _page(visit, case, problem, 409)
    terms = {name[5:]: text for name, text in form.items() if name.startswith("term:")}
    candidate = replace(case.candidate, event=event, run=run or None)
    try:
        status = workspace.answer(
            candidate, visit.reviewer, decision, reason, form.get("note"), terms
        )
    except AnswerRefusedError as error:
        return _page(visit, case, error.message, 409)
    if event != case.candidate.event:
        notice = f"{label} changed while you had it open, so your answer will come back to you."
        return take_next(visit, notice)
    return take_next(visit, _confirmation(label, decision, status, candidate.is_audit))


def _confirmation(label: str, decision: str, status: ItemStatus, is_audit: bool) -> str:
    if is_audit:
        return f"Saved your opinion on {label}: {decision}."
    if status.state == "answered":
        return f"{wording.DONE[decision].capitalize()} {label}."
    awaited = "a supervisor, as you disagree" if status.state == "disputed" else "another approval"
    return f"Saved your answer on {label}: {decision}. It now waits for {awaited}."


def reopen(visit: Visit) -> Response:
    """Defer a settled item again, as `threeway reopen` does."""
    case, reason = _case(visit, is_blind=False), visit.form.get("reason", "").strip()
    key, for_review = case.candidate.key, bool(visit.form.get("for_review"))
    if not reason:
        return _page(visit, case, "Say why it is reopened.", 400)
    try:
        visit.workspace.reopen(key, reason, visit.reviewer.name, for_review)
    except LedgerBusyError:
        return _page(visit, case, "A run has the ledger just now. Try again in a moment.", 503)
    except ThreewayError as error:
        return _page(visit, case, wording.error_text(error), 409)
    return visit.go("item", f"Reopened {', '.join(key)}.", key=key)
