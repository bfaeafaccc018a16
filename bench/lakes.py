"""Times reads of Delta tables and partitioned Parquet folders on S3, beside plain Python."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote, urlencode, urlsplit

import deltalake
import duckdb
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet

import tables
from cases import Case
from loads import OURS, print_table, take_turns
from measure import Load, positive
from peers import Copy, Peer
from product import Job
from tables import Checksum, Column

REGION = "us-east-1"
DAYS = 30

# The values are in DuckDB's SQL.
ORDERS = [
    Column("order_id", "", "BIGINT", "i"),
    Column("user_id", "", "BIGINT", "(hash(i, 'u') % 1000000)::BIGINT"),
    Column("price", "", "DECIMAL(18,2)", "(hash(i, 'p') % 1000000 / 100)::DECIMAL(18,2)"),
    Column("discount", "", "DOUBLE", "IF(i % 4 > 0, hash(i, 'd') % 1000 / 1000, NULL)"),
    Column("status", "", "STRING", "['created', 'paid', 'shipped'][1 + (hash(i) % 3)::INT]"),
    Column("city", "", "STRING", "['杭州', 'Berlin', 'São Paulo', NULL][1 + i % 4]"),
    Column("email", "", "STRING", "'user' || hash(i, 'u') % 1000000 || '@example.com'"),
    Column("note", "", "STRING", "IF(i % 3 > 0, 'ref ' || md5(i::TEXT), NULL)"),
    Column("created", "", "DATETIME", "TIMESTAMP '2026-01-01' + to_seconds(7 * i)"),
    Column("dt", "", "STRING", f"'d' || i % {DAYS}"),
]


@dataclass(frozen=True)
class Bucket:
    """Every client is given its key and region, so none looks for the machine's own."""

    endpoint: str
    key: str
    secret: str
    name: str

    def files(self) -> pyarrow.fs.S3FileSystem:
        return pyarrow.fs.S3FileSystem(
            access_key=self.key,
            secret_key=self.secret,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
            allow_bucket_deletion=True,
        )

    def delta_options(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": REGION,
            "AWS_ALLOW_HTTP": "true",
        }

    def source_url(self) -> str:
        login = f"{quote(self.key, safe='')}:{quote(self.secret, safe='')}"
        return f"s3://{login}@{self.name}?{urlencode({'endpoint': self.endpoint})}"


def main() -> None:
    options = parse_options(__doc__, [10_000, 3_000_000])
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with new_bucket() as bucket, tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        for rows in options.rows:
            orders = generate(rows)
            expected = checksum_of(orders)
            for file_format, peer in [("delta", copy_delta), ("parquet", copy_folders)]:
                table = f"{file_format}_{rows}"
                write(orders, file_format, Path(folder) / table)
                upload(Path(folder) / table, bucket)
                keys = {"datasource": "shop", "object": [table], "fileFormat": file_format}
                job = Job(ORDERS, ("s3", keys | {"column": ["*"]}), source_url=bucket.source_url())
                title = f"{file_format} on S3, in {DAYS} partitions"
                python: dict[str, Peer] = {"Python": partial(peer, bucket, table)}
                report(Case(title, {OURS: job}, python, expected, found), options)


def parse_options(about: str, rows: list[int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, nargs="+", default=rows)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def report(case: Case, options: argparse.Namespace) -> None:
    turns = take_turns(case, options.binary.resolve(), options.rounds, options.scratch)
    print(f"\n{case.title}, {case.expected[0]:,} rows\n")
    print_table(turns)


def generate(rows: int) -> pyarrow.Table:
    values = ", ".join(f"{column.value} AS {column.name}" for column in ORDERS)
    with duckdb.connect() as engine:
        return pyarrow.table(engine.sql(f"SELECT {values} FROM range({rows}) AS numbers(i)"))


def checksum_of(orders: pyarrow.Table) -> Checksum:
    with duckdb.connect() as engine:
        engine.register("orders", orders)
        return tables.checksum(engine, "orders", ORDERS)


def found(load: Load) -> Checksum:
    with duckdb.connect() as engine:
        files = [str(file) for file in load.files]
        return tables.checksum(engine, f"read_parquet({files})", ORDERS)


@contextmanager
def new_bucket() -> Iterator[Bucket]:
    url = urlsplit(os.environ.get("HEADRACE_TEST_S3_URL", ""))
    if not (url.username and url.password):
        sys.exit("The S3 server's URL is not set. Run `./x bench`, which starts the servers.")
    endpoint, name = f"{url.scheme}://{url.hostname}:{url.port}", f"bench-{uuid.uuid4().hex}"
    bucket = Bucket(endpoint, unquote(url.username), unquote(url.password), name)
    bucket.files().create_dir(name)
    try:
        yield bucket
    finally:
        bucket.files().delete_dir(name)


def write(orders: pyarrow.Table, file_format: str, folder: Path) -> None:
    by_day = orders.sort_by([("dt", "ascending"), ("order_id", "ascending")]).combine_chunks()
    if file_format == "delta":
        deltalake.write_deltalake(folder, by_day, partition_by=["dt"])
    else:
        pyarrow.parquet.write_to_dataset(by_day, folder, ["dt"], min_rows_per_group=100_000)


def upload(folder: Path, bucket: Bucket) -> None:
    files = bucket.files()
    for file in filter(Path.is_file, folder.rglob("*")):
        with files.open_output_stream(f"{bucket.name}/{file.relative_to(folder.parent)}") as target:
            target.write(file.read_bytes())


def copy_delta(bucket: Bucket, table: str, folder: Path) -> Copy:
    def copy() -> None:
        uri, options = f"s3://{bucket.name}/{table}", bucket.delta_options()
        save(deltalake.DeltaTable(uri, storage_options=options).to_pyarrow_dataset(), folder)

    return copy


def copy_folders(bucket: Bucket, table: str, folder: Path) -> Copy:
    def copy() -> None:
        path, files = f"{bucket.name}/{table}", bucket.files()
        save(pyarrow.dataset.dataset(path, filesystem=files, partitioning="hive"), folder)

    return copy


def save(rows: pyarrow.dataset.Dataset, folder: Path) -> None:
    pyarrow.parquet.write_table(rows.to_table(), folder / "orders.parquet")


if __name__ == "__main__":
    main()
