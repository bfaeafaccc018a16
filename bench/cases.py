"""What is timed: each case's data, Headrace's job and the peers' ways of doing the same."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import duckdb

import peers
import tables
from databases import Database, Mysql, Postgres
from measure import Load
from peers import Peer
from product import FROM_WAREHOUSE, TO_WAREHOUSE, Job
from server import Step
from tables import LONG_TEXT, ORDERS, WIDE, Checksum, Column


@dataclass(frozen=True)
class Case:
    title: str
    jobs: dict[str, Job]
    """Ratios are against the first."""
    peers: dict[str, Peer]
    expected: Checksum
    found: Callable[[Load], Checksum]
    prepare: Callable[[], None] = lambda: None


class Data:
    """Makes each case's data when it is first needed."""

    def __init__(self, mysql: Mysql, postgres: Postgres, folder: Path, rows: int) -> None:
        self.mysql, self.postgres, self.folder, self.rows = mysql, postgres, folder, rows

    def generate(self, table: str, columns: list[Column], rows: int) -> Checksum:
        self.mysql.generate(table, columns, max(rows, 100))
        return self.mysql.checksum(table, columns)

    @cached_property
    def orders(self) -> Checksum:
        return self.generate("orders", ORDERS, self.rows)

    @cached_property
    def csv(self) -> Path:
        file, _ = self.folder / "orders.csv", self.orders
        with duckdb.connect() as engine:
            self.mysql.attach(engine)
            engine.execute(f"COPY shop.orders TO '{file}'")
        return file

    @cached_property
    def postgres_orders(self) -> Checksum:
        self.postgres.fill("orders", ORDERS, self.csv)
        return self.orders

    def export(self, name: str, query: str, options: str = "FORMAT csv") -> Path:
        """Writes a query of the CSV file's rows, which it calls `orders`."""
        with duckdb.connect() as engine:
            engine.execute(f"CREATE VIEW orders AS FROM read_csv('{self.csv}')")
            engine.execute(f"COPY ({query}) TO '{self.folder / name}' ({options})")
        return self.folder / name


def in_files(columns: list[Column], load: Load) -> Checksum:
    with duckdb.connect() as engine:
        files = f"read_parquet({[str(file) for file in load.files]}, hive_partitioning = false)"
        return tables.checksum(engine, files, columns)


def _table(database: Database, table: str) -> Step:
    return database.plugin, {"datasource": "shop", "table": table}


def _from_database(database: Database, table: str, columns: list[Column], rows: Checksum) -> Case:
    return Case(
        f"{database.version()} to the warehouse",
        {"Headrace": Job(columns, _table(database, table), source_url=database.plain_url)},
        {
            "ConnectorX + delta-rs": partial(peers.connectorx_to_delta, database, table),
            "DuckDB": partial(peers.duckdb_runs, f"COPY shop.{table} TO {{out}}", database),
        },
        rows,
        partial(in_files, columns),
    )


def _from_files(data: Data, title: str, path: Path, **settings: str) -> Case:
    reader: Step = ("txtfile", {"path": str(path), "skipHeader": True, **settings})
    job = Job(ORDERS, reader, ("odps", {**TO_WAREHOUSE[1], "emptyAsNull": True}))
    statement = f"COPY (FROM read_csv('{path}', hive_partitioning = false)) TO {{out}}"
    return Case(
        f"{title} to the warehouse",
        {"Headrace": job},
        {"DuckDB": partial(peers.duckdb_runs, statement, None)},
        data.orders,
        partial(in_files, ORDERS),
    )


def _to_database(data: Data, database: Database) -> Case:
    rows = data.export("orders.parquet", "FROM orders", "FORMAT parquet")
    fill: Step = ("txtfile", {"path": str(rows), "fileFormat": "parquet"})
    job = Job(ORDERS, FROM_WAREHOUSE, _table(database, "copied"), database.plain_url)
    statement = f"INSERT INTO shop.copied FROM '{rows}'"
    return Case(
        f"The warehouse to {database.version()}",
        {"Headrace": replace(job, before=[(fill, TO_WAREHOUSE)])},
        {"DuckDB": partial(peers.duckdb_runs, statement, database)},
        data.orders,
        lambda _: database.checksum("copied", ORDERS),
        partial(database.create, "copied", ORDERS),
    )


def mysql(data: Data) -> Case:
    return _from_database(data.mysql, "orders", ORDERS, data.orders)


def postgres(data: Data) -> Case:
    return _from_database(data.postgres, "orders", ORDERS, data.postgres_orders)


def csv(data: Data) -> Case:
    case = _from_files(data, f"A CSV file of {data.csv.stat().st_size / 1e6:.0f} MB", data.csv)
    on_server = replace(case.jobs["Headrace"], server_folder=data.folder)
    return replace(case, jobs={**case.jobs, "Headrace, no upload": on_server})


def dlt(data: Data) -> Case:
    return replace(mysql(data), peers={"dlt": partial(peers.dlt_to_delta, data.mysql, "orders")})


def small(data: Data) -> Case:
    return _from_database(data.mysql, "few", ORDERS, data.generate("few", ORDERS, 100))


def tenfold(data: Data) -> Case:
    """For Headrace's memory."""
    (count, total), case = data.orders, postgres(data)
    query = " UNION ALL ".join(["SELECT * FROM orders"] * 10)
    data.postgres.run(f"CREATE TABLE tenfold AS {query}", "VACUUM ANALYZE tenfold", "CHECKPOINT")
    job = replace(case.jobs["Headrace"], reader=_table(data.postgres, "tenfold"))
    return replace(case, jobs={"Headrace": job}, peers={}, expected=(count * 10, total * 10))


def wide(data: Data) -> Case:
    case = _from_database(data.mysql, "wide", WIDE, data.generate("wide", WIDE, data.rows // 15))
    return replace(case, title=f"200 columns, {case.title}")


def long_text(data: Data) -> Case:
    rows = data.generate("texts", LONG_TEXT, data.rows // 100)
    case = _from_database(data.mysql, "texts", LONG_TEXT, rows)
    return replace(case, title=f"Text of 19 kB on average, {case.title}")


def gbk(data: Data) -> Case:
    file = data.folder / "gbk.csv"
    with data.csv.open(encoding="utf-8") as text, file.open("w", encoding="gb18030") as encoded:
        shutil.copyfileobj(text, encoded)
    case = _from_files(data, "CSV in GBK", file, encoding="GBK")
    return replace(case, peers={"PyArrow": partial(peers.pyarrow_from_csv, file, "gb18030")})


def gzip(data: Data) -> Case:
    file = data.export("orders.csv.gz", "FROM orders")
    return _from_files(data, "CSV in gzip", file, compress="gzip")


def many_files(data: Data) -> Case:
    query = f"SELECT *, (order_id - 1) * 1000 // {data.rows} AS part FROM orders"
    folder = data.export("parts", query, "FORMAT csv, PARTITION_BY part")
    return _from_files(data, "1,000 CSV files", folder / "*" / "*.csv")


def partitions(data: Data) -> Case:
    file = data.export("days.csv", "SELECT *, user_id % 365 AS day FROM orders")
    case = _from_files(data, "CSV of 365 interleaved partitions", file)
    job = case.jobs["Headrace"]
    job = replace(job, writer=("odps", {**job.writer[1], "partition": "day"}), partitioned_by="day")
    statement = f"COPY (FROM read_csv('{file}')) TO {{out}} (FORMAT parquet, PARTITION_BY day)"
    duck: Peer = partial(peers.duckdb_runs, statement, None)
    return replace(case, jobs={"Headrace": job}, peers={"DuckDB": duck})


def to_mysql(data: Data) -> Case:
    return _to_database(data, data.mysql)


def to_postgres(data: Data) -> Case:
    return _to_database(data, data.postgres)


MAIN = [mysql, postgres, csv, small]
SHAPES = [wide, long_text, gbk, gzip, many_files, partitions, to_mysql, to_postgres]
ALL = {case.__name__: case for case in [*MAIN, *SHAPES, tenfold, dlt]}
GROUPS = {"main": MAIN, "shapes": SHAPES} | {name: [case] for name, case in ALL.items()}
