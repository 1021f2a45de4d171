"""A small ledger in which something happens at every step, and what its items went through."""

import threeway
from tests.support import day

SPEC = """
evidence bureau = file("bureau.csv") key id
outcomes later = file("later.csv") key id good when outcome = "repaid"
losses lending {
           | good       | bad
    accept | 0          | 6 * amount
    defer  | 1 * amount | 2 * amount
    reject | 4 * amount | 0
}
stage policy {
    reject when amount > 100 because "TOO_LARGE"
    defer when amount > 50 because "LARGE"
}
stage screen {
    evaluate chance of good chance
    thresholds from lending
}
stage bureau_check {
    evaluate bureau.rating
    accept >= 700
    reject <= 500
}
resolve {
    review()
    after 7 days: min_cost(screen, lending)
    after 20 days: reject because "EXPIRED"
}
"""
FIRST = """id,amount,chance
huge,200,0.9
large,60,0.9
sure,10,0.95
safe,20,0.85
overruled,1,0.9
poor,10,0.1
rated,10,0.5
middling,10,0.7
unrated,10,0.5
answered,10,0.5
"""
LATER = """id,outcome
sure,repaid
safe,defaulted
overruled,repaid
poor,repaid
rated,
middling,defaulted
large,defaulted
late,repaid
stranger,repaid
"""
MIN_COST = "after 7 days: min_cost(screen, lending)"
OUTCOMES = 'outcomes later = file("later.csv") key id good when outcome = "repaid"\n'
TWO = "id,score\n0042,0.9\n43,0.9\n"


def lending(project):
    project.define(SPEC, FIRST).run(on=1)
    project.write("bureau.csv", "id,rating\nrated,750\nmiddling,600\n")
    project.run(on=2)
    answers = "id,decision,reason\nanswered,accept,\noverruled,reject,knows the family\n"
    answers = project.write("answers.csv", answers)
    threeway.review(project.spec, answers, by="a", override=True, as_of=day(3))
    project.run(on=8)
    project.write("items.csv", "id,amount,chance\nlate,5,0.5\n")
    project.run(on=21)
    project.run(on=23)
    project.write("later.csv", LATER)
    return project


def report_of(project, **options):
    return threeway.report(project.spec, out=project.folder / "report.html", **options)


def page_of(project):
    return (project.folder / "report.html").read_text(encoding="utf-8")
