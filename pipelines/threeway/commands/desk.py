"""`desk` serves the review desk."""

import getpass
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from ipaddress import ip_network

from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.accounts import Accounts, Role, find_accounts, is_name
from threeway.specs import AnyPath, decision_files
from threeway.web.access import Access, Proxy
from threeway.web.app import desk_app
from threeway.web.logs import log
from threeway.web.server import Listener
from threeway.web.visit import Site
from threeway.web.workspace import Workspace
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class DeskLink:
    """Where a desk is, and how people get in."""

    url: str  # with the secret, if that is the way in
    sign_in: str  # link, password or proxy
    decisions: list[str]
    user: str | None  # whose name the link's holder answers under
    accounts: str | None  # their file


def desk(
    *specs: AnyPath,
    host: str = "127.0.0.1",
    port: int = 0,
    allow_hosts: Sequence[str] = (),
    certificate: AnyPath | None = None,
    by: str | None = None,
    users: AnyPath | None = None,
    trusted_proxies: Sequence[str] = (),
    user_header: str | None = None,
    default_role: Role | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
    ready: Callable[[DeskLink], object] = lambda link: print(link.url, flush=True),
) -> None:
    """Serve the specs' queues until interrupted. `ready` is called once the link works."""
    files = decision_files(specs)
    if not files or (ledger and len(files) > 1):
        raise ThreewayError("give at least one spec, and with --ledger only one")
    accounts, listener = _accounts(files, users), Listener(host, certificate)
    proxy, hosts = _proxy(trusted_proxies, user_header, default_role), listener.names(allow_hosts)
    owner = _owner(accounts, proxy, listener, by)
    workspaces: dict[str, Workspace] = {}
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        bound = stack.enter_context(listener.bind(port))
        for file in files:
            workspace = Workspace(file, profile, ledger, resources)
            stack.enter_context(workspace.running())
            if workspaces.setdefault(workspace.name, workspace) is not workspace:
                raise ThreewayError(f"two of the specs are the decision `{workspace.name}`")
        port = bound.getsockname()[1]
        access = Access(accounts, proxy, owner, port)
        if not (listener.is_loopback or listener.tls or proxy.networks):
            log.warning("passwords and items cross the network unencrypted: see --certificate")
        url = f"{'https' if listener.tls else 'http'}://{hosts[0]}:{port}/"
        url += f"?token={access.secret}" if owner else ""
        way = "link" if owner else "proxy" if user_header else "password"
        file_of_accounts = str(accounts.path) if accounts.exist else None
        ready(DeskLink(url, way, list(workspaces), owner, file_of_accounts))
        listener.serve(desk_app(Site(access, workspaces), hosts, proxy), bound)


def _accounts(specs: Sequence[str], users: AnyPath | None) -> Accounts:
    first, *others = (find_accounts(spec, users) for spec in specs)
    if any(other.path.resolve() != first.path.resolve() for other in others):
        raise ThreewayError("the specs have different accounts", "choose a file with --users")
    if (users or first.path.exists()) and not first.exist:
        raise ThreewayError(f"{first.path} holds no account", "`threeway users add` adds one")
    return first


def _proxy(trusted: Sequence[str], header: str | None, default_role: Role | None) -> Proxy:
    if header and not trusted:
        hint = "give the proxy's address with --trusted-proxy"
        raise ThreewayError(f"anyone could send the header {header}", hint)
    if default_role and not header:
        raise ThreewayError("--default-role is for the users that --user-header names")
    try:
        return Proxy(tuple(map(ip_network, trusted)), header, default_role)
    except ValueError as error:
        hint = "write it like 10.0.0.5 or 10.0.0.0/28"
        raise ThreewayError(f"--trusted-proxy: {error}", hint) from None


def _owner(accounts: Accounts, proxy: Proxy, listener: Listener, by: str | None) -> str | None:
    """Whom the secret link signs in; None where there is a better way in, and so no link."""
    if proxy.user_header and not (accounts.exist or proxy.default_role):
        hint = "give --default-role, or `threeway users add NAME --role ROLE --no-password`"
        raise ThreewayError("nobody whom the proxy names would have a role", hint)
    if accounts.exist or proxy.user_header:
        if by:
            raise ThreewayError("--by is for the secret link; here people sign in as themselves")
        return None
    if not listener.is_loopback:
        hint = "`threeway users add NAME --role ROLE`, or give --user-header and --trusted-proxy"
        raise ThreewayError("a desk that other machines can reach needs accounts or a proxy", hint)
    with suppress(OSError, KeyError):  # a container's user may have no name
        by = by or getpass.getuser()
    if not (by and is_name(by)):
        raise ThreewayError("say who is answering, with --by NAME")
    return by
