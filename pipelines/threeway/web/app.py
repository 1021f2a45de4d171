"""The desk's routes, who may use each, and what every request and response goes through."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from threeway.reviews.accounts import Role
from threeway.web import entrance, item_pages, logs, queue_pages
from threeway.web.access import PEER, Proxy
from threeway.web.cache import NotReadyError
from threeway.web.visit import Site, Visit
from threeway.web.wording import error_text
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class Endpoint:
    """A route, and the least role that may use it. One with no role is open to all."""

    method: str
    path: str
    role: Role | None
    respond: Callable[[Visit], Response]


ENDPOINTS = (
    Endpoint("GET", "/", None, entrance.home),
    Endpoint("POST", "/sign-in", None, entrance.sign_in),
    Endpoint("POST", "/sign-out", "viewer", entrance.sign_out),
    Endpoint("GET", "/{decision}/queue", "viewer", queue_pages.queue),
    Endpoint("GET", "/{decision}/overview", "viewer", queue_pages.overview),
    Endpoint("GET", "/{decision}/item", "viewer", item_pages.item),
    Endpoint("GET", "/{decision}/audit", "reviewer", queue_pages.audit),
    Endpoint("GET", "/{decision}/returned", "reviewer", queue_pages.returned),
    Endpoint("POST", "/{decision}/next", "reviewer", queue_pages.take_next),
    Endpoint("POST", "/{decision}/dismiss", "reviewer", queue_pages.dismiss),
    Endpoint("POST", "/{decision}/claim", "reviewer", item_pages.claim),
    Endpoint("POST", "/{decision}/answer", "reviewer", item_pages.answer),
    Endpoint("GET", "/{decision}/disputed", "supervisor", queue_pages.disputed),
    Endpoint("POST", "/{decision}/reopen", "supervisor", item_pages.reopen),
)
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_LARGEST_FORM = 64 * 1024


def desk_app(site: Site, hosts: Sequence[str], proxy: Proxy) -> ASGIApp:
    """The application, which answers only under the names in `hosts`."""

    def route(endpoint: Endpoint) -> Route:
        async def respond(request: Request) -> Response:
            async with request.form(max_files=0) as sent:
                form = {name: str(value) for name, value in sent.items()}
            return await run_in_threadpool(_respond, site, endpoint, request, form)

        return Route(endpoint.path, respond, methods=[endpoint.method])

    def stray(request: Request, error: Exception) -> Response:
        def refuse(_: Visit) -> Response:
            raise error

        return _respond(site, Endpoint("GET", "(no such page)", None, refuse), request, {})

    static = Mount("/-", StaticFiles(packages=[("threeway.web", "static")]))
    app: ASGIApp = Starlette(
        routes=[static, *map(route, ENDPOINTS)],
        exception_handlers={HTTPException: stray},
        max_body_size=_LARGEST_FORM,
    )
    app = TrustedHostMiddleware(app, hosts, www_redirect=False)
    return _guarded(ProxyHeadersMiddleware(app, list(map(str, proxy.networks))))  # type: ignore[arg-type]


def _guarded(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        # A page must not outlive an erase in the browser's cache either.
        caching = "no-cache" if scope["path"].startswith("/-/") else "no-store"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | {"cache-control": caching})
            await send(message)

        scope[PEER] = scope["client"][0]
        try:
            await app(scope, receive, send_with_headers)
        except Exception as error:  # the server would log its text
            logs.failure("a request failed", error)

    return guarded


def _respond(site: Site, endpoint: Endpoint, request: Request, form: dict[str, str]) -> Response:
    known = site.access.browser(request)
    visit = Visit(site, request, known or secrets.token_urlsafe(32), form=form)
    try:
        response = _if_allowed(visit, endpoint)
    except NotReadyError:
        response = visit.page("busy.html", 503, was_sending=request.method == "POST")
    except Exception as error:
        response = _error_page(visit, f"{endpoint.method} {endpoint.path}", error)
    # Where a link on another site leads, the browser has only held its cookie back.
    if not (known or "set-cookie" in response.headers or entrance.is_from_elsewhere(request)):
        site.access.set_cookie(request, response, visit.browser)
    return response


def _error_page(visit: Visit, route: str, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    else:
        logs.failure(route, error)
        status = 503 if isinstance(error, ThreewayError) else 500
        text = error_text(logs.as_told(error)) if visit.user else "The desk cannot let anyone in."
    if status in (403, 429):
        logs.log.warning("refused %s to %s", route, visit.user.name if visit.user else visit.origin)
    response = visit.page("error.html", status, status=status, text=text)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _if_allowed(visit: Visit, endpoint: Endpoint) -> Response:
    access = visit.site.access
    visit.user = user = access.user(visit.request)
    if endpoint.role and not user:
        return entrance.door(visit)
    if endpoint.role and user and not user.may(endpoint.role):
        raise HTTPException(403, f"That is for a {endpoint.role}, and you are a {user.role}.")
    if endpoint.method == "POST":
        access.check_form(visit.request, user, visit.form.get("token", ""))
    return endpoint.respond(visit)
