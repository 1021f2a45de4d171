"""DuckDB must not write a plan's layers out in full, whatever a command builds around them."""

import pytest

import threeway
from tests.support import day

DOUBLING = "let x0 = score\n" + "".join(f"let x{n + 1} = (x{n} + x{n}) / 2\n" for n in range(50))
SPEC = f"""{DOUBLING}
losses cost {{
           | good    | bad
    accept | 0       | 6 * x50
    defer  | x50     | 2 * x50
    reject | 4 * x50 | 0
}}
stage screen when x50 > 0 {{
    evaluate chance of good x50
    thresholds from cost
}}
resolve {{
    when x50 > 0: review(priority: x50, show: [x50])
    after 9 days: min_cost(screen, cost)
}}
output file("out.csv") when x50 > 0 with [x50]
"""


@pytest.mark.timeout(120, method="thread")
def test_every_command_copes_with_lets_that_double(project):
    project.define(SPEC, "id,score\na,0.5\nb,0.9\n").run(1)
    project.write("items.csv", "id,score\na,0.6\n")
    assert project.run(2).events == 1
    assert threeway.queue(project.spec).items[0]["priority"] == 0.6
    assert threeway.diff(project.spec).unchanged == 2
    assert threeway.explain(project.spec, "a").events[-1].values["x50"] == 0.6
    assert project.cli("report", "--out", project.folder / "r.html").exit_code == 0
    threeway.reopen(project.spec, "b", reason="again", as_of=day(3))
    project.assert_sound()
