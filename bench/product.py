"""Headrace's turn: a new server each time, and the clock on `headrace sync run` alone."""

import json
import os
import resource
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import deltalake

from measure import Cost, Load, cpu_seconds, family, peak_bytes, reset_peak
from tables import Column

Step = tuple[str, dict[str, object]]
"""A script-mode step's type and parameters."""

FROM_WAREHOUSE: Step = ("odps", {"table": "loaded"})
TO_WAREHOUSE: Step = ("odps", {"table": "loaded", "truncate": True})


@dataclass(frozen=True)
class Job:
    columns: list[Column]
    reader: Step
    writer: Step = TO_WAREHOUSE
    source_url: str = ""
    """That of the data source `shop`."""
    partitioned_by: str = ""
    server_folder: Path | None = None
    """Where the server reads the files, in place of an upload."""
    before: list[tuple[Step, Step]] = field(default_factory=list)
    """Syncs to run off the clock."""


class Client:
    def __init__(self, binary: Path, url: str) -> None:
        self.binary = binary
        self.environment = {**os.environ, "HEADRACE_URL": url, "HEADRACE_WORKSPACE": "bench"}

    def run(self, *arguments: str, stdin: str = "") -> str:
        command = [str(self.binary), *arguments]
        done = subprocess.run(
            command, input=stdin, env=self.environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise SystemExit(f"`headrace {arguments[0]}` failed:\n{done.stderr}")
        return done.stdout.strip()

    def sync(self, reader: Step, writer: Step, *options: str) -> None:
        steps = [
            {"stepType": kind, "category": side, "parameter": {"column": ["*"], **parameters}}
            for side, (kind, parameters) in [("reader", reader), ("writer", writer)]
        ]
        job = json.dumps({"type": "job", "version": "2.0", "steps": steps})
        self.run("sync", "run", "-", *options, stdin=job)

    def log_in(self, password: str) -> None:
        self.environment["HEADRACE_TOKEN"] = self.run(
            "login", "--user", "admin", "--password-stdin", "--print-token", stdin=password
        )


def load(binary: Path, job: Job, folder: Path) -> Load:
    allowed = ["--allow-read", str(job.server_folder)] if job.server_folder else []
    with _serving(binary, folder / "data", allowed) as (server, client):
        client.run("workspace", "create", "bench")
        if job.source_url:
            client.run("source", "add", "shop", job.source_url)
        columns = ", ".join(f"{column.name} {column.warehouse_type}" for column in job.columns)
        levels = f"PARTITIONED BY ({job.partitioned_by} STRING)" if job.partitioned_by else ""
        client.run("sql", f"CREATE TABLE loaded ({columns}) {levels}")
        for reader, writer in job.before:
            client.sync(reader, writer)
            for process in family(server):
                reset_peak(process)

        cpu_before = _all_cpu_seconds(server)
        started = time.perf_counter()
        client.sync(job.reader, job.writer, *(["--server-files"] if allowed else []))
        seconds = time.perf_counter() - started
        cpu = _all_cpu_seconds(server) - cpu_before
        cost = Cost(seconds, cpu, sum(map(peak_bytes, family(server))))

        # The files are those that the Delta log names, as any outside reader would find them.
        [log] = (folder / "data").glob("warehouse/*/_delta_log")
        return Load(cost, [Path(uri) for uri in deltalake.DeltaTable(log.parent).file_uris()])


def _all_cpu_seconds(server: int) -> float:
    """Of the server, its runners and the commands that have ended."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(map(cpu_seconds, family(server))) + commands.ru_utime + commands.ru_stime


@contextmanager
def _serving(binary: Path, data: Path, options: list[str]) -> Iterator[tuple[int, Client]]:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    password = secrets.token_hex(16)
    # Never the developer's own settings, which could name a real metadata store.
    environment = {"PATH": os.environ["PATH"], "HEADRACE_ADMIN_PASSWORD": password}
    command = [str(binary), "serve", "--data", str(data), "--listen", f"127.0.0.1:{port}"]
    log = data.with_name("server.log")
    with (
        log.open("w") as output,
        subprocess.Popen(command + options, env=environment, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while "is ready" not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.02)
            client = Client(binary, f"http://127.0.0.1:{port}")
            client.log_in(password)
            yield server.pid, client
        finally:
            server.terminate()
