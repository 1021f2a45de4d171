"""What the tests of the desk's work share."""

from tests.support import SCREEN
from threeway.ledger import reading
from threeway.options import Resources
from threeway.reviews.approvals import Reviewer
from threeway.reviews.backlog import ReviewBacklog
from threeway.reviews.desk import Candidate
from threeway.reviews.given_answers import answer_log

ANN, BOB, CY = (Reviewer(name, has_account=True) for name in ("ann", "bob", "cy"))
SUE = Reviewer("sue", has_account=True, is_supervisor=True)
TWO_FOR_LARGE = (
    SCREEN
    + """resolve {
    when amount > 100: review(approvals: 2, reasons: ["Income verified", "Forged"])
    review(show: [amount])
    after 5 days: reject
}
output changes file("changes/{run}.csv")
"""
)
ITEMS = "id,score,amount\na,0.5,1\nb,0.5,2\nlarge,0.5,500\nsure,0.9,900\n"


def opened(project):
    return reading(project.ledger, None, Resources())


def queued(project):
    """The queue's items by id, as a page would have them."""
    with opened(project) as ledger:
        rows = ledger.database.rows(ReviewBacklog(ledger).rows(["key_1", "event", "approvals"]))
    return {key: Candidate((key,), event, approvals) for key, event, approvals in rows}


def sealed(project, columns="reviewer, decision, effect"):
    with opened(project) as ledger:
        query = f"SELECT {columns} FROM {answer_log(ledger)} ORDER BY run, place"
        return ledger.database.rows(query)
