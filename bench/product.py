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
from pathlib import Path

import deltalake

from measure import Cost, Load, cpu_seconds, family, peak_bytes
from orders import COLUMNS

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
            "parameter": {"table": "orders", "column": ["*"], "truncate": True},
        },
    ],
}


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

    def log_in(self, password: str) -> None:
        self.environment["HEADRACE_TOKEN"] = self.run(
            "login", "--user", "admin", "--password-stdin", "--print-token", stdin=password
        )


def load(binary: Path, url: str, folder: Path) -> Load:
    job = folder / "job.json"
    job.write_text(json.dumps(JOB))
    with _serving(binary, folder / "data") as (server, client):
        client.run("workspace", "create", "bench")
        client.run("source", "add", "shop", f"{url}?ssl-mode=disabled")
        columns = ", ".join(f"{column.name} {column.warehouse_type}" for column in COLUMNS)
        client.run("sql", f"CREATE TABLE orders ({columns})")

        cpu_before = _all_cpu_seconds(server)
        started = time.perf_counter()
        client.run("sync", "run", str(job))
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
def _serving(binary: Path, data: Path) -> Iterator[tuple[int, Client]]:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    password = secrets.token_hex(16)
    # Never the developer's own settings, which could name a real metadata store.
    environment = {"PATH": os.environ["PATH"], "HEADRACE_ADMIN_PASSWORD": password}
    command = [str(binary), "serve", "--data", str(data), "--listen", f"127.0.0.1:{port}"]
    log = data.with_name("server.log")
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stderr=output) as server,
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
