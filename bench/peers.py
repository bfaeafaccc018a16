"""Other loaders, each in a new process. Their imports and set-up are not timed."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

from measure import Cost, Load, peak_bytes

Copy = Callable[[], object]
Peer = Callable[[str, Path], Copy]
"""Prepares to copy `orders` from a MySQL URL into a folder."""


def load(peer: Peer, url: str, folder: Path) -> Load:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        cost = process.submit(_timed, peer, url, folder).result()
    return Load(cost, list(folder.rglob("*.parquet")))


def _timed(peer: Peer, url: str, folder: Path) -> Cost:
    copy = peer(url, folder)
    started, cpu_before = time.perf_counter(), time.process_time()
    copy()
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_before
    return Cost(seconds, cpu_seconds, peak_bytes(os.getpid()))


def connectorx_to_delta(url: str, folder: Path) -> Copy:
    import connectorx
    import deltalake
    import pyarrow  # noqa: F401 (ConnectorX would import it on the clock)

    cores = len(os.sched_getaffinity(0))

    def copy() -> None:
        table = connectorx.read_sql(
            url,
            "SELECT * FROM orders",
            partition_on="order_id",
            partition_num=cores,
            return_type="arrow",
        )
        deltalake.write_deltalake(folder, table)

    return copy


def duckdb_to_parquet(url: str, folder: Path) -> Copy:
    import duckdb
    import duckdb_extensions

    address = urlsplit(url)
    engine = duckdb.connect(config={"preserve_insertion_order": False})
    engine.execute("SET enable_progress_bar = false")
    duckdb_extensions.import_extension("mysql_scanner", con=engine)
    engine.load_extension("mysql_scanner")
    settings = {
        "host": address.hostname,
        "port": address.port or 3306,
        "user": unquote(address.username or ""),
        "database": address.path.lstrip("/"),
        "ssl_mode": "disabled",
    }
    os.environ["MYSQL_PWD"] = unquote(address.password or "")
    pairs = " ".join(f"{key}={value}" for key, value in settings.items())
    engine.execute(f"ATTACH '{pairs}' AS shop (TYPE mysql, READ_ONLY)")
    return lambda: engine.execute("COPY shop.orders TO ?", [str(folder / "orders.parquet")])


def dlt_to_delta(url: str, folder: Path) -> Copy:
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt
    from dlt.sources.sql_database import sql_table

    address = urlsplit(url)._replace(scheme="mysql+pymysql", query="ssl_disabled=true")
    orders = sql_table(address.geturl(), "orders", backend="pyarrow", chunk_size=100_000)
    pipeline = dlt.pipeline(
        "orders",
        # Beside the folder, as it keeps a second copy of the rows.
        pipelines_dir=str(folder.with_name("dlt-state")),
        destination=dlt.destinations.filesystem(str(folder)),
    )
    return lambda: pipeline.run(orders, table_format="delta")
