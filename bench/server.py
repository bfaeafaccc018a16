"""A Headrace server with the workspace `bench`, and its command line."""

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Step = tuple[str, dict[str, object]]
"""A script-mode step's type and parameters."""


class Client:
    def __init__(self, binary: Path, url: str) -> None:
        self.binary = binary
        self.password = ""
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
        self.password = password
        self.environment["HEADRACE_TOKEN"] = self.run(
            "login", "--user", "admin", "--password-stdin", "--print-token", stdin=password
        )


@contextmanager
def serving(
    binary: Path, data: Path, options: list[str], variables: dict[str, str] | None = None
) -> Iterator[tuple[int, Client]]:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    password = secrets.token_hex(16)
    # Never the developer's own settings, which could name a real metadata store.
    environment = {"PATH": os.environ["PATH"], "HEADRACE_ADMIN_PASSWORD": password}
    environment |= variables or {}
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
            client.run("workspace", "create", "bench")
            yield server.pid, client
        finally:
            server.terminate()
