"""Times real-time sync: backlogs beside Debezium, lag, memory, and reading what was captured."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import databases
import debezium
from cases import Data
from databases import Postgres
from measure import Cost, cpu_seconds, expect, family, peak_bytes, positive, reset_peak, timed
from streaming import Site, backlog, site
from tables import KEY, ORDERS, Column

MIB = 1 << 20
COUNTER = [KEY, Column("n", "BIGINT NOT NULL", "BIGINT", "0")]


@dataclass(frozen=True)
class Options:
    folder: Path
    rows: int
    rounds: int
    commits: int


def drain(it: Site, options: Options) -> None:
    """A backlog of 1,000,000 changes, from resuming the stream until they can be queried."""
    it.source.create("live", ORDERS)
    streams = [f"round{number}" for number in range(options.rounds)]
    for stream in streams:
        it.create(stream, {"live": stream})
        it.order(stream, "pause")
    marks = debezium.mark(it.source, "live", options.folder, options.rounds)
    it.source.run(*backlog("live"))
    ours, theirs = [], []
    for stream, mark in zip(streams, marks, strict=True):
        theirs.append(debezium.drain(mark, 1_000_000))
        ours.append(_drain(it, stream))
        it.check(stream, "live", ORDERS)
        it.order(stream, "pause")
    print("| Reader | Seconds | Range | CPU seconds | Peak MiB |\n|---|--:|--:|--:|--:|")
    for name, costs in [("Headrace", ours), ("Debezium", theirs)]:
        seconds = [cost.seconds for cost in costs]
        print(
            f"| {name} | {median(seconds):.2f} | {min(seconds):.2f} to {max(seconds):.2f} "
            f"| {median(cost.cpu_seconds for cost in costs):.2f} "
            f"| {max(cost.peak_bytes for cost in costs) / MIB:.0f} |"
        )
    ratios = (peer.seconds / own.seconds for own, peer in zip(ours, theirs, strict=True))
    print(f"\nDebezium takes {median(ratios):.1f} times as long.")


def _drain(it: Site, stream: str) -> Cost:
    for process in family(it.pid):
        reset_peak(process)
    cpu_before, started = sum(map(cpu_seconds, family(it.pid))), time.perf_counter()
    it.order(stream, "resume")
    it.wait(stream)
    seconds = time.perf_counter() - started
    cost = Cost(seconds, sum(map(cpu_seconds, family(it.pid))) - cpu_before, it.runner_peak())
    expect(it.api.rows(f"SELECT count(*) FROM {stream}"), [["500000"]])
    return cost


def lag(it: Site, _: Options) -> None:
    """5,000 changes a second for 30 seconds, half of them inserts and half updates."""
    it.source.create("paced", ORDERS)
    it.create("paced", {"paced": "paced"})
    transactions = []
    for first in range(1, 75_000, 50):
        rows = f"order_id BETWEEN {first} AND {first + 49}"
        transactions.append(f"INSERT INTO paced SELECT * FROM orders WHERE {rows}")
        number = len(transactions) + 1
        transactions.append(f"UPDATE paced SET order_num = {-number} WHERE {rows}")
    newest = "SELECT max(-order_num) FROM paced WHERE order_num < 0"
    _print_lags(it, it.lags(transactions, 100, newest))
    it.check("paced", "paced", ORDERS)


def many_tables(it: Site, _: Options) -> None:
    """200 tables, each of which gets 25 rows every second for 60 seconds."""
    names = [f"many{number}" for number in range(200)]
    for name in names:
        it.source.create(name, ORDERS)
    print(f"Started in {timed(lambda: it.create('many', {name: name for name in names})):.1f} s.")
    transactions = [
        f"INSERT INTO {name} SELECT * FROM orders WHERE order_id BETWEEN {first} AND {first + 24}"
        for first in range(1, 1500, 25)
        for name in names
    ]
    _print_lags(it, it.lags(transactions, 200, f"SELECT count(*) * 8 FROM {names[-1]}"))
    it.check(names[7], names[7], ORDERS)


def _print_lags(it: Site, lags: list[float]) -> None:
    print(
        f"Lag: median {median(lags):.2f} s, p99 {quantiles(lags, n=100)[-1]:.2f} s, "
        f"most {max(lags):.2f} s. Greatest runner: {it.runner_peak() / MIB:.0f} MiB."
    )


def huge(it: Site, _: Options) -> None:
    """One UPDATE of 5,000,000 rows."""
    it.source.create("huge", COUNTER)
    it.source.run(
        "INSERT INTO huge SELECT (a.order_id - 1) * 2500 + b.order_id, a.user_id "
        "FROM orders a, orders b WHERE a.order_id <= 2000 AND b.order_id <= 2500 ORDER BY 1"
    )
    it.create("huge", {"huge": "huge"})
    it.order("huge", "pause")
    it.source.run("UPDATE huge SET n = n + 1")
    it.order("huge", "resume")
    seconds = timed(lambda: it.wait("huge"))
    print(
        f"{seconds:.1f} s. Greatest runner: {it.runner_peak() / MIB:.0f} MiB. "
        f"Server: {peak_bytes(it.pid) / MIB:.0f} MiB."
    )
    total = "SELECT count(*), sum(n) FROM huge"
    expect(it.api.rows(total), [[str(value) for value in it.source.run(total)[0]]])


def commits(it: Site, options: Options) -> None:
    """Each insert is waited for, so each is a commit of the stream."""
    it.source.create("drip", COUNTER)
    it.create("drip", {"drip": "drip"})
    print("| Commits so far | ms from the insert until it can be queried | ms to read every row |")
    print("|--:|--:|--:|")
    waits = []
    with it.source.session() as execute:
        for done in range(1, options.commits + 1):
            execute(f"INSERT INTO drip VALUES ({done}, 1)")
            waits.append(timed(lambda: it.wait("drip")))
            if done in [100, 1000, 5000, 10_000, options.commits]:
                reads = [it.api.timed("SELECT sum(n) FROM drip") for _ in range(5)]
                expect(reads[0][1], [[str(done)]])
                reading = median(seconds for seconds, _ in reads)
                print(f"| {done:,} | {median(waits[-100:]) * 1000:.1f} | {reading * 1000:.0f} |")


def reading(it: Site, options: Options) -> None:
    """A ninth of the rows, spread evenly, have changed: nearly the most before a checkpoint."""
    seconds = timed(lambda: it.create("orders", {"orders": "orders"}))
    print(f"The first snapshot of {options.rows:,} rows takes {seconds:.1f} s.\n")
    it.source.run("UPDATE orders SET order_num = order_num + 1 WHERE order_id % 18 = 0")
    past = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
    it.source.run("UPDATE orders SET order_num = order_num + 1 WHERE order_id % 18 = 9")
    it.wait("orders")
    it.check("orders", "orders", ORDERS)
    print("| Query | Plain table, ms | Current state | Past state |\n|---|--:|--:|--:|")
    for name, query in [
        ("Every column", "SELECT " + ", ".join(map(_summed, ORDERS)) + " FROM {}"),
        ("Sales by city", "SELECT city, sum(price_unit * order_num) FROM {} GROUP BY city"),
        ("The sum of one column", "SELECT sum(price_unit) FROM {}"),
        ("One row by its key", "SELECT * FROM {} WHERE order_id = 500000"),
    ]:
        relations = ["orders_plain", "orders", f"orders TIMESTAMP AS OF '{past}'"]
        rounds = [[it.api.timed(query.format(one))[0] for one in relations] for _ in range(9)]
        plain, *states = map(median, zip(*rounds, strict=True))
        cells = (f"{state * 1000:.0f} ({state / plain:.2f}x)" for state in states)
        print(f"| {name} | {plain * 1000:.0f} | {' | '.join(cells)} |")


def _summed(column: Column) -> str:
    """Makes a query read every value, which statistics can't stand in for."""
    function = {"STRING": "sum(length({}))", "DATETIME": "max({})"}
    return function.get(column.warehouse_type, "sum({})").format(column.name)


# `reading` changes the orders, and so comes last.
CASES: dict[str, Callable[[Site, Options], None]] = {
    case.__name__: case for case in [drain, lag, many_tables, huge, commits, reading]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, default=3_000_000, help="600,000 or more")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--commits", type=positive, default=20_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sources", nargs="+", choices=["mysql", "postgresql"])
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    given = parser.parse_args()
    urls = [os.environ.get(f"HEADRACE_TEST_{name}_URL", "") for name in ["MYSQL", "POSTGRES"]]
    if not all(urls):
        sys.exit("The databases' URLs are not set. Run `./x bench`, which starts the servers.")
    scratch = partial(tempfile.TemporaryDirectory, dir=given.scratch)
    with databases.created(*urls) as sources, scratch() as files:
        data = Data(*sources, Path(files).resolve(), given.rows)
        for source in (it for it in sources if it.plugin in (given.sources or [it.plugin])):
            _ = data.postgres_orders if isinstance(source, Postgres) else data.orders
            for name in given.cases:
                print(f"\n{source.version()}, {name}: {CASES[name].__doc__}\n", flush=True)
                with scratch() as made:
                    folder = Path(made).resolve()
                    with site(given.binary.resolve(), folder, source) as it:
                        CASES[name](it, Options(folder, given.rows, given.rounds, given.commits))


if __name__ == "__main__":
    main()
