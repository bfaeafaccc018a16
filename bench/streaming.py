"""A server with streams from one database, and the changes that are written there."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import time
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

import tables
from api import Api
from databases import Database
from measure import expect, family, peak_bytes
from server import Client, serving
from tables import Column

WORKSPACE = "/api/workspaces/bench"
STREAMS = f"{WORKSPACE}/envs/dev/streams"


@dataclass(frozen=True)
class Site:
    pid: int
    client: Client
    api: Api
    data: Path
    source: Database

    def create(self, stream: str, targets: dict[str, str]) -> None:
        """Captures each source table under its target's name, and waits for the snapshots."""
        chosen = [{"table": table, "target": target} for table, target in targets.items()]
        definition = {"source": "shop", "tables": chosen}
        self.api.call("POST", STREAMS, {"name": stream, "definition": definition})
        self.wait(stream)

    def order(self, stream: str, action: str) -> None:
        self.api.call("POST", f"{STREAMS}/{stream}/{action}", {})

    def wait(self, stream: str) -> None:
        reply = {"caught_up": False, "ticket": None}
        while not reply["caught_up"]:
            reply = self.api.call("POST", f"{STREAMS}/{stream}/wait", {"ticket": reply["ticket"]})

    def check(self, target: str, table: str, columns: list[Column]) -> None:
        """Copies the state into the plain table `<target>_plain`, and compares every value."""
        self.api.rows(f"CREATE TABLE {target}_plain AS SELECT * FROM {target}")
        plain = self.api.call("GET", f"{WORKSPACE}/tables/{target}_plain")["dev"]["id"]
        with duckdb.connect() as engine:
            files = f"read_parquet('{self.data}/warehouse/{plain}/*.parquet')"
            expect(tables.checksum(engine, files, columns), self.source.checksum(table, columns))

    def runner_peak(self) -> int:
        return max(map(peak_bytes, family(self.pid)[1:]))

    def lags(self, transactions: list[str], per_second: int, newest: str) -> list[float]:
        """Commits them at that pace, and gives the seconds until a query had returned each.

        The query `newest` gives the number, from 1, of the last transaction that it sees.
        """
        seen: list[tuple[int, float]] = []
        with ThreadPoolExecutor(1) as writer:
            commits = writer.submit(_paced, self.source, transactions, per_second)
            while not seen or seen[-1][0] < len(transactions):
                seen.append((int(self.api.rows(newest)[0][0] or 0), time.perf_counter()))
                if commits.done():
                    commits.result()
                time.sleep(0.1)
        ends = enumerate(commits.result(), 1)
        return [seen[bisect_left(seen, (number, 0))][1] - at for number, at in ends]


@contextmanager
def site(binary: Path, folder: Path, source: Database) -> Iterator[Site]:
    with serving(binary, folder / "data", []) as (pid, client):
        client.run("source", "add", "shop", source.plain_url)
        it = Site(pid, client, Api(client), folder / "data", source)
        try:
            yield it
        finally:
            # A slot would keep the database from being dropped.
            api = Api(client)
            for stream in api.call("GET", STREAMS):
                api.call("DELETE", f"{STREAMS}/{stream['name']}")


def _paced(source: Database, transactions: list[str], per_second: int) -> list[float]:
    commits = []
    with source.session() as execute:
        began = time.perf_counter()
        for number, statement in enumerate(transactions):
            time.sleep(max(0.0, began + number / per_second - time.perf_counter()))
            execute(statement)
            commits.append(time.perf_counter())
    if commits[-1] - began > 1.05 * len(transactions) / per_second:
        raise SystemExit("The source has not kept up with the pace of writes.")
    return commits


def backlog(table: str) -> Iterator[str]:
    """1,000,000 changes in transactions of 100: 60% inserts, 30% updates and 10% deletes."""
    for step in range(6000):
        rows = f"order_id BETWEEN {100 * step + 1} AND {100 * step + 100}"
        yield f"INSERT INTO {table} SELECT * FROM orders WHERE {rows}"
        if step % 2 == 0:
            yield f"UPDATE {table} SET price_unit = price_unit + 1 WHERE {rows}"
        if step % 6 == 0:
            yield f"DELETE FROM {table} WHERE {rows}"
