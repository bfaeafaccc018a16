"""The HTTP API, as a program would call it."""

import json
import socket
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from server import Client

Row = list[str | None]
Json = Any
"""A reply, as the OpenAPI document describes it."""

QUERIES = "/api/workspaces/bench/envs/dev/queries"


class Api:
    def __init__(self, client: Client, env: str = "dev") -> None:
        self.queries = QUERIES.replace("/dev/", f"/{env}/")
        self.connection = HTTPConnection(urlsplit(client.environment["HEADRACE_URL"]).netloc)
        self.connection.connect()
        self.connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.watcher = HTTPConnection(self.connection.host, self.connection.port)
        self.last_result: Json = None
        self.headers = {
            "Authorization": f"Bearer {client.environment['HEADRACE_TOKEN']}",
            "Content-Type": "application/json",
        }

    def timed(self, sql: str) -> tuple[float, list[Row]]:
        """From sending the SQL until its last row has been read."""
        started = time.perf_counter()
        rows = self.rows(sql)
        return time.perf_counter() - started, rows

    def rows(self, sql: str) -> list[Row]:
        path = f"{self.queries}/{self.call('POST', self.queries, {'sql': sql})['id']}"
        query = self.watch(path, lambda it: it["state"] not in ["waiting", "running"])
        if query["state"] != "succeeded":
            raise SystemExit(f"This query failed: {query['problem']}\n{sql}")
        result = self.last_result = query["results"][-1]
        rows: list[Row] = []
        for page in range(result["pages"]):
            rows += self.call("GET", f"{path}/rows?statement={result['statement']}&page={page}")[
                "rows"
            ]
        return rows

    def call(self, method: str, path: str, body: object = None) -> Json:
        encoded = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, encoded, self.headers)
        return json.load(_succeeded(self.connection.getresponse()))

    def watch(self, path: str, holds: Callable[[Json], object]) -> Json:
        """The first state for which `holds` is true."""
        self.watcher.request("GET", path, headers={**self.headers, "Accept": "text/event-stream"})
        events = (line for line in _succeeded(self.watcher.getresponse()) if line[:5] == b"data:")
        state = next(filter(holds, (json.loads(event[5:]) for event in events)))
        self.watcher.close()
        return state

    def sign_in(self, password: str) -> str:
        """The admin's session cookie."""
        body = json.dumps({"user": "admin", "password": password})
        headers = {"Content-Type": "application/json", "X-Headrace-Request": "1"}
        self.connection.request("POST", "/api/session", body, headers)
        response = _succeeded(self.connection.getresponse())
        response.read()
        return response.headers["Set-Cookie"].partition(";")[0]

    def timed_page(self, path: str, cookie: str) -> float:
        started = time.perf_counter()
        self.connection.request("GET", path, headers={"Cookie": cookie})
        _succeeded(self.connection.getresponse()).read()
        return time.perf_counter() - started


def _succeeded(response: HTTPResponse) -> HTTPResponse:
    if response.status >= 300:
        raise SystemExit(f"The server answered {response.status}: {response.read().decode()}")
    return response
