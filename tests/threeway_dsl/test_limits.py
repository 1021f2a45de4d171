"""The limits that docs/language.md states, each in a process with a cap on its time and memory."""

import subprocess
import sys

import pytest

from tests.support import HEAD, THREEWAY

resource = pytest.importorskip("resource")

# Processor time does not stretch on a busy machine. A blow-up passes either cap by far.
SECONDS, BYTES = 60, 2**31
REFUSAL_SECONDS = 10


def capped(project, *words, seconds=SECONDS):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))

    command = [THREEWAY, words[0], project.spec, *words[1:]]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)


def rule(condition):
    return f"stage s {{\n accept when {condition}\n}}\n"


def nested(template, depth):
    text = "x"
    for _ in range(depth):
        text = template.format(text)
    return text


def doubling_lets(count):
    lets = "".join(f"let v{n + 1} = (v{n} + v{n}) / 2\n" for n in range(count))
    return f"let v0 = x\n{lets}{rule(f'v{count} >= 1')}"


# Each accepts x = 1.
WITHIN = {
    "2,000 rules": "stage s {\n"
    + "".join(f' reject when x = {n} because "R{n}"\n' for n in range(2, 2001))
    + " accept when x = 1\n}\n",
    "a sum of 300 terms": rule(" + ".join(f"{n} * x / x" for n in range(300)) + " = 44850"),
    "50 lets that each use the one before twice": doubling_lets(50),
    "2,000 patterns": rule(" or ".join(f'regexp_matches(x, "^{n}$")' for n in range(2000))),
    "100 brackets": rule(nested("({})", 100) + " = 1"),
    "100 guarded functions": rule(nested("least(1, {})", 100) + " = 1"),
    "100 cases": rule(nested("case when x > 0 then {} else 0 end", 100) + " = 1"),
    "100 stages": "".join(f"stage s{n} {{ reject when x = {n} }}\n" for n in range(2, 101))
    + rule("x = 1"),
    "1 MB, nearly all comments": rule("x = 1") + ("# " + "c" * 97 + "\n") * 9990,
}
BEYOND = {
    "over 1 MB": (rule("x = 1") + "#" * 1_000_000, "at most 1 MB"),
    "101 brackets": (rule(nested("({})", 101) + " = 1"), "more than 100 deep"),
    "100,000 open brackets": (rule("(" * 100_000), "more than 100 deep"),
    "50,000 nots": (rule("not " * 50_000 + "x"), "more than 100 deep"),
    "102 lets in a chain": (doubling_lets(102), "more than 100 deep"),
    "101 stages": ("".join(f"stage s{n} {{ accept when x }}\n" for n in range(101)), "at most 100"),
    "10,000 wrong lines": ("let = 1\n" * 10_000, "expected a name"),
}


@pytest.mark.parametrize("case", WITHIN)
def test_what_is_within_the_limits_works(project, case):
    body = WITHIN[case] + 'test "one" {\n x | expect\n 1 | accept\n}\n'
    project.define(body, "id,x\na,1\nb,\n")
    for command in ("check", "test", "run"):
        done = capped(project, command)
        assert done.returncode == 0, (command, done.stderr[-500:], done.stdout[-500:])
    assert project.decisions() == {"a": "accept", "b": "defer"}


@pytest.mark.parametrize("case", BEYOND)
def test_what_is_beyond_them_is_refused_quickly(project, case):
    body, cause = BEYOND[case]
    project.write("d.3wd", HEAD + body)
    done = capped(project, "run", seconds=REFUSAL_SECONDS)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr[-500:]
    assert len(done.stderr) < 20_000 and not project.ledger.exists()
