"""Who a request is from: the holder of the secret link, an account, or the user of a proxy."""

import hmac
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address
from urllib.parse import urlsplit

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from threeway.reviews.accounts import Account, Accounts, Role, identity, is_name

SESSION_SECONDS = 12 * 3600
PEER = "threeway.peer"  # in a request's scope: the address that connected, whatever it forwards
# Failed sign-ins. A stranger's guesses lock a name later than its owner's own slips do.
_BY_NAME_AND_ADDRESS, _BY_NAME, _BY_ADDRESS = (parse(f"{n} per 5 minutes") for n in (5, 20, 30))


@dataclass(frozen=True)
class Proxy:
    """The addresses whose forwarded headers are believed, and the header that names the user."""

    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    user_header: str | None = None
    default_role: Role | None = None  # of a user who has no account

    def trusts(self, address: str) -> bool:
        """Whether an address is the proxy's."""
        return any(ip_address(address) in network for network in self.networks)


@dataclass(frozen=True)
class _Session:
    account: Account
    ends: float


class Access:
    """The desk's one way of signing in, and its sessions, which end with the process."""

    def __init__(self, accounts: Accounts, proxy: Proxy, owner: str | None, port: int) -> None:
        """With an `owner`, whoever has the secret link is that person, and nobody else gets in."""
        self.secret = secrets.token_urlsafe(32) if owner else None
        self.takes_passwords = not (owner or proxy.user_header)
        self._accounts, self._proxy, self._owner = accounts, proxy, owner
        self._cookie = f"threeway-{port}"  # a browser shares cookies among a host's ports
        self._key = secrets.token_bytes(32)
        self._sessions: dict[str, _Session] = {}
        self._failures = MovingWindowRateLimiter(MemoryStorage())
        self._hashing = threading.Semaphore(2)  # each hash takes 64 MB

    def user(self, request: Request) -> Account | None:
        """Who is signed in. A change to their account holds from the next request."""
        if self._proxy.user_header:
            return self._proxy_user(request, self._proxy.user_header)
        session = self._sessions.get(self.browser(request))
        if not session or session.ends < time.time():
            return None
        if self._owner:
            return session.account
        account = self._accounts.get(session.account.name)
        is_same = account and account.password_hash == session.account.password_hash
        return account if is_same else None

    def _proxy_user(self, request: Request, header: str) -> Account | None:
        # With two, a proxy has added its own to one that the browser sent.
        names = request.headers.getlist(header)
        if len(names) != 1 or not self._proxy.trusts(request.scope[PEER]):
            return None
        name = names[0]
        with suppress(UnicodeError):
            name = name.encode("latin-1").decode()
        if not is_name(name) or "," in name:
            return None
        role = self._proxy.default_role
        if account := self._accounts.get(name) or (role and Account(name, role)):
            return account
        raise HTTPException(403, f"{name} has no account here. Ask whoever runs this desk for one.")

    def by_link(self, secret: str) -> Account | None:
        """The owner, if this is the link's secret."""
        is_right = self.secret and hmac.compare_digest(secret.encode(), self.secret.encode())
        return Account(self._owner, "supervisor") if self._owner and is_right else None

    def by_password(self, address: str, name: str, password: str) -> Account | None:
        """The account, if this is its password, unless there have been too many failures."""
        failures, who = self._failures, identity(name)[:100]
        # Counted before the check, so that attempts made at once are counted too.
        if not (
            failures.test(_BY_ADDRESS, address)
            and failures.hit(_BY_NAME_AND_ADDRESS, who, address)
            and failures.hit(_BY_NAME, who)
        ):
            message = "There have been too many attempts. Try again in five minutes."
            raise HTTPException(429, message, {"Retry-After": "300"})
        with self._hashing:
            account = self._accounts.sign_in(name, password)
        if account:
            failures.clear(_BY_NAME_AND_ADDRESS, who, address)
            failures.clear(_BY_NAME, who)
        else:
            failures.hit(_BY_ADDRESS, address)
        return account

    def browser(self, request: Request) -> str:
        """What the browser's cookie holds: a session's name, or one that only its forms bear."""
        return request.cookies.get(self._cookie_name(request), "")

    def greet(self, request: Request, response: Response, account: Account | None = None) -> None:
        """Give the browser a new cookie, which ends any session and starts the account's."""
        now, name = time.time(), secrets.token_urlsafe(32)
        for old, session in list(self._sessions.items()):
            if session.ends < now or old == self.browser(request):
                self._sessions.pop(old, None)
        if account:
            self._sessions[name] = _Session(account, now + SESSION_SECONDS)
        self.set_cookie(request, response, name)

    def set_cookie(self, request: Request, response: Response, value: str) -> None:
        """Set the cookie, out of the reach of scripts and of other sites."""
        name, secure = self._cookie_name(request), request.url.scheme == "https"
        response.set_cookie(name, value, secure=secure, httponly=True, samesite="strict")

    def _cookie_name(self, request: Request) -> str:
        return f"__Host-{self._cookie}" if request.url.scheme == "https" else self._cookie

    def form_token(self, browser: str, user: Account | None) -> str:
        """What each form of this browser and this person carries. No other site can know it."""
        # A proxy's user arrives from the site that signed them on, and so without the cookie.
        whose = f"{'' if self._proxy.user_header else browser} {user.name if user else ''}"
        return hmac.new(self._key, whose.encode(), "sha256").hexdigest()

    def check_form(self, request: Request, user: Account | None, token: str) -> None:
        """Refuse a form that did not come from one of the desk's own pages."""
        headers, browser = request.headers, self.browser(request)
        if site := headers.get("sec-fetch-site"):
            is_ours = site == "same-origin"
        else:  # browsers send that only over HTTPS and to loopback
            is_ours = "origin" not in headers or urlsplit(headers["origin"])[1] == headers["host"]
        expected = self.form_token(browser, user)
        if not (is_ours and hmac.compare_digest(token.encode(), expected.encode())):
            message = "That form is out of date, or from another site, so nothing was saved."
            raise HTTPException(403, f"{message} Go back, load the page again, and resend it.")
