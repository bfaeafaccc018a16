"""Times `headrace sync database` over many small tables, and checks every row of each."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import deltalake
import duckdb

import databases
import tables
from databases import Database, Mysql, Postgres
from measure import expect, family, peak_bytes, positive, timed
from server import serving
from tables import ORDERS, Checksum

MIB = 1 << 20
RUNS = ["first run, creating the tables", "second run, overwriting them"]


def main() -> None:
    options = parse_options()
    urls = [os.environ.get(f"HEADRACE_TEST_{name}_URL", "") for name in ["MYSQL", "POSTGRES"]]
    if not all(urls):
        sys.exit("The databases' URLs are not set. Run `./x bench`, which starts the servers.")
    print(
        f"{options.tables:,} tables of {options.rows:,} rows. TLS off, "
        f"{len(os.sched_getaffinity(0))} cores, medians of {options.rounds} rounds. "
        "Each table's checksum is compared with its source's.\n"
    )
    print("| Source | Run | Seconds | Range | Peak MiB |")
    print("|---|---|--:|--:|--:|")
    with databases.created(*urls) as (mysql, postgres):
        expected = fill(mysql, postgres, options.tables, options.rows)
        sources: list[Database] = [mysql, postgres]
        for source in sources:
            rounds = [
                take_turn(options.binary.resolve(), source, expected, options.scratch)
                for _ in range(options.rounds)
            ]
            for run, costs in zip(RUNS, zip(*rounds, strict=True), strict=True):
                seconds, peaks = zip(*costs, strict=True)
                print(
                    f"| {source.version()} | {run} | {median(seconds):.2f} "
                    f"| {min(seconds):.2f} to {max(seconds):.2f} | {median(peaks) / MIB:.0f} |",
                    flush=True,
                )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--tables", type=positive, default=500)
    parser.add_argument("--rows", type=positive, default=1000, help="of each table")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def fill(mysql: Mysql, postgres: Postgres, count: int, rows: int) -> dict[str, Checksum]:
    """Makes the same tables in both, no two with a row in common, and gives their checksums."""
    print("Preparing the tables", file=sys.stderr)
    names = [f"orders_{number}" for number in range(count)]
    mysql.generate("all_rows", ORDERS, count * rows)
    with duckdb.connect() as engine, tempfile.TemporaryDirectory() as folder:
        mysql.attach(engine)
        csv = Path(folder) / "all_rows.csv"
        engine.execute(f"COPY shop.all_rows TO '{csv}' (HEADER)")
        postgres.fill("all_rows", ORDERS, csv)
    spellings: list[tuple[Database, str]] = [
        (mysql, "LIKE all_rows"),
        (postgres, "(LIKE all_rows INCLUDING ALL)"),
    ]
    for server, like in spellings:
        with server.session() as execute:
            for number, name in enumerate(names):
                own = f"order_id BETWEEN {number * rows + 1} AND {(number + 1) * rows}"
                execute(f"CREATE TABLE {name} {like}")
                execute(f"INSERT INTO {name} SELECT * FROM all_rows WHERE {own}")
            execute("DROP TABLE all_rows")
    postgres.run("VACUUM ANALYZE", "CHECKPOINT")
    return {name: mysql.checksum(name, ORDERS) for name in names}


def take_turn(
    binary: Path, source: Database, expected: dict[str, Checksum], scratch: Path | None
) -> list[tuple[float, int]]:
    """For each run on a new server, its seconds and the peak of the server and its runners."""
    costs = []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        data = Path(folder).resolve() / "data"
        with serving(binary, data, []) as (server, client):
            client.run("source", "add", "shop", source.plain_url)
            for _ in RUNS:
                os.sync()
                seconds = timed(lambda: client.run("sync", "database", "--source", "shop"))
                costs.append((seconds, sum(map(peak_bytes, family(server)))))
                expect(stored(data), expected)
    return costs


def stored(data: Path) -> dict[str, Checksum]:
    """Each table as an outside reader finds it through its Delta log."""
    found = {}
    with duckdb.connect() as engine:
        for log in data.glob("warehouse/*/_delta_log"):
            table = deltalake.DeltaTable(log.parent)
            files = f"read_parquet({table.file_uris()})"
            found[str(table.metadata().name)] = tables.checksum(engine, files, ORDERS)
    return found


if __name__ == "__main__":
    main()
