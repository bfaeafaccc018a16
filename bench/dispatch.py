"""Times the queue: simulated workers claim and finish real nodes' jobs over HTTP, and do no work."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import psycopg

from api import Api, Json
from measure import cpu_seconds, expect, positive
from server import serving
from workflows import PROD, SELECT_1, Site

GROUP = "simulated"
NODES_IN_WORKFLOW = 1000
PROGRESS = dict.fromkeys(
    ["rows_read", "rows_written", "rows_dirty", "rows_filtered", "bytes_read"], 0
)
SUCCESS = json.dumps(
    {
        "report": {"progress": PROGRESS, "log": [], "results": []},
        "outcome": {"succeeded": "queried"},
    }
)


@dataclass(frozen=True)
class Round:
    jobs_a_second: float
    server_ms_a_job: float
    shares: list[int]
    """How many jobs each worker got."""


class Connection:
    """Just enough HTTP, since the client shares the cores with the server."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def to(cls, port: int) -> "Connection":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def post(self, path: str, token: str, body: str) -> bytes:
        self.writer.write(
            f"POST /api/{path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n"
            f"content-length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
        reply = await self.reader.readexactly(length)
        if not head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"The server refused {path}: {reply.decode()}")
        return reply


class Fleet:
    """Workers that have a connection for their claims, and one for each runner, as real ones do."""

    def __init__(self, port: int, jobs: int) -> None:
        self.port, self.left = port, jobs
        self.taken: Counter[str] = Counter()
        self.done = asyncio.Event()

    async def run(self, token: str, offer: Json, workers: int) -> tuple[float, list[int]]:
        """The seconds from the first claim to the last job's end, and each worker's share."""
        joined = [await self.join(token, offer) for _ in range(workers)]
        shares = [0] * workers
        async with asyncio.TaskGroup() as tasks:
            started, running = time.perf_counter(), []
            for number, (key, own, runners) in enumerate(joined):
                leases: asyncio.Queue[str] = asyncio.Queue()
                running.append(tasks.create_task(self.claim(key, own, leases, shares, number)))
                running += [tasks.create_task(self.finish(it, leases)) for it in runners]
            await self.done.wait()
            seconds = time.perf_counter() - started
            for task in running:
                task.cancel()
        for _, own, runners in joined:
            for connection in [own, *runners]:
                connection.writer.close()
        return seconds, shares

    async def join(self, token: str, offer: Json) -> tuple[str, Connection, list[Connection]]:
        own = await Connection.to(self.port)
        joined = await own.post("worker/join", token, json.dumps({"group": GROUP, "offer": offer}))
        runners = [await Connection.to(self.port) for _ in range(offer["slots"])]
        return json.loads(joined)["key"], own, runners

    async def claim(
        self, key: str, own: Connection, leases: asyncio.Queue[str], shares: list[int], number: int
    ) -> None:
        for claim in range(1, 1 << 30):
            body = f'{{"number":{claim},"missed":[],"in_hand":[]}}'
            for assignment in json.loads(await own.post("worker/claim", key, body))["assignments"]:
                self.taken[assignment["job"]] += 1
                shares[number] += 1
                leases.put_nowait(assignment["lease"])

    async def finish(self, runner: Connection, leases: asyncio.Queue[str]) -> None:
        while True:
            await runner.post("runner/finish", await leases.get(), SUCCESS)
            self.left -= 1
            if self.left == 0:
                self.done.set()


def offer_of(binary: Path, folder: Path, slots: int) -> Json:
    """What a real worker offers, since a server takes only those of its own build."""
    offers = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            offers.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["offer"])
            self.send_response_only(400)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as listener:
        listener.timeout = 60
        url = f"http://127.0.0.1:{listener.server_port}"
        command = [str(binary), "worker", "--server", url, "--group", GROUP, "--slots", str(slots)]
        variables = {"HEADRACE_WORKER_TOKEN": "none"}
        with subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.DEVNULL):
            listener.handle_request()
    return offers[0]


@contextmanager
def postgres_database() -> Iterator[str]:
    url, name = os.environ.get("HEADRACE_TEST_POSTGRES_URL"), f"dispatch_{secrets.token_hex(6)}"
    if not url:
        raise SystemExit("PostgreSQL's URL is not set. Run `./x bench`, which starts the servers.")
    with closing(psycopg.connect(url, autocommit=True)) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}", query="sslmode=disable").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def queue(site: Site, jobs: int) -> list[str]:
    """Starts runs that have so many SQL nodes between them, and gives their ids."""
    runs = []
    for first in range(0, jobs, NODES_IN_WORKFLOW):
        nodes = [
            {"name": f"n{number}", "task": SELECT_1, "after": [], "settings": {"group": GROUP}}
            for number in range(min(NODES_IN_WORKFLOW, jobs - first))
        ]
        site.deploy(f"w{first}", nodes)
        runs.append(site.api.call("POST", f"{PROD}/workflows/w{first}/runs", {})["summary"]["id"])
    return runs


def one_round(options: argparse.Namespace, store: str) -> Round:
    binary = options.binary.resolve()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.scratch)))
        url = stack.enter_context(postgres_database()) if store == "postgres" else None
        data, arguments = folder / "data", ["--database-url", url] if url else []
        pid, client = stack.enter_context(serving(binary, data, arguments))
        site = Site(pid, client, Api(client), data)
        client.run("group", "create", GROUP, "--all-workspaces")
        token = client.run("group", "token", "create", GROUP)
        runs, offer = queue(site, options.jobs), offer_of(binary, folder, options.slots)

        fleet, cpu = Fleet(site.api.connection.port, options.jobs), cpu_seconds(pid)
        seconds, shares = asyncio.run(fleet.run(token, offer, options.workers))
        cpu = cpu_seconds(pid) - cpu

        expect(Counter(fleet.taken.values()), {1: options.jobs})
        nodes = [
            node for run in runs for node in site.api.call("GET", f"{PROD}/runs/{run}")["nodes"]
        ]
        ends = Counter((node["state"], node["attempts"]) for node in nodes)
        expect(ends, {("succeeded", 1): options.jobs})
        return Round(options.jobs / seconds, cpu * 1000 / options.jobs, shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--jobs", type=positive, default=20_000)
    parser.add_argument("--workers", type=positive, default=50)
    parser.add_argument("--slots", type=positive, default=4)
    stores = ["sqlite", "postgres"]
    parser.add_argument("--cases", nargs="+", choices=stores, default=stores)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    options = parser.parse_args()
    print(
        f"\n{options.jobs:,} queued nodes, {options.workers} workers of {options.slots} slots, "
        f"medians of {options.rounds} rounds. Every node is checked to have run once.\n"
    )
    print(
        "| Metadata | Jobs a second | Server's CPU, ms a job | Jobs a worker |\n|---|--:|--:|--:|"
    )
    for store in options.cases:
        rounds = [one_round(options, store) for _ in range(options.rounds)]
        shares = [share for it in rounds for share in it.shares]
        print(
            f"| {store} | {median(it.jobs_a_second for it in rounds):,.0f} "
            f"| {median(it.server_ms_a_job for it in rounds):.2f} | {min(shares)} to {max(shares)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
