"""A desk in a process of its own, clients of it, and a generated book of loans to review."""

import html
import json
import random
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import httpx

import threeway
from tests.support import Project

PROGRAM = (sys.executable, "-c", "from threeway.cli import main; main()")
PASSWORD = "a long password"
ROLES = {"viewer": "viewer", "first": "reviewer", "second": "reviewer", "supervisor": "supervisor"}
LOANS = """decision loans
items    applications = file("applications/*.csv") key id
evidence bureau       = file("bureau.csv") key id

let burden = round(amount / months / income, 2)

stage policy {
    reject when months > 72 because "TERM_TOO_LONG"
    defer when amount > 50_000 because "LARGE_LOAN"
}

stage screen {
    evaluate chance of good quality
    accept >= 0.85
    reject <= 0.35 because "LOW_SCORE"
}

stage affordability {
    evaluate burden + bureau.debt / income / 12
    accept <= 0.15
    reject >= 0.6 because "UNAFFORDABLE"
}

resolve {
    when amount > 50_000: review(
        approvals: 2,
        priority: amount / 1000,
        show: [amount, months, income, purpose],
        reasons: ["Income verified", "Collateral is enough", "Documents forged"]
    )
    review(
        priority: amount / 1000,
        show: [amount, months, income, purpose],
        reasons: ["Income verified", "Existing customer", "Debt too high"]
    )
    after 14 days: reject because "EXPIRED"
}

terms {
    limit = round(least(amount, income * 12), -2)
}

audit 0.05
"""
PURPOSES = ("car", "home repairs", "business", "education", "debt consolidation", "furniture")


def days_ago(days):
    return datetime.now(UTC) - timedelta(days)


class LoanBook(Project):
    """Applications that arrive in files, most of them with a report from the bureau."""

    def __init__(self, folder):
        super().__init__(folder)
        self.spec, self.ledger = self.write("loans.3wd", LOANS), self.folder / "loans.ledger.duckdb"
        self._random, self._count, self._reports = random.Random(1), 0, ["id,debt"]

    def receive(self, count, quality=(0.2, 1.0), reported=0.85):
        draw, rows = self._random, ["id,amount,months,income,purpose,quality"]
        for number in range(self._count, self._count + count):
            key, amount = f"L-{10001 + number}", round(draw.lognormvariate(9.7, 0.65), -2)
            months, income = draw.choice((24, 36, 48, 60)), draw.randrange(1800, 7000, 50)
            purpose, chance = draw.choice(PURPOSES), round(draw.uniform(*quality), 3)
            rows.append(f"{key},{amount},{months},{income},{purpose},{chance}")
            if draw.random() < reported:
                self._reports.append(f"{key},{draw.randrange(0, 14000, 100)}")
        self._count += count
        self.write(f"applications/{self._count:07}.csv", "\n".join(rows) + "\n")
        self.write("bureau.csv", "\n".join(self._reports) + "\n")
        return self


def add_accounts(project, roles=ROLES):
    for name, role in roles.items():
        users = project.folder / "threeway-users.json"
        threeway.users("add", name, role=role, password=PASSWORD, users=users)


class Desk:
    """`threeway desk`, on a free port of loopback."""

    def __init__(self, project, *options):
        self.log = project.folder / "desk.log"
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*PROGRAM, "desk", project.spec, "--json", *map(str, options)],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=project.folder,
            )
        lines = takewhile(lambda line: line != "}\n", self.process.stdout)
        self.told = json.loads("".join(lines) + "}")
        assert "url" in self.told, self.told
        self.link = self.told["url"]
        self.url, self.decision = self.link.rpartition("/")[0], self.told["decisions"][0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    @contextmanager
    def client(self, name=None, **options):
        """Signed in by name, or by the link for `True`."""
        options |= {"base_url": self.url, "follow_redirects": True, "timeout": 120}
        with Client(**options, trust_env=False) as client:
            client.decision = self.decision
            client.get(self.link if name is True else "/")
            if isinstance(name, str):
                client.send_form("/sign-in", name=name, password=PASSWORD).raise_for_status()
            yield client


class Client(httpx.Client):
    """Sends forms as a browser would, with the token of the last page that had one."""

    token = ""

    def send(self, *arguments, **options):
        response = super().send(*arguments, **options)
        self.token = field(response, "token") or self.token
        return response

    def page(self, name, **query):
        return self.get(f"/{self.decision}/{name}", params=query)

    def send_form(self, path, /, **form):
        path = path if path.startswith("/") else f"/{self.decision}/{path}"
        return self.post(path, data={"token": self.token} | form)

    def answer(self, page, decision, /, **form):
        """Fill in the form on an item's page."""
        hidden = {name: field(page, name) for name in ("event", "run", "seal", "audit")}
        target = html.unescape(re.search(r'id="answer"[^>]* action="(.*?)"', page.text)[1])
        return self.send_form(target, decision=decision, **hidden, **form)


def field(page, name):
    found = re.search(rf'type="hidden" name="{name}" value="(.*?)"', page.text)
    return html.unescape(found[1]) if found else ""


def text(page):
    """What a page says, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.text)).split())


def listed(page):
    """The keys in a page of the queue."""
    return list(map(html.unescape, re.findall(r'<th scope="row"><a [^>]*><bdi>(.*?)<', page.text)))
