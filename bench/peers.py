"""Other loaders, each in a new process. Their imports and set-up are not timed."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import duckdb

from databases import Database, Mysql
from measure import Cost, Load, peak_bytes

Copy = Callable[[], object]
Peer = Callable[[Path], Copy]
"""Prepares a copy, which may write to the folder."""


def load(peer: Peer, folder: Path) -> Load:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        cost = process.submit(_timed, peer, folder).result()
    return Load(cost, list(folder.rglob("*.parquet")))


def _timed(peer: Peer, folder: Path) -> Cost:
    copy = peer(folder)
    started, cpu_before = time.perf_counter(), time.process_time()
    copy()
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_before
    return Cost(seconds, cpu_seconds, peak_bytes(os.getpid()))


def connectorx_to_delta(database: Database, table: str, folder: Path) -> Copy:
    import connectorx
    import deltalake
    import pyarrow  # noqa: F401 (ConnectorX would import it on the clock)

    cores = len(os.sched_getaffinity(0))

    def copy() -> None:
        rows = connectorx.read_sql(
            database.url,
            f"SELECT * FROM {table}",
            partition_on="order_id",
            partition_num=cores,
            return_type="arrow",
        )
        deltalake.write_deltalake(folder, rows)

    return copy


def duckdb_runs(statement: str, database: Database | None, folder: Path) -> Copy:
    """In the statement, the database is `shop`, and `{out}` a Parquet file or a folder to make."""
    engine = duckdb.connect(config={"preserve_insertion_order": False})
    engine.execute("SET enable_progress_bar = false")
    if database:
        database.attach(engine)
    out = folder / ("out" if "PARTITION_BY" in statement else "out.parquet")
    return lambda: engine.execute(statement.format(out=f"'{out}'"))


def pyarrow_from_csv(file: Path, encoding: str, folder: Path) -> Copy:
    from pyarrow import csv, parquet

    def copy() -> None:
        rows = csv.read_csv(
            file,
            csv.ReadOptions(encoding=encoding),
            convert_options=csv.ConvertOptions(strings_can_be_null=True),
        )
        parquet.write_table(rows, folder / "out.parquet")

    return copy


def dlt_to_delta(database: Mysql, table: str, folder: Path) -> Copy:
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt
    from dlt.sources.sql_database import sql_table

    address = urlsplit(database.url)._replace(scheme="mysql+pymysql", query="ssl_disabled=true")
    orders = sql_table(address.geturl(), table, backend="pyarrow", chunk_size=100_000)
    pipeline = dlt.pipeline(
        "orders",
        # Beside the folder, as it keeps a second copy of the rows.
        pipelines_dir=str(folder.with_name("dlt-state")),
        destination=dlt.destinations.filesystem(str(folder)),
    )
    return lambda: pipeline.run(orders, table_format="delta")
