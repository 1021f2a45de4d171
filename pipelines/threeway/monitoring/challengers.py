"""What each run's challenger said, worked out from its text and models in the ledger."""

from dataclasses import dataclass
from itertools import groupby

from threeway.audit.past_events import with_deferrals
from threeway.audit.past_plans import is_of
from threeway.engine.challenger import DETAIL, challenger_of
from threeway.ledger import Ledger, PastRuns, RunRecord, item_keys, schema
from threeway.monitoring.challenger_plans import challenger_plans
from threeway.monitoring.cohorts import EVERYONE, Cohorts
from threeway.monitoring.decided_values import DecidedValues
from threeway.monitoring.estimates import Estimate, OutcomeShare, proportion
from threeway.monitoring.known_outcomes import KnownOutcomes
from threeway.monitoring.realised_loss import MeanLoss, measure_loss
from threeway_core import sql
from threeway_core.compiler.stages import ERROR
from threeway_core.model.causes import Cause
from threeway_core.sql.pipeline import over
from threeway_core.values import WITHDRAWN

_MOST_EXAMPLES = 5
_UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class Disagreement:
    """The items that the spec decided one way, and the challenger another."""

    spec: str
    challenger: str
    items: int
    good: int
    bad: int
    examples: list[str]


@dataclass(frozen=True)
class Contest:
    """One text of the challenger against the spec, over the runs that had it."""

    path: str
    sha256: str
    first_run: int
    last_run: int
    compared: int
    undetermined: int  # it reads a value that the ledger could not give it
    failed: int  # it is wrong for the item, as with a chance above 1, or could not be fitted
    differs: Estimate | None
    disagreements: list[Disagreement]
    missing: dict[str, int]  # what it most often lacked, where it defers and the spec does not
    challenger_right: OutcomeShare | None  # where one accepted and the other rejected
    extra_loss: MeanLoss | None  # the challenger's less the spec's, where they differ


@dataclass(frozen=True)
class ChallengerLapse:
    """Runs in a row that went on without their challenger."""

    path: str
    problem: str
    first_run: int
    last_run: int


def lapses(runs: list[RunRecord]) -> list[ChallengerLapse]:
    """The stretches among these runs whose challenger was missing, wrong or unfittable."""
    found = []
    for detail, stretch in groupby(runs, lambda record: record.details.get(DETAIL, {})):
        if "problem" in detail:
            numbers = [record.run for record in stretch]
            found.append(
                ChallengerLapse(detail["path"], detail["problem"], numbers[0], numbers[-1])
            )
    return found


def challenger_texts(runs: list[RunRecord]) -> list[list[RunRecord]]:
    """The challenger's records of these runs, by its text. The text that was used last is last."""
    by_text: dict[str, list[RunRecord]] = {}
    for record in filter(None, map(challenger_of, runs)):
        by_text.setdefault(record.spec_sha256, []).append(record)
    return sorted(by_text.values(), key=lambda records: records[-1].run)


class ChallengerVerdicts:
    """What the spec and one text of the challenger made of each item that both were asked about.

    The challenger is asked whenever a run decided the item, on the same values and clock. Its
    first commitment stands, as a real one would, unless it has `reconsider`.
    """

    def __init__(self, ledger: Ledger, cohorts: Cohorts, runs: list[RunRecord]) -> None:
        self._ledger, self._database, self._runs = ledger, ledger.database, runs
        self._cohorts, past = cohorts, PastRuns(ledger)
        events = with_deferrals(
            self._database,
            f"""FROM {schema.log()} WHERE {is_of(runs)} AND decision != '{WITHDRAWN}'
                AND {cohorts.has_item}""",
        )
        said = self._database.temp_table(
            "SELECT 0::BIGINT AS event, '' AS said, '' AS lack LIMIT 0"
        )
        for plan, subjects in challenger_plans(past, runs, events):
            unseen = [(plan.has_cause(Cause.NOT_SEEN), f"'{_UNDETERMINED}'")]
            columns = {
                "said": sql.case(unseen, plan.outcome["decision"]),
                "lack": sql.case([(plan.has_cause(Cause.MISSING), plan.staged["reason"])]),
            }
            query = plan.select(columns, keep=["event"])
            self._database.run(f"INSERT INTO {said} {over(subjects, query)}")
        is_final = "false" if past.policy(runs[0]).reconsider else "said IN ('accept', 'reject')"
        self._table = self._database.temp_table(
            f"""SELECT item, arg_max(decision, event) AS ours, arg_max_null(lack, event) AS lack,
                coalesce(arg_min(said, event) FILTER ({is_final}), arg_max(said, event)) AS theirs
            FROM (SELECT item, event, decision, lack, coalesce(said, '{ERROR}') AS said
                FROM {events} LEFT JOIN {said} USING (event))
            GROUP BY item"""
        )
        self._compared = f"(FROM {self._table} WHERE theirs NOT IN ('{ERROR}', '{_UNDETERMINED}'))"

    def differing(self) -> dict[int, Estimate]:
        """By cohort, the share of the compared items on which the two differ."""
        rows = self._database.rows(
            f"""SELECT cohort, count(*) FILTER (ours != theirs), count(*)
            FROM {self._cohorts.spread(self._compared)} WHERE theirs IS NOT NULL GROUP BY cohort"""
        )
        return {cohort: proportion(differ, items) for cohort, differ, items in rows}

    def contest(self, outcomes: KnownOutcomes | None, values: DecidedValues | None) -> Contest:
        """The comparison, judged by the outcomes if there are any."""
        database, keys = self._database, schema.key_columns(len(self._runs[0].key_names))
        labels = outcomes.labels if outcomes else "(SELECT 0 AS item, true AS good LIMIT 0)"
        differing = f"(FROM {self._compared} LEFT JOIN {labels} USING (item) WHERE ours != theirs)"
        pairs = [
            Disagreement(*row)
            for row in database.rows(
                f"""SELECT ours, theirs, count(*),
                    count(*) FILTER (good), count(*) FILTER (NOT good),
                    arg_min(concat_ws(', ', {", ".join(keys)}), item, {_MOST_EXAMPLES})
                FROM {differing} JOIN {item_keys(self._ledger, len(keys))} USING (item)
                GROUP BY ALL ORDER BY 1, 2"""
            )
        ]
        extra_loss = None
        if outcomes and values and values.losses:
            cells = ", ".join(
                f"{values.loss('theirs', side)} - {values.loss('ours', side)} AS if_{side}"
                for side in ("good", "bad")
            )
            priced = f"""(SELECT {EVERYONE} AS cohort, good, NULL::DOUBLE AS chance, {cells}
                FROM {differing} JOIN {values.rows} USING (item))"""
            extra_loss = measure_loss(database, priced).get(EVERYONE)
        missing = database.rows(
            f"""SELECT lack, count(*) FROM {differing} WHERE theirs = 'defer' AND lack IS NOT NULL
            GROUP BY ALL ORDER BY 2 DESC, 1 LIMIT {_MOST_EXAMPLES}"""
        )
        counts = dict(database.rows(f"SELECT theirs, count(*) FROM {self._table} GROUP BY ALL"))
        undetermined, failed = counts.pop(_UNDETERMINED, 0), counts.pop(ERROR, 0)
        first, last, compared = self._runs[0], self._runs[-1], sum(counts.values())
        return Contest(
            path=last.details[DETAIL]["path"],
            sha256=last.spec_sha256,
            first_run=first.run,
            last_run=last.run,
            compared=compared,
            undetermined=undetermined,
            failed=failed,
            differs=proportion(sum(p.items for p in pairs), compared) if compared else None,
            disagreements=pairs,
            missing=dict(missing),
            challenger_right=_challenger_right(pairs),
            extra_loss=extra_loss,
        )


def _challenger_right(pairs: list[Disagreement]) -> OutcomeShare | None:
    opposed = [pair for pair in pairs if {pair.spec, pair.challenger} == {"accept", "reject"}]
    if not opposed:
        return None
    right = sum(pair.good if pair.challenger == "accept" else pair.bad for pair in opposed)
    known = sum(pair.good + pair.bad for pair in opposed)
    return OutcomeShare.of(right, known, sum(pair.items for pair in opposed))
