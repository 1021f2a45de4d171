"""Gives parts of a run to the workers of a Dask cluster, which write and hash their own rows."""

import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from threeway.engine import cluster_tasks
from threeway.ledger import Ledger, WrittenFile, parquet_files, sha256_of
from threeway.options import Cluster
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.sql.pipeline import over

# More parts than workers, so that a slow or a lost worker holds up only a little.
_PARTS_PER_WORKER = 2
# Left to itself, a scheduler serves its status pages on every interface.
ON_LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


class DaskWorkers:
    """A cluster's workers, during one run."""

    def __init__(self, client: Any, ledger: Ledger, shared: Path, wait: float) -> None:
        self._client, self._ledger, self._shared, self._wait = client, ledger, shared, wait
        threads = list(client.nthreads().values())
        self.parts, self._threads = _PARTS_PER_WORKER * len(threads), min(threads)
        for theirs in self._on_each(cluster_tasks.versions):
            if theirs != cluster_tasks.VERSIONS:
                message = f"a worker has {theirs}, but this run has {cluster_tasks.VERSIONS}"
                raise ThreewayError(message, "nothing was committed")

    def can_read(self, paths: Sequence[Path]) -> bool:
        """Whether each of them has these very files."""
        names = [str(path.absolute()) for path in paths]
        ours = cluster_tasks.identify(names)
        return all(theirs == ours for theirs in self._on_each(cluster_tasks.identify, names))

    def write(self, queries: Sequence[str]) -> list[WrittenFile]:
        """Write the rows of each query, which may read the stored inputs, beside the ledger."""
        folder = self._ledger.database.scratch_file("")
        folder.mkdir()
        views = folder / "views.sql"
        views.write_text(self._ledger.views_for_workers(folder), encoding="utf-8")
        return self._write(queries, folder, str(views))

    def apply(self, subjects: str, plan: str) -> str:
        """A query for a plan's rows. The subjects go out through the shared folder."""
        folder = Path(mkdtemp(dir=self._shared))
        self._ledger.database.run(
            f"""COPY (SELECT *, item % {self.parts} AS share FROM ({subjects}))
            TO {sql.literal(str(folder))} (FORMAT parquet, PARTITION_BY share)"""
        )
        shares = [sorted(share.iterdir()) for share in folder.iterdir()]
        files = self._write([over(f"FROM {parquet_files(one)}", plan) for one in shares], folder)
        if not files:
            return over(subjects, plan)
        return f"FROM {parquet_files([file.path for file in files])} ORDER BY item"

    def _write(
        self, queries: Sequence[str], folder: Path, views: str | None = None
    ) -> list[WrittenFile]:
        futures = []
        for number, query in enumerate(queries):
            script = folder / f"{number}.sql"
            script.write_text(query, encoding="utf-8")
            futures.append(
                self._client.submit(cluster_tasks.write_part, str(script), views, self._threads)
            )
        return [file for future in futures for file in self._result(future)]

    def _result(self, future: Any) -> list[WrittenFile]:
        """Dask gives a lost worker's part to another, so only a cluster with none left fails."""
        with _reporting_failure():
            while not _is_done(future):
                self._client.wait_for_workers(1, timeout=self._wait)
            result: list[WrittenFile] | str = future.result()
        if isinstance(result, str):
            raise ThreewayError(result, "nothing was committed")
        return result

    def _on_each(self, function: Any, *arguments: Any) -> list[Any]:
        with _reporting_failure():
            answers = self._client.run(function, *arguments, on_error="return").values()
        return [answer for answer in answers if not isinstance(answer, OSError)]  # one was lost


@contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask has no one base for a lost scheduler, worker or task
        message = f"the cluster failed: {type(error).__name__}: {error}"
        raise ThreewayError(message, "nothing was committed") from None


@contextmanager
def connected(
    cluster: Cluster, ledger: Ledger, wait: float, client_type: type | None
) -> Iterator[DaskWorkers]:
    """Connect to a cluster. Workers that see the ledger's folder write its segments meanwhile.

    `client_type` stands in for Dask's client, to make each part a Prefect task.
    """
    with ExitStack() as stack:
        probe = ledger.database.scratch_file("")
        probe.touch()
        parent = Path(cluster.shared or probe.parent).absolute()
        shared = stack.enter_context(_shared_folder(parent, ledger.path))
        client = _connect(cluster.address, shared, max(wait, 1), client_type, stack)
        workers = DaskWorkers(client, ledger, Path(shared), max(wait, 1))
        if workers.can_read([probe]):
            ledger.storage.workers = workers
            stack.callback(setattr, ledger.storage, "workers", None)
        yield workers


def _shared_folder(parent: Path, ledger: Path) -> "TemporaryDirectory[str]":
    """It is named after the ledger, whose lock is held, so what a killed run left can go."""
    prefix = f"threeway-{sha256_of(f'{socket.gethostname()}:{ledger.resolve()}')[:16]}-"
    for left in parent.glob(f"{prefix}*"):
        shutil.rmtree(left, ignore_errors=True)
    return TemporaryDirectory(prefix=prefix, dir=parent)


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


def _is_done(future: Any) -> bool:
    try:
        future.exception(timeout=1)
    except TimeoutError:
        return False
    return True
