"""One request, once it has been let in, and the pages that it can be answered with."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from threeway.options import clock
from threeway.printing import counted
from threeway.reviews.accounts import Account
from threeway.reviews.approvals import Reviewer
from threeway.web import wording
from threeway.web.access import Access
from threeway.web.workspace import Workspace
from threeway_core.values import fold

_TEMPLATES = Environment(
    loader=PackageLoader("threeway.web"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "value": wording.value_text,
    "figure": wording.figure_text,
    "typed": wording.input_text,
    "span": wording.span_text,
    "due": wording.due_text,
    "time": wording.time_text,
    "reason": wording.reason_text,
    "done": wording.DONE.get,
    "folded": fold,
    "counted": counted,
    "count": "{:,}".format,
    "percent": "{:.1%}".format,
}
_TEMPLATES.tests["numeric"] = wording.is_number


@dataclass(frozen=True)
class Site:
    """What all requests share."""

    access: Access
    workspaces: dict[str, Workspace]  # by decision
    notices: dict[str, str] = field(default_factory=dict)  # by browser, for its next page


def address(decision: str, page: str, /, **query: object) -> str:
    """The address of one of a decision's pages, without the parts of the query that are empty."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"/{quote(decision, safe='')}/{page}{'?' * bool(given)}{given}"


@dataclass
class Visit:
    """A request, who made it, and the form that it carries."""

    site: Site
    request: Request
    browser: str
    user: Account | None = None
    form: dict[str, str] = field(default_factory=dict)
    now: datetime = field(default_factory=lambda: clock(None))

    @property
    def workspace(self) -> Workspace:
        """That of the decision in the address."""
        if found := self.site.workspaces.get(self.request.path_params["decision"]):
            return found
        raise HTTPException(404, "This desk has no such decision.")

    @property
    def reviewer(self) -> Reviewer:
        """Who is signed in, as the desk knows them. The secret link vouches for no name."""
        assert self.user
        return Reviewer(self.user.name, not self.site.access.secret, self.user.may("supervisor"))

    @property
    def origin(self) -> str:
        """The address that it comes from, as far as a trusted proxy tells."""
        return self.request.client.host if self.request.client else ""

    def asked(self, name: str) -> str:
        """A part of the address's query."""
        return self.request.query_params.get(name, "").strip()

    def go(self, page: str, notice: str | None = None, **query: object) -> Response:
        """Send the browser to a page of this decision, which will show the notice."""
        if notice:
            self.site.notices[self.browser] = notice
        return RedirectResponse(address(self.workspace.name, page, **query), 303)

    def page(self, template: str, code: int = 200, **context: Any) -> Response:
        """A page. Nothing of any ledger goes into one for a person who is not signed in."""
        site, decision = self.site, self.request.path_params.get("decision")
        decisions = list(site.workspaces) if self.user else []
        decision = decision if decision in decisions else next(iter(decisions), "")
        shared: dict[str, Any] = {
            "user": self.user,
            "token": site.access.form_token(self.browser, self.user),
            "takes_passwords": site.access.takes_passwords,
            "notice": site.notices.pop(self.browser, None),
            "now": self.now,
            "decisions": decisions,
            "decision": decision,
            "address": address,
            "link": partial(address, decision),
            "tab": None,
            "counts": {},
            "troubles": {},
        }
        return HTMLResponse(_TEMPLATES.get_template(template).render(shared | context), code)

    def desk_page(self, template: str, tab: str | None, code: int = 200, **rest: Any) -> Response:
        """A page of this decision, with what waits under each tab."""
        workspace = self.workspace
        progress = workspace.progress()
        counts = {
            "queue": progress.count(),
            "disputed": progress.count("disputed"),
            "audit": len(progress.audits),
            "returned": len(workspace.desk.returned(self.reviewer.name)),
        }
        policy = progress.snapshot.policy
        return self.page(
            template,
            code,
            tab=tab,
            counts=counts,
            troubles=dict(workspace.troubles),
            policy=policy,
            zone=policy.dialect.timezone,
            is_outdated=progress.snapshot.is_outdated,
            **rest,
        )
