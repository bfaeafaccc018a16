"""Headrace's turn: a new server each time, and the clock on `headrace sync run` alone."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import deltalake

from measure import Cost, Load, cpu_seconds, family, peak_bytes, reset_peak
from server import Step, serving
from tables import Column

FROM_WAREHOUSE: Step = ("odps", {"table": "loaded"})
TO_WAREHOUSE: Step = ("odps", {"table": "loaded", "truncate": True})


@dataclass(frozen=True)
class Job:
    columns: list[Column]
    reader: Step
    writer: Step = TO_WAREHOUSE
    source_url: str = ""
    """That of the data source `shop`."""
    partitioned_by: str = ""
    server_folder: Path | None = None
    """Where the server reads the files, in place of an upload."""
    before: list[tuple[Step, Step]] = field(default_factory=list)
    """Syncs to run off the clock."""
    server_variables: dict[str, str] = field(default_factory=dict)
    fetch_warehouse: Callable[[Path], None] | None = None
    """Copies a warehouse that is in a bucket to a folder, off the clock."""


def load(binary: Path, job: Job, folder: Path) -> Load:
    allowed = ["--allow-read", str(job.server_folder)] if job.server_folder else []
    with serving(binary, folder / "data", allowed, job.server_variables) as (server, client):
        if job.source_url:
            client.run("source", "add", "shop", job.source_url)
        columns = ", ".join(f"{column.name} {column.warehouse_type}" for column in job.columns)
        levels = f"PARTITIONED BY ({job.partitioned_by} STRING)" if job.partitioned_by else ""
        client.run("sql", f"CREATE TABLE loaded ({columns}) {levels}")
        for reader, writer in job.before:
            client.sync(reader, writer)
            for process in family(server):
                reset_peak(process)

        cpu_before = _all_cpu_seconds(server)
        started = time.perf_counter()
        client.sync(job.reader, job.writer, *(["--server-files"] if allowed else []))
        seconds = time.perf_counter() - started
        cpu = _all_cpu_seconds(server) - cpu_before
        cost = Cost(seconds, cpu, sum(map(peak_bytes, family(server))))

        if job.fetch_warehouse:
            job.fetch_warehouse(folder / "data" / "warehouse")
        # The files are those that the Delta log names, as any outside reader would find them.
        [log] = (folder / "data").glob("warehouse/*/_delta_log")
        return Load(cost, [Path(uri) for uri in deltalake.DeltaTable(log.parent).file_uris()])


def _all_cpu_seconds(server: int) -> float:
    """Of the server, its runners and the commands that have ended."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(map(cpu_seconds, family(server))) + commands.ru_utime + commands.ru_stime
