"""Times the scheduler, and the pages over it, through the API and the command line."""

import argparse
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from api import Api, Json
from measure import cpu_seconds, expect, family, positive, resident_bytes, timed
from server import Client, serving

MIB = 1 << 20
WORKSPACE = "/api/workspaces/bench"
PROD = f"{WORKSPACE}/envs/prod"
ZERO_LOAD = {"kind": "zero-load"}
SELECT_1 = {"kind": "sql", "code": "select 1"}


@dataclass(frozen=True)
class Options:
    binary: Path
    folder: Path
    rounds: int
    workflows: int


@dataclass(frozen=True)
class Site:
    pid: int
    client: Client
    api: Api
    data: Path

    def deploy(self, name: str, nodes: list[Json], at: str | None = None) -> None:
        settings = {"schedule": {"cycle": "day", "at": at}} if at else {}
        definition = {"description": "", "settings": settings, "nodes": nodes}
        path = f"{WORKSPACE}/workflows/{name}"
        self.api.call("PUT", f"{path}/file", {"definition": definition})
        version = self.api.call("POST", f"{path}/versions", {})["number"]
        expect(self.api.call("POST", f"{path}/deployments", {"version": version})["state"], "done")

    def backfill(self, name: str, days: int, *options: str) -> float:
        last = datetime.now(UTC).date() - timedelta(days=2)
        first = last - timedelta(days=days - 1)
        span = ["--from", _bizdate(first), "--to", _bizdate(last), "--env", "prod"]
        return timed(lambda: self.client.run("workflow", "backfill", name, *span, *options))

    def count(self, condition: str) -> int:
        with closing(sqlite3.connect(f"file:{self.data / 'headrace.db'}?mode=ro", uri=True)) as db:
            return int(
                db.execute(f"SELECT count(*) FROM instances WHERE {condition}").fetchone()[0]
            )

    def idle(self) -> str:
        """Spare runners are let go after 30 seconds."""
        time.sleep(35)
        before = cpu_seconds(self.pid)
        time.sleep(10)
        server, *runners = (resident_bytes(pid) / MIB for pid in family(self.pid))
        share = (cpu_seconds(self.pid) - before) * 10
        return (
            f"{server:.0f} MiB, plus {sum(runners):.0f} MiB of runners, and {share:.1f}% of a core"
        )


@contextmanager
def site(options: Options) -> Iterator[Site]:
    data = options.folder / "data"
    with serving(options.binary, data, []) as (pid, client):
        yield Site(pid, client, Api(client), data)


def _bizdate(day: date) -> str:
    return day.strftime("%Y%m%d")


def in_a_row(tasks: list[dict[str, str]]) -> list[Json]:
    return [
        {"name": f"n{number}", "task": task, "after": [f"n{number - 1}"] if number else []}
        for number, task in enumerate(tasks)
    ]


def chain(options: Options) -> None:
    length = 40
    print(f"\nA chain of {length} `select 1` nodes, in ms a node\n")
    with site(options) as it:
        it.deploy("chain", in_a_row([SELECT_1] * length))

        def by_api() -> None:
            run = it.api.call("POST", f"{PROD}/workflows/chain/runs", {})["summary"]["id"]
            ended = it.api.watch(f"{PROD}/runs/{run}", lambda run: run["summary"]["finished_at"])
            expect([node["state"] for node in ended["nodes"]], ["succeeded"] * length)

        def by_command() -> None:
            it.client.run("workflow", "run", "chain", "--env", "prod")

        print("| Through | Median | Slowest |\n|---|--:|--:|")
        for name, run in [("The API", by_api), ("`workflow run`, with logs", by_command)]:
            each = [timed(run) * 1000 / length for _ in range(options.rounds)]
            print(f"| {name} | {median(each):.1f} | {max(each):.1f} |", flush=True)


def backfill(options: Options) -> None:
    nodes, days = 100, 365
    with site(options) as it:
        it.deploy("empty", in_a_row([ZERO_LOAD] * nodes))
        seconds = it.backfill("empty", days)
        expect(it.count("state = 'succeeded'"), nodes * days)
        rate = nodes * days / seconds
        print(
            f"\nA backfill of {nodes} zero-load nodes over {days} days: {rate:,.0f} instances a second"
        )
        print(f"Idle afterwards: {it.idle()}", flush=True)


def scale(options: Options) -> None:
    nodes, days = 100, 100
    names = [f"w{number}" for number in range(options.workflows)]
    print(
        f"\n{len(names) * nodes:,} deployed nodes, {len(names) * nodes * days:,} past instances\n"
    )
    with site(options) as it:
        for name in names:
            it.deploy(name, in_a_row([ZERO_LOAD] * nodes))
            it.backfill(name, days)
        expect(it.count("state = 'succeeded'"), len(names) * nodes * days)
        all_due_at_once(it, names, nodes)
        pages(it, names[len(names) // 2])
        print(f"\nIdle: {it.idle()}")


def all_due_at_once(it: Site, names: list[str], nodes: int) -> None:
    """Every workflow becomes due in the same minute, and one of them starts with SQL."""
    due = (datetime.now(UTC) + timedelta(seconds=75 + len(names) / 2)).replace(
        second=0, microsecond=0
    )
    at = due.strftime("%H:%M")
    each = [timed(partial(it.deploy, name, in_a_row([ZERO_LOAD] * nodes), at)) for name in names]
    it.deploy("probe", in_a_row([SELECT_1]), at)
    print(f"Saving, committing and deploying a workflow: {median(each) * 1000:.0f} ms")
    if datetime.now(UTC) >= due:
        raise SystemExit("Deploying went on past the time at which all was to be due.")
    time.sleep((due - datetime.now(UTC)).total_seconds() + 10)
    run = it.api.call("GET", f"{PROD}/runs?workflow=probe&kind=scheduled&state=succeeded")[0]["id"]
    started = it.api.call("GET", f"{PROD}/runs/{run}")["nodes"][0]["started_at"]
    expect(it.count("run_kind = 'scheduled' AND state = 'succeeded'"), len(names) * nodes + 1)
    runs = it.api.call("GET", f"{PROD}/runs?kind=scheduled&state=succeeded")
    ended = max(datetime.fromisoformat(run["finished_at"]) for run in runs)
    print(
        f"With all due at once, SQL started after {(datetime.fromisoformat(started) - due).total_seconds():.2f} s,"
        f" and the last of the latest {len(runs)} runs ended after {(ended - due).total_seconds():.2f} s"
    )


def pages(it: Site, workflow: str) -> None:
    run = it.api.call("GET", f"{PROD}/runs?workflow={workflow}")[0]["id"]
    instance = it.api.call("GET", f"{PROD}/runs/{run}")["nodes"][0]["id"]
    cookie = it.api.sign_in(it.client.password)
    print("\n| Page, rendered with its data | Median ms | p95 ms |\n|---|--:|--:|")
    for name, page in [
        ("Overview", "prod"),
        ("Runs", "prod/runs"),
        ("Failed runs", "prod/runs?state=failed"),
        ("Grid", f"prod/grid/{workflow}"),
        ("A run's graph", f"prod/runs/{run}"),
        ("Its Gantt chart", f"prod/runs/{run}?view=gantt"),
        ("An instance", f"prod/runs/{run}?instance={instance}"),
        ("Backfills", "prod/backfills"),
        ("Deployments", "prod/deployments"),
        ("Studio", f"dev/studio/{workflow}"),
    ]:
        each = [it.api.timed_page(f"/w/bench/{page}", cookie) * 1000 for _ in range(40)]
        print(f"| {name} | {median(each):.0f} | {quantiles(each, n=20)[-1]:.0f} |", flush=True)


CASES: dict[str, Callable[[Options], None]] = {"chain": chain, "backfill": backfill, "scale": scale}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rounds", type=positive, default=9)
    parser.add_argument("--workflows", type=positive, default=100, help="of 100 nodes, for `scale`")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    given = parser.parse_args()
    for name in given.cases:
        with tempfile.TemporaryDirectory(dir=given.scratch) as folder:
            CASES[name](
                Options(
                    given.binary.resolve(), Path(folder).resolve(), given.rounds, given.workflows
                )
            )


if __name__ == "__main__":
    main()
