"""Reads loans from PostgreSQL, decides and writes back, beside pandas on the same server.

python -m tests.benchmarks.databases PEER_PYTHON [ROWS [LARGE_ROWS]]

PEER_PYTHON has pandas, SQLAlchemy, psycopg[binary], pyarrow and adbc-driver-postgresql.
At LARGE_ROWS only threeway runs, once, for its memory. The server has its default settings.
"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks import measure
from tests.benchmarks.workload import SPEC, day
from tests.postgres import running_postgres

LOANS = """SELECT setseed(0.5); CREATE TABLE loans AS
SELECT 'A' || lpad((n::bigint * 7919 % 1000000007)::text, 10, '0') AS id,
    (18 + random() * 59)::integer AS age, (15000 + random() * 85000)::numeric(12, 2) AS income,
    (500 + random() * 30000)::numeric(12, 2) AS amount, (random() * 5)::integer AS arrears,
    random() AS used, (random() * 399)::integer AS tenure,
    (ARRAY['own', 'rent', 'free'])[1 + n % 3] AS housing
FROM generate_series(1, {}) n; VACUUM ANALYZE loans"""

# The same decisions and the same columns, with no ledger.
PANDAS = """import sys, numpy as np, pandas as pd
if sys.argv[2] == "ADBC":
    from adbc_driver_postgresql.dbapi import connect
    database = connect(sys.argv[1])
else:
    from sqlalchemy import create_engine
    database = create_engine(sys.argv[1].replace("://", "+psycopg://"))
t = pd.read_sql("select id, age, income::float8, amount::float8, arrears, used, tenure, housing"
    " from loans", database)
odds = 2.2 - 2.5 * t.used - 0.3 * t.arrears + 0.004 * t.tenure - 0.5 * t.amount / t.income
score = 1 / (1 + np.exp(-(odds + (t.housing == "own") * 0.4)))
accept, reject, defer = (1 - score) * 0.6 * t.amount, score * 0.2 * t.amount, 50 + 0.1 * t.amount
young, behind = t.age < 21, t.arrears > 4
exits = [young | behind, accept <= np.minimum(reject, defer), reject <= defer]
decision, now = np.select(exits, ["reject", "accept", "reject"], "defer"), pd.Timestamp.now("UTC")
pd.DataFrame({
    "id": t.id, "decision": decision, "decided_by": np.where(young | behind, "policy", "screen"),
    "reason": np.select([young, behind], ["UNDER_AGE", "ARREARS"], None), "score": score,
    "waiting_for": pd.Series("bureau", t.index).where(decision == "defer"),
    "previous": pd.Series(None, t.index, "str"), "event": t.index + 1, "run": 1, "decided_at": now,
    "deferred_since": pd.Series(now, t.index).where(decision == "defer"),
}).to_sql("theirs", database, index=False, if_exists="replace")"""


def main(peer, rows=1_000_000, large=10_000_000):
    with running_postgres() as server, tempfile.TemporaryDirectory() as home:
        measure.ENVIRONMENT["DB"] = server.url
        spec = SPEC.format(items="", key="id", more="") + 'output sql(env("DB"), "risk.ours")\n'
        spec = spec.replace('file("")', 'sql(env("DB"), "loans")')
        run = [measure.THREEWAY, "run", "loans.3wd", "--as-of", day(0)]

        def afresh():
            server.psql(
                "DROP SCHEMA IF EXISTS risk CASCADE; DROP TABLE IF EXISTS theirs; CHECKPOINT"
            )
            measure.once(["find", home, "-mindepth", "1", "-delete"])
            Path(home, "bureau").mkdir()
            Path(home, "loans.3wd").write_text(spec)

        def totals(table):
            return server.psql(f"SELECT decision, count(*) FROM {table} GROUP BY 1 ORDER BY 1")

        server.psql(LOANS.format(rows))
        ours = measure.timed(run, home, afresh)
        decided = totals("risk.ours")
        measure.report(f"{rows:,} rows, the next run", measure.timed(run, home))
        for driver in "SQLAlchemy", "ADBC":
            theirs = measure.timed([peer, "-c", PANDAS, server.url, driver], home, afresh)
            assert totals("theirs") == decided
            measure.report(f"{rows:,} rows, a first run", ours, theirs, f"pandas with {driver}")
        if large:
            server.psql(f"DROP TABLE loans; {LOANS.format(large)}")
            afresh()
            measure.report(f"{large:,} rows, a first run", measure.once(run, home))
            server.psql("UPDATE loans SET age = age + 1 WHERE right(id, 2) = '00'")
            measure.report(f"{large:,} rows, after 1% changed", measure.once(run, home))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
