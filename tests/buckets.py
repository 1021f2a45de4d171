"""Object stores on 127.0.0.1: moto for S3 and an emulator for Google's, behind a faulty relay."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from itertools import count
from urllib.parse import quote, unquote

import httpx
import pytest

from tests.servers import free_port, require
from tests.waiting import eventually

KEY, SECRET, TOKEN = "AKIAMADEUPFORTESTS00", "made-up-secret-8f3a1c", "made-up-token-51be07"
_NOWHERE = "http://127.0.0.1:1"
_SERVERS = {
    "s3": ("moto", "-m moto.server -H 127.0.0.1 -p {}"),
    "gs": ("gcp_storage_emulator", "-m gcp_storage_emulator start -M --host 127.0.0.1 --port {}"),
}
_ENDPOINTS = {"s3": "AWS_ENDPOINT_URL", "gs": "STORAGE_EMULATOR_HOST"}
_NUMBERS = count(1)
_NO_FILES = tempfile.TemporaryDirectory()


def isolate_clients():
    """Give every client made-up keys and a loopback endpoint, before any library is imported.

    botocore asks the instance's metadata service, or a container's, unless it is told not to, and
    its `auto` defaults ask for the region. google-auth and gcsfs's telemetry ask Google's, and
    gcsfs asks Google when a raw token expires.
    """
    theirs = ("AWS_", "BOTO_", "GOOGLE_", "GCE_", "GCSFS_", "CLOUDSDK_", "FSSPEC_", "S3FS_")
    for name in [name for name in os.environ if name.startswith(theirs)]:
        del os.environ[name]
    absent = os.path.join(_NO_FILES.name, "absent")  # noqa: PTH118
    os.environ.update(
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=_NOWHERE,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_MAX_ATTEMPTS="1",  # under s3fs, which tries five times
        AWS_CONFIG_FILE=absent,
        AWS_SHARED_CREDENTIALS_FILE=absent,
        BOTO_CONFIG=absent,
        CLOUDSDK_CONFIG=absent,
        FSSPEC_CONFIG_DIR=absent,
        FSSPEC_GS_TOKEN=TOKEN,
        FETCH_RAW_TOKEN_EXPIRY="false",
        STORAGE_EMULATOR_HOST=_NOWHERE,
        NO_GCE_CHECK="true",
        GCSFS_NO_TELEMETRY="1",
        no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    )


class _Relayed(BaseHTTPRequestHandler):
    """Passes a request on, unless its bucket's `fault` has something else in store for it."""

    protocol_version = "HTTP/1.1"  # for `Expect: 100-continue`

    def relay(self):
        bucket, self.close_connection = self.server.bucket, True
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {unquote(self.path)}"
        if self.command == "POST":  # Google's client names the object in the body
            request += " " + "".join(re.findall(r'"name": "(.*?)"', body[:500].decode("latin-1")))
        bucket.requests.append(request)
        fault = bucket.fault(request) or bucket.outage(body)
        if fault == "drop":
            return None
        if isinstance(fault, int):
            return self.answer(fault, *bucket.complaint(fault))
        upstream = http.client.HTTPConnection("127.0.0.1", bucket.port)
        headers = {name: text for name, text in self.headers.items() if name.lower() != "expect"}
        page = "&max-keys=3" * ("list-type=2" in self.path)  # so that most listings have several
        upstream.request(self.command, self.path + page, body, headers)
        answer = upstream.getresponse()
        content = answer.read()
        upstream.close()
        if callable(fault):
            fault()
        elif fault != "lose answer":
            self.answer(answer.status, dict(answer.getheaders()), content, fault == "cut")
        return None

    def answer(self, status, headers, content, is_cut=False):
        headers = {name.title(): text for name, text in headers.items()}
        self.send_response_only(status)
        length = {} if self.command == "HEAD" else {"Content-Length": len(content)}
        for name, text in (headers | length | {"Connection": "close"}).items():
            self.send_header(name, text)
        with suppress(OSError):  # its client may have been killed
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content[: len(content) // 2] if is_cut else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def log_message(self, *_):
        pass


class TestBucket:
    """A new bucket. Its own methods go past the relay, and use none of the product's libraries."""

    __test__ = False

    def __init__(self, scheme, port):
        self.scheme, self.port, self.name = scheme, port, f"loans-{next(_NUMBERS)}"
        self.url, self.requests = f"{scheme}://{self.name}", []
        self.fault, self.cut, self._struck = lambda _: None, None, (None, None)
        signed = {"Authorization": f"AWS {KEY}:made-up"}  # moto checks only that there is one
        self._client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=signed, trust_env=False, timeout=60
        )
        if scheme == "s3":
            self._client.put(f"/{self.name}").raise_for_status()
        else:
            self._client.post("/storage/v1/b", json={"name": self.name}).raise_for_status()

    def _path(self, key):
        objects = f"/{self.name}" if self.scheme == "s3" else f"/storage/v1/b/{self.name}/o"
        return f"{objects}/{quote(key, safe='/' * (self.scheme == 's3'))}".removesuffix(
            "/" * (not key)
        )

    def put(self, key, content):
        headers = {"Content-Type": "application/octet-stream"}
        if self.scheme == "s3":
            answer = self._client.put(self._path(key), content=content, headers=headers)
        else:
            path, query = f"/upload{self._path('')}", {"uploadType": "media", "name": key}
            answer = self._client.post(path, params=query, content=content, headers=headers)
        answer.raise_for_status()

    def get(self, key):
        query = {} if self.scheme == "s3" else {"alt": "media"}
        return self._client.get(self._path(key), params=query).raise_for_status().content

    def remove(self, key):
        self._client.delete(self._path(key)).raise_for_status()

    def keys(self):
        listing = self._client.get(self._path("")).raise_for_status()
        if self.scheme == "s3":
            return sorted(re.findall("<Key>(.*?)</Key>", listing.text))
        return sorted(item["name"] for item in listing.json().get("items", []))

    def is_download(self, request):
        return request.startswith("GET") and not self.is_listing(request)

    def is_listing(self, request):
        return bool(re.match(rf"GET \S*/{self.name}(/o)?/?(\?|$)", request))

    def is_upload(self, request):
        return request.startswith(("PUT", "POST"))

    def fetched(self):
        """The keys that were asked for since the last call."""
        requests, self.requests[:] = list(filter(self.is_download, self.requests)), []
        return sorted({re.split(rf"/{self.name}/(?:o/)?|\?", one)[1] for one in requests})

    def fail(self, is_meant, fault, times=10**6):
        """`fault` is a status, `drop`, `cut`, `lose answer`, or a function to call in its place."""
        struck = count()
        self.fault = lambda request: fault if is_meant(request) and next(struck) < times else None

    def outage(self, body):
        """Where `cut` is as a database's proxy has it. It lasts, since a client would retry."""
        if self.cut and self._struck[0] is not self.cut and (when := self.cut(body, False)):
            self._struck = self.cut, {"before": "drop", "after": "lose answer"}[when]
        return self._struck[1] if self._struck[0] is self.cut else None

    def mend(self):
        self.fault = lambda _: None

    def complaint(self, status):
        """An error as the store words it, which quotes the credentials."""
        said = f"{KEY} {SECRET} {TOKEN}"
        if self.scheme == "gs":
            return {}, json.dumps({"error": {"code": status, "message": said}}).encode()
        code = {403: "AccessDenied", 503: "SlowDown"}.get(status, "InternalError")
        return {}, f"<Error><Code>{code}</Code><Message>{said}</Message></Error>".encode()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def object_servers(tmp_path_factory):
    """Gives the port of a scheme's server, which starts when it is first asked for."""
    ports, processes = {}, []

    def port_of(scheme):
        if scheme not in ports:
            package, words = _SERVERS[scheme]
            require(find_spec(package), package)
            port, log = free_port(), tmp_path_factory.mktemp(scheme) / "server.log"
            with log.open("w") as file:
                command = [sys.executable, *words.format(port).split()]
                processes.append(
                    subprocess.Popen(command, cwd=log.parent, stdout=file, stderr=file)
                )
            eventually(lambda: _listens(port), context=log.read_text)
            ports[scheme] = port
        return ports[scheme]

    yield port_of
    for process in processes:
        process.kill()
        process.wait()


@contextmanager
def new_bucket(scheme, port):
    """A bucket that this process, and those that it starts, reach through a relay."""
    relay = ThreadingHTTPServer(("127.0.0.1", 0), _Relayed)
    relay.bucket = TestBucket(scheme, port)
    threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
    with relay, pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as cache:
        patch.setenv(_ENDPOINTS[scheme], f"http://127.0.0.1:{relay.server_port}")
        patch.setenv("XDG_CACHE_HOME", cache)
        try:
            yield relay.bucket
        finally:
            relay.shutdown()


@pytest.fixture(params=_SERVERS)
def bucket(request, object_servers):
    with new_bucket(request.param, object_servers(request.param)) as made:
        yield made


only_s3 = pytest.mark.parametrize("bucket", ["s3"], indirect=True)
