"""Times a load of many shards beside a load of the same rows in one table, and checks every row."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

import cases
import databases
import loads
from cases import Case
from databases import Mysql
from measure import positive
from product import Job
from tables import ORDERS, Column

ORIGIN = [Column(f"shard_{part}", "", "STRING", "") for part in ["source", "database", "table"]]


def main() -> None:
    options = parse_options()
    urls = [os.environ.get(f"HEADRACE_TEST_{name}_URL", "") for name in ["MYSQL", "POSTGRES"]]
    if not all(urls):
        sys.exit("The databases' URLs are not set. Run `./x bench`, which starts the servers.")
    with databases.created(*urls) as (mysql, _):
        case = prepare(mysql, options.rows, options.shards)
        turns = loads.take_turns(case, options.binary.resolve(), options.rounds, options.scratch)
    print(f"\n{case.title}, {case.expected[0]:,} rows. `{loads.OURS}` reads them in one table.\n")
    loads.print_table(turns)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, default=3_000_000)
    parser.add_argument("--shards", type=positive, default=100)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def prepare(mysql: Mysql, rows: int, shards: int) -> Case:
    mysql.generate("orders", ORDERS, rows)
    for number in range(shards):
        first, last = rows * number // shards + 1, rows * (number + 1) // shards
        mysql.run(
            f"CREATE TABLE orders_{number} LIKE orders",
            f"INSERT INTO orders_{number} "
            f"SELECT * FROM orders WHERE order_id BETWEEN {first} AND {last}",
            f"ANALYZE TABLE orders_{number}",
        )

    def job(columns: list[Column], **reader: object) -> Job:
        return Job(columns, ("mysql", {"datasource": "shop", **reader}), source_url=mysql.plain_url)

    sets = [{"table": f"orders_[0-{shards - 1}]"}]
    jobs = {
        loads.OURS: job(ORDERS, table="orders"),
        "Shards": job([*ORIGIN, *ORDERS], shards=sets),
        "Shards, no origin columns": job(ORDERS, shards=sets, shardColumns=False),
    }
    title = f"{mysql.version()}, {shards} shards to the warehouse"
    return Case(title, jobs, {}, mysql.checksum("orders", ORDERS), partial(cases.in_files, ORDERS))


if __name__ == "__main__":
    main()
