"""Applies a plan on a Dask cluster: the items go out by key hash, and the decisions come back.

Only paths travel through Dask. The rows and the plan are files in a folder that the workers share.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import duckdb

from threeway.engine.decision_queries import Apply
from threeway.ledger import schema
from threeway.options import Cluster
from threeway.sources.parts import path_literal
from threeway.version import VERSION
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over

# More shares than workers, so that a slow or a lost worker holds up only a little.
_SHARES_PER_WORKER = 2
# Left to itself, a scheduler serves its status pages on every interface.
ON_LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}
_VERSIONS = f"threeway {VERSION} and DuckDB {duckdb.__version__}"


def decide_share(folder: str, versions: str) -> str | None:
    """Decide one share, on a worker. Gives what went wrong, if anything, quoting no data."""
    if versions != _VERSIONS:
        return f"a worker has {_VERSIONS}, but this run has {versions}"
    share = Path(folder)
    if not share.is_dir():
        return f"a worker cannot see {share}"
    # The same share may be given out twice, so each attempt writes under a name of its own.
    attempt = share / f"{uuid.uuid4()}.attempt"
    try:
        plan = (share.parent / "plan.sql").read_text(encoding="utf-8")
        decided = over(_read(sorted(share.glob("*.parquet"))), plan)
        with Database() as database:
            database.run(f"COPY ({decided}) TO {sql.literal(str(attempt))} (FORMAT parquet)")
        attempt.replace(share / "decided")
    except (OSError, duckdb.Error) as error:
        return f"a worker failed with {type(error).__name__}"
    return None


def _read(paths: list[Path]) -> str:
    files = ", ".join(map(path_literal, paths))
    return f"FROM read_parquet([{files}], hive_partitioning = false)"


@contextmanager
def applying_on(
    cluster: Cluster, database: Database, key_count: int, wait: float, client_type: type | None
) -> Iterator[Apply]:
    """Connect to a cluster, and give the function that applies a plan on it.

    `client_type` stands in for Dask's client, to make each share a Prefect task.
    """
    with ExitStack() as stack:
        parent = Path(cluster.shared or database.scratch_file("").parent).absolute()
        shared = stack.enter_context(TemporaryDirectory(prefix="threeway-", dir=parent))
        client = _connect(cluster.address, shared, max(wait, 1), client_type, stack)
        count = _SHARES_PER_WORKER * len(client.nthreads())
        share = f"hash({', '.join(schema.key_columns(key_count))}) % {count}"

        def apply(subjects: str, plan: str) -> str:
            folder = Path(mkdtemp(dir=shared))
            database.run(
                f"""COPY (SELECT *, {share} AS share FROM ({subjects}))
                TO {sql.literal(str(folder))} (FORMAT parquet, PARTITION_BY share)"""
            )
            shares = sorted(folder.iterdir())
            if not shares:
                return over(subjects, plan)
            (folder / "plan.sql").write_text(plan, encoding="utf-8")
            futures = [client.submit(decide_share, str(path), _VERSIONS) for path in shares]
            _await(client, futures, max(wait, 1))
            # In the order that one process would write them, so that the seal is the same too.
            return f"{_read([path / 'decided' for path in shares])} ORDER BY item"

        yield apply


def _connect(
    address: str, scratch: str, wait: float, client_type: type | None, stack: ExitStack
) -> Any:
    from distributed import Client, LocalCluster

    target: Any = address
    if address == "local":
        local = LocalCluster(
            n_workers=os.cpu_count(),
            threads_per_worker=1,
            **ON_LOOPBACK,
            local_directory=scratch,
        )
        target = stack.enter_context(local)
    try:
        client = stack.enter_context((client_type or Client)(target, timeout=wait))
        client.wait_for_workers(1, timeout=wait)
    except (OSError, ValueError) as error:
        hint = "give a running scheduler that has workers, as in tcp://HOST:8786, or `local`"
        raise ThreewayError(f"the cluster at {address} cannot be used: {error}", hint) from None
    return client


def _await(client: Any, futures: list[Any], wait: float) -> None:
    """Dask gives a lost worker's share to another, so only a cluster with none left fails."""
    for future in futures:
        try:
            while not _is_done(future):
                client.wait_for_workers(1, timeout=wait)
            problem = future.result()
        except Exception as error:  # Dask has no one base for a lost scheduler, worker or task
            problem = f"the cluster failed: {type(error).__name__}: {error}"
        if problem:
            raise ThreewayError(problem, "nothing was committed")


def _is_done(future: Any) -> bool:
    try:
        future.exception(timeout=1)
    except TimeoutError:
        return False
    return True
