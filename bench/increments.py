"""Times an increment that is merged into a large table, and checks every row afterwards."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import deltalake
import duckdb

import databases
import tables
from measure import expect, family, peak_bytes, positive, reset_peak, timed
from server import Client, serving
from tables import ORDERS

MIB = 1 << 20
JOB = {
    "type": "job",
    "version": "2.0",
    "steps": [
        {
            "stepType": "mysql",
            "category": "reader",
            "parameter": {"datasource": "shop", "table": "orders", "column": ["*"]},
        },
        {
            "stepType": "odps",
            "category": "writer",
            "parameter": {"table": "orders", "column": ["*"], "writeMode": "merge"},
        },
    ],
    "setting": {"increment": {"by": "cursor", "column": "update_time"}},
}

Change = Callable[[int], str]
"""The statement for a round, which stamps its rows with `@at`."""


def main() -> None:
    options = parse_options()
    urls = [os.environ.get(f"HEADRACE_TEST_{name}_URL", "") for name in ["MYSQL", "POSTGRES"]]
    if not all(urls):
        sys.exit("The databases' URLs are not set. Run `./x bench`, which starts the servers.")
    with (
        databases.created(*urls) as (mysql, _),
        tempfile.TemporaryDirectory(dir=options.scratch) as folder,
    ):
        print(f"Preparing {options.rows:,} orders", file=sys.stderr)
        mysql.generate("orders", ORDERS, options.rows)
        mysql.run("CREATE INDEX by_update ON orders (update_time)")
        data = Path(folder).resolve() / "data"
        with serving(options.binary.resolve(), data, []) as (server, client):
            client.run("source", "add", "shop", mysql.plain_url)
            columns = ", ".join(f"{column.name} {column.warehouse_type}" for column in ORDERS)
            client.run("sql", f"CREATE TABLE orders ({columns})")
            print(f"{options.changed:,} rows into {options.rows:,}, from {mysql.version()}\n")
            print("| Run | Seconds | Range | Peak MiB |\n|---|--:|--:|--:|")
            print_row("The first, of all rows", [take_turn(server, client)])
            for title, change in changes(options.rows, options.changed).items():
                turns = []
                for number in range(options.rounds):
                    latest = "SELECT MAX(update_time) + INTERVAL 1 HOUR INTO @at FROM orders"
                    mysql.run(latest, change(number))
                    turns.append(take_turn(server, client))
                expect(loaded(data), mysql.checksum("orders", ORDERS))
                print_row(title, turns)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, default=3_000_000)
    parser.add_argument("--changed", type=positive, default=1000)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def changes(rows: int, changed: int) -> dict[str, Change]:
    def update(values: str, ids: range) -> str:
        listed = ",".join(map(str, ids))
        return f"UPDATE orders SET {values}, update_time = @at WHERE order_id IN ({listed})"

    def scattered(number: int) -> range:
        return range(1 + number, rows + 1, max(rows // changed, 1))[:changed]

    def insert(number: int) -> str:
        middle = ", ".join(column.name for column in ORDERS[1:-1])
        return (
            f"INSERT INTO orders SELECT order_id + {rows + number * changed}, {middle}, @at "
            f"FROM orders WHERE order_id <= {changed}"
        )

    usual = "status = 'returned', order_num = order_num + 1"
    every = (
        f"{usual}, user_id = user_id + 1, inventory_id = inventory_id + 1, "
        "price_unit = price_unit + 1, discount = 0.5, city = 'Oslo', email = CONCAT('x', email), "
        "note = CONCAT('at ', @at), create_time = @at"
    )
    return {
        "Updates all over the table, of 3 columns": lambda n: update(usual, scattered(n)),
        "Updates all over the table, of every column": lambda n: update(every, scattered(n)),
        "Updates of the latest rows": lambda _: update(usual, range(rows - changed + 1, rows + 1)),
        "New rows": insert,
    }


def take_turn(server: int, client: Client) -> tuple[float, int]:
    """The seconds that `headrace sync run` takes, and the peak of the server and its runners."""
    for process in family(server):
        reset_peak(process)
    os.sync()
    seconds = timed(partial(client.run, "sync", "run", "-", stdin=json.dumps(JOB)))
    return seconds, sum(map(peak_bytes, family(server)))


def loaded(data: Path) -> tables.Checksum:
    """Of the files that the Delta log names, as any outside reader would find them."""
    [log] = data.glob("warehouse/*/_delta_log")
    files = deltalake.DeltaTable(log.parent).file_uris()
    with duckdb.connect() as engine:
        engine.read_parquet(files).create_view("loaded")
        return tables.checksum(engine, "loaded", ORDERS)


def print_row(title: str, turns: list[tuple[float, int]]) -> None:
    seconds = [seconds for seconds, _ in turns]
    peak = max(peak for _, peak in turns) / MIB
    spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
    print(f"| {title} | {median(seconds):.2f} | {spread} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
