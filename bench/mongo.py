"""Times a MongoDB collection's load by Headrace and by PyMongo, and checks every value."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
from pyarrow import parquet
from pymongo import MongoClient

import peers
import product
from loads import OURS, Loader, Turn, print_table
from measure import Load, expect, positive
from tables import Column

Document = dict[str, Any]

CHUNK = 50_000
START = datetime(2027, 1, 1, tzinfo=UTC)
FIELDS = {
    "_id": ("BIGINT", pyarrow.int64()),
    "customer": ("BIGINT", pyarrow.int64()),
    "status": ("STRING", pyarrow.string()),
    "city": ("STRING", pyarrow.string()),
    "quantity": ("BIGINT", pyarrow.int64()),
    "total": ("DOUBLE", pyarrow.float64()),
    "is_gift": ("BOOLEAN", pyarrow.bool_()),
    "placed_at": ("TIMESTAMP", pyarrow.timestamp("us", "UTC")),
    "note": ("STRING", pyarrow.string()),
}
SCHEMA = pyarrow.schema([(name, arrow) for name, (_, arrow) in FIELDS.items()])


def main() -> None:
    options = parse_options()
    server = os.environ.get("HEADRACE_TEST_MONGODB_URL", "")
    if not server:
        sys.exit("MongoDB's URL is not set. Run `./x bench`, which starts the server.")
    name = f"bench_{secrets.token_hex(8)}"
    url = f"{server.rstrip('/')}/{name}?authSource=admin"
    client: MongoClient[Document] = MongoClient(url)
    print(f"TLS off, {len(os.sched_getaffinity(0))} cores, medians of {options.rounds} rounds.")
    try:
        for rows in options.rows:
            orders = client[name].orders
            orders.drop()
            with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
                expected = Path(folder) / "expected.parquet"
                with parquet.ParquetWriter(expected, SCHEMA) as writer:
                    for chunk in chunks(map(order, range(rows))):
                        writer.write_table(pyarrow.Table.from_pylist(chunk, SCHEMA))
                        orders.insert_many(chunk)
                turns = take_turns(url, checksum([expected]), options)
            print(f"\nMongoDB, {rows:,} documents\n")
            print_table(turns)
    finally:
        client.drop_database(name)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, nargs="+", default=[50_000, 2_000_000])
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def order(number: int) -> Document:
    mixed = number * 2_654_435_761 % (1 << 32)
    note = {"note": f"Leave at door {mixed:x}, ring twice"} if number % 4 else {}
    return {
        "_id": number,
        "customer": mixed % 200_000,
        "status": ["new", "paid", "shipped", "returned"][mixed % 4],
        "city": ["Hangzhou", "東京", "Zürich", "São Paulo", "Lagos"][mixed % 5],
        "quantity": mixed % 20 + 1,
        "total": mixed % 100_000 / 100,
        "is_gift": mixed % 7 == 0,
        "placed_at": START + timedelta(milliseconds=number * 37),
        **note,
    }


def chunks(documents: Iterator[Document]) -> Iterator[list[Document]]:
    while chunk := list(islice(documents, CHUNK)):
        yield chunk


def take_turns(url: str, expected: object, options: argparse.Namespace) -> dict[str, list[Turn]]:
    columns = [Column(f"`{name}`", "", kind, "") for name, (kind, _) in FIELDS.items()]
    reader = {"connector": "mongodb", "datasource": "shop", "table": "orders"}
    job = product.Job(columns, ("connector", {**reader, "column": list(FIELDS)}), source_url=url)
    loaders: dict[str, Loader] = {
        OURS: partial(product.load, options.binary.resolve(), job),
        "PyMongo and PyArrow": partial(peers.load, partial(pymongo_to_parquet, url)),
    }
    turns: dict[str, list[Turn]] = {name: [] for name in loaders}
    for number in range(options.rounds):
        for name in list(loaders)[:: -1 if number % 2 else 1]:
            with tempfile.TemporaryDirectory(dir=options.scratch) as temporary:
                folder = Path(temporary).resolve() / "load"
                folder.mkdir()
                os.sync()
                load: Load = loaders[name](folder)
                expect(checksum(load.files), expected)
                turns[name].append(Turn(load.cost, sum(it.stat().st_size for it in load.files)))
    return turns


def checksum(files: list[Path]) -> object:
    values = ", ".join(f"epoch_us({name})" if name == "placed_at" else name for name in FIELDS)
    query = f"SELECT count(*), sum(hash({values})::HUGEINT) FROM read_parquet(?)"
    return duckdb.execute(query, [[str(file) for file in files]]).fetchone()


def pymongo_to_parquet(url: str, folder: Path) -> Callable[[], None]:
    def copy() -> None:
        client: MongoClient[Document] = MongoClient(url)
        with client, parquet.ParquetWriter(folder / "out.parquet", SCHEMA) as writer:
            for chunk in chunks(client.get_default_database().orders.find()):
                writer.write_table(pyarrow.Table.from_pylist(chunk, SCHEMA))

    return copy


if __name__ == "__main__":
    main()
