"""Who may do what: every route against every role, and the three ways in."""

import datetime
import ssl

import pytest

import threeway
from tests.support import SCREEN, Project
from tests.threeway.web.desks import PASSWORD, Desk, add_accounts, field, listed, text
from threeway.web.app import ENDPOINTS

SPEC = f"{SCREEN}resolve {{\n review(show: [note])\n}}\n"
ITEMS = "id,score,note\nopen-key,0.5,private-cell\nsettled-key,0.9,private-cell\n"
PEOPLE = (None, "viewer", "first", "supervisor")
ROUTES = {
    # The status for: nobody, a viewer, a reviewer, a supervisor.
    "GET /": (401, 303, 303, 303),
    "GET /d/queue": (401, 200, 200, 200),
    "GET /d/overview": (401, 200, 200, 200),
    "GET /d/item?key=open-key": (401, 200, 200, 200),
    "GET /d/audit": (401, 403, 200, 200),
    "GET /d/returned": (401, 403, 200, 200),
    "GET /d/disputed": (401, 403, 403, 200),
    "POST /d/next": (401, 403, 303, 303),
    "POST /d/claim?key=open-key": (401, 403, 200, 200),
    "POST /d/answer?key=open-key": (401, 403, 303, 303),
    "POST /d/dismiss": (401, 403, 303, 303),
    "POST /d/reopen?key=settled-key": (401, 403, 403, 303),
    "POST /sign-in": (401, 401, 401, 401),
    "POST /sign-out": (401, 303, 303, 303),
}


def decided(folder):
    project = Project(folder).define(SPEC, ITEMS)
    project.run()
    return project


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    project = decided(tmp_path_factory.mktemp("access"))
    add_accounts(project)
    return project


@pytest.fixture(scope="module")
def desk(book):
    with Desk(book) as running:
        yield running


def shows_ledger(page):
    return any(word in page.text for word in ("private-cell", "Queue", "· d<"))


def test_the_table_has_every_route():
    tested = {route.partition("?")[0].replace("/d/", "/{decision}/") for route in ROUTES}
    assert tested == {f"{one.method} {one.path}" for one in ENDPOINTS}


@pytest.mark.parametrize("name", PEOPLE)
def test_every_route_for_every_role(desk, name):
    found, form = {}, {"decision": "leave", "event": "1", "reason": "a reason", "name": "nobody"}
    with desk.client(name) as client:
        for route in ROUTES:
            method, path = route.split()
            data = form | {"token": client.token} if method == "POST" else None
            response = client.request(method, path, data=data, follow_redirects=False)
            found[route] = response.status_code
            assert name or not shows_ledger(response)
            assert "default-src 'none'" in response.headers["content-security-policy"]
            assert response.headers["cache-control"] == "no-store"
        assert client.page("queue").status_code == 401  # after the last, which signs out
    assert found == {route: codes[PEOPLE.index(name)] for route, codes in ROUTES.items()}


def test_a_form_is_taken_only_with_its_own_token_from_the_desks_own_page(desk):
    with desk.client("supervisor") as client, desk.client("second") as other:
        own, forms = {"token": client.token}, [r[5:] for r in ROUTES if r.startswith("POST")]
        for data, headers in [
            ({}, {}),
            ({"token": other.token}, {}),
            (own, {"Origin": "http://127.0.0.1:1"}),
            (own, {"Origin": "null"}),
            (own, {"Sec-Fetch-Site": "same-site"}),
        ]:
            codes = {client.post(path, data=data, headers=headers).status_code for path in forms}
            assert codes == {403}
        assert client.post("/d/dismiss", data=own, headers={"Origin": desk.url}).status_code == 200


def test_only_its_own_hosts_are_served(desk):
    with desk.client("viewer") as client:
        assert client.get("/d/queue", headers={"Host": "localhost"}).status_code == 200
        assert client.get("/d/queue", headers={"Host": "desk.example.org"}).status_code == 400


@pytest.mark.parametrize(
    ("asked", "goes_to"),
    [("/d/overview", "/d/overview"), ("//example.org", "/"), ("/\\example.org", "/")],
)
def test_signing_in_gives_a_new_cookie_and_stays_on_the_desk(desk, asked, goes_to):
    with desk.client() as client:
        before = dict(client.cookies)
        form = {"token": client.token, "name": "VIEWER", "password": PASSWORD, "next": asked}
        response = client.post("/sign-in", data=form, follow_redirects=False)
        assert response.headers["location"] == goes_to
        assert response.headers["set-cookie"].endswith("; HttpOnly; Path=/; SameSite=strict")
        assert dict(client.cookies) != before


def test_failed_sign_ins_lock_that_name_for_a_while(desk, book):
    add_accounts(book, {"forgetful": "viewer"})
    with desk.client() as client:
        tries = ["wrong-secret"] * 5 + [PASSWORD]
        codes = [client.send_form("/sign-in", name="forgetful", password=p) for p in tries]
        assert [response.status_code for response in codes] == [401] * 5 + [429]
        assert client.send_form("/sign-in", name="viewer", password=PASSWORD).status_code == 200
    assert "a sign-in from 127.0.0.1 failed" in desk.log.read_text()
    assert "wrong-secret" not in desk.log.read_text()


@pytest.mark.parametrize("change", [{"action": "remove"}, {"action": "add", "replace": True}])
def test_a_change_to_an_account_ends_its_sessions(desk, book, change):
    name = f"leaver-{change['action']}"
    add_accounts(book, {name: "reviewer"})
    with desk.client(name) as client:
        users = book.folder / "threeway-users.json"
        threeway.users(**change, name=name, password="another password", users=users)
        page = client.send_form("next")
        assert (page.status_code, "was not saved" in text(page)) == (401, True)


def test_the_secret_link_is_the_only_way_in_and_nothing_private_is_logged(tmp_path):
    project = decided(tmp_path)
    with Desk(project, "--by", "owner") as desk, desk.client() as stranger:
        assert desk.link.startswith("http://127.0.0.1:")
        for path in ("/", "/?token=é", f"/?token={desk.link[-42:]}", "/d/queue", "/e/queue", "/x"):
            page = stranger.get(path)
            assert page.status_code in (401, 404) and not shows_ledger(page)
        with desk.client(True) as client:
            assert listed(client.page("queue", search="private-cell")) == ["open-key"]
            client.answer(client.send_form("next"), "accept")
    assert desk.process.returncode == 0
    assert project.query("SELECT actor FROM runs WHERE kind = 'review'") == [("owner",)]
    logged = desk.log.read_text()
    assert "answers recorded: 1" in logged
    assert not any(word in logged for word in (desk.link[-43:], "private-cell", "open-key"))


def test_a_trusted_proxy_names_the_user(tmp_path):
    project, users = decided(tmp_path), tmp_path / "threeway-users.json"
    threeway.users("add", "zoë@example.org", role="reviewer", users=users)
    options = "--user-header", "X-User", "--allow-host", "desk.example.org", "--trusted-proxy"
    headers = {"X-User": "zoë@example.org".encode(), "Host": "desk.example.org"}
    with Desk(project, *options, "127.0.0.1") as desk, desk.client() as bare:
        assert bare.page("queue").status_code == 401
        assert bare.get("/d/queue", headers={"X-User": "unknown"}).status_code == 403
        twice = [("X-User", headers["X-User"])] * 2
        assert bare.get("/d/queue", headers=twice).status_code == 401
        bare.cookies.clear()
        cookie = bare.get("/", headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
        assert cookie.startswith("__Host-") and cookie.endswith("; Secure")
        with desk.client(headers=headers) as client:
            client.cookies.clear()  # as a browser withholds it, coming from the sign-on's site
            client.get("/d/queue", headers={"Sec-Fetch-Site": "cross-site"})
            client.answer(client.send_form("next"), "reject")
    assert project.query("SELECT actor FROM runs WHERE kind = 'review'") == [("zoë@example.org",)]
    with Desk(project, *options, "127.0.0.2", "--default-role", "viewer") as desk:
        claimed = headers | {"X-Forwarded-For": "127.0.0.2"}
        with desk.client(headers=claimed) as client:
            assert client.page("queue").status_code == 401


def self_signed(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    times = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, *times)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(private + signed.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


def test_under_https_the_cookie_is_secure(tmp_path):
    certificate = self_signed(tmp_path / "desk.pem")
    trusting = ssl.create_default_context(cafile=certificate)
    trusting.check_hostname = False
    with (
        Desk(decided(tmp_path), "--certificate", certificate) as desk,
        desk.client(True, verify=trusting) as client,
    ):
        assert desk.link.startswith("https://") and field(client.page("queue"), "token")
        assert [cookie.secure for cookie in client.cookies.jar] == [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "needs accounts or a proxy"),
        ({"user_header": "X-User"}, "anyone could send the header"),
        ({"user_header": "X-User", "trusted_proxies": ["127.0.0.1"]}, "would have a role"),
        ({"trusted_proxies": ["*"]}, "--trusted-proxy"),
        ({"allow_hosts": ["*"]}, "not a host's name"),
        ({"users": "misspelt.json"}, "holds no account"),
        ({"certificate": "d.3wd"}, "cannot be used"),
        ({}, "there is no ledger"),
    ],
)
def test_a_desk_that_would_be_unsafe_or_useless_does_not_open(
    project, monkeypatch, options, message
):
    monkeypatch.chdir(project.define(SPEC, ITEMS).folder)
    with pytest.raises(threeway.ThreewayError, match=message):
        threeway.desk(project.spec, **options)


def test_a_ledger_without_its_spec_gets_no_desk(tmp_path):
    with pytest.raises(threeway.ThreewayError, match="is no spec"):
        threeway.desk(decided(tmp_path).ledger)
