"""The benchmark's work, as each peer would do it.

    python peers.py duckdb|polars|pandas|zen ITEMS OUT

Each reads 8 columns, applies two knock-outs, a logistic score and losses that differ by row, and
stores the inputs with the decisions. None keeps a queue or an audit trail.
"""

import sys

QUERY = """
WITH scored AS (
    SELECT *, 1 / (1 + exp(-(2.2 - 2.5 * used - 0.3 * arrears + 0.004 * tenure
        - 0.5 * amount / income + CASE WHEN housing = 'own' THEN 0.4 ELSE 0 END))) AS score
    FROM {items}
), priced AS (
    SELECT *, (1 - score) * 0.6 * amount AS if_accepted, score * 0.2 * amount AS if_rejected,
        50 + 0.1 * amount AS if_deferred
    FROM scored
)
SELECT * EXCLUDE (if_accepted, if_rejected, if_deferred),
    CASE WHEN age < 21 OR arrears > 4 THEN 'reject'
        WHEN if_accepted <= least(if_rejected, if_deferred) THEN 'accept'
        WHEN if_rejected <= if_deferred THEN 'reject' ELSE 'defer' END AS decision,
    CASE WHEN age < 21 THEN 'UNDER_AGE' WHEN arrears > 4 THEN 'ARREARS' END AS reason
FROM priced
"""


def with_duckdb(items, out):
    import duckdb

    with duckdb.connect(out) as database:
        database.execute(f"CREATE TABLE decisions AS {QUERY.format(items=repr(items))}")


def with_polars(items, out):
    import polars as pl

    c = pl.col
    odds = 2.2 - 2.5 * c.used - 0.3 * c.arrears + 0.004 * c.tenure - 0.5 * c.amount / c.income
    odds += (c.housing == "own") * 0.4
    accept, reject = (1 - c.score) * 0.6 * c.amount, c.score * 0.2 * c.amount
    defer = 50 + 0.1 * c.amount
    young, behind = c.age < 21, c.arrears > 4
    decision = (
        pl.when(young | behind)
        .then(pl.lit("reject"))
        .when((accept <= reject) & (accept <= defer))
        .then(pl.lit("accept"))
        .when(reject <= defer)
        .then(pl.lit("reject"))
        .otherwise(pl.lit("defer"))
    )
    reason = pl.when(young).then(pl.lit("UNDER_AGE")).when(behind).then(pl.lit("ARREARS"))
    scored = pl.scan_parquet(items).with_columns(score=1 / (1 + (-odds).exp()))
    scored.with_columns(decision=decision, reason=reason).sink_parquet(out)


def with_pandas(items, out):
    import numpy as np
    import pandas as pd

    t = pd.read_parquet(items)
    odds = 2.2 - 2.5 * t.used - 0.3 * t.arrears + 0.004 * t.tenure - 0.5 * t.amount / t.income
    t["score"] = 1 / (1 + np.exp(-(odds + (t.housing == "own") * 0.4)))
    accept, reject = (1 - t.score) * 0.6 * t.amount, t.score * 0.2 * t.amount
    defer = 50 + 0.1 * t.amount
    young, behind = t.age < 21, t.arrears > 4
    conditions = [young | behind, accept <= np.minimum(reject, defer), reject <= defer]
    t["decision"] = np.select(conditions, ["reject", "accept", "reject"], "defer")
    t["reason"] = np.select([young, behind], ["UNDER_AGE", "ARREARS"], None)
    t.to_parquet(out)


ZEN_EXPRESSIONS = {
    "score": "1 / (1 + 2.718281828459045 ^ (-(2.2 - 2.5 * used - 0.3 * arrears + 0.004 * tenure"
    " - 0.5 * amount / income + (housing == 'own' ? 0.4 : 0))))",
    "a": "(1 - $.score) * 0.6 * amount",
    "r": "$.score * 0.2 * amount",
    "d": "50 + 0.1 * amount",
    "reason": "age < 21 ? 'UNDER_AGE' : (arrears > 4 ? 'ARREARS' : null)",
    "decision": "(age < 21 or arrears > 4) ? 'reject' : (($.a <= $.r and $.a <= $.d) ? 'accept'"
    " : ($.r <= $.d ? 'reject' : 'defer'))",
}


def with_zen(items, out):
    import pyarrow as pa
    import pyarrow.parquet as pq
    import zen

    lines = [{"id": key, "key": key, "value": value} for key, value in ZEN_EXPRESSIONS.items()]
    nodes = [
        {"id": "in", "name": "in", "type": "inputNode"},
        {"id": "x", "name": "x", "type": "expressionNode", "content": {"expressions": lines}},
        {"id": "out", "name": "out", "type": "outputNode"},
    ]
    edges = [{"id": a + b, "sourceId": a, "targetId": b} for a, b in (("in", "x"), ("x", "out"))]
    model = {"nodes": nodes, "edges": edges}
    engine = zen.ZenEngine({"loader": {"type": "static", "content": {"loans": model}}})
    table = pq.read_table(items)
    results = []
    for batch in table.to_batches(10_000):
        requests = [{"key": "loans", "context": row} for row in batch.to_pylist()]
        results += [answer["data"]["result"] for answer in engine.evaluate_batch(requests)]
    for name in ("score", "decision", "reason"):
        table = table.append_column(name, pa.array([result.get(name) for result in results]))
    pq.write_table(table, out)


if __name__ == "__main__":
    globals()[f"with_{sys.argv[1]}"](*sys.argv[2:])
