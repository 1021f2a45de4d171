"""The pages by which people come in and leave."""

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from threeway.reviews.accounts import Account
from threeway.web.logs import log
from threeway.web.visit import Visit, address


def home(visit: Visit) -> Response:
    """Where the printed link leads. It trades the secret for a session, and opens the queue."""
    owner = visit.site.access.by_link(visit.asked("token"))
    if not (owner or visit.user):
        return door(visit)
    response = RedirectResponse(address(next(iter(visit.site.workspaces)), "queue"), 303)
    if owner and not visit.user:
        visit.site.access.greet(visit.request, response, owner)
    return response


def door(visit: Visit, problem: str | None = None, status: int = 401) -> Response:
    """What a person who is not signed in gets, in place of any page."""
    request, query = visit.request, visit.request.url.query
    here = request.url.path + (f"?{query}" if query and not visit.asked("token") else "")
    is_get = request.method == "GET"
    return visit.page(
        "door.html",
        status,
        problem=problem,
        has_link=bool(visit.site.access.secret),
        was_sending=not is_get and not problem,
        name=visit.form.get("name", ""),
        next=_on_this_desk(here if is_get else visit.form.get("next", "")),
        # A link on another site comes without the cookie, which asking again from here brings.
        retry=is_get and is_from_elsewhere(request),
    )


def is_from_elsewhere(request: Request) -> bool:
    """Whether a page of another site made the browser ask, and it has not yet asked `again`."""
    is_cross_site = request.headers.get("sec-fetch-site") == "cross-site"
    return is_cross_site and "again" not in request.query_params


def sign_in(visit: Visit) -> Response:
    """Check a name and a password, and go on to the page that was asked for."""
    access, form = visit.site.access, visit.form
    if not access.takes_passwords:
        return door(visit)
    account = access.by_password(visit.origin, form.get("name", ""), form.get("password", ""))
    if not account:
        log.warning("a sign-in from %s failed", visit.origin)  # the name may be a mistyped password
        return door(visit, "That name and password do not match.")
    log.info("%s signed in", account.name)
    return _greeted(visit, _on_this_desk(form.get("next", "")), account)


def _on_this_desk(target: str) -> str:
    """A browser takes two slashes, of either kind, for the start of another host's name."""
    return target if re.match(r"/[^/\\\s]", target) else "/"


def sign_out(visit: Visit) -> Response:
    """End the session, and with it any claim."""
    for workspace in visit.site.workspaces.values():
        workspace.desk.release(visit.reviewer)
    return _greeted(visit, "/", None)


def _greeted(visit: Visit, target: str, account: Account | None) -> Response:
    response = RedirectResponse(target, 303)
    visit.site.access.greet(visit.request, response, account)
    return response
