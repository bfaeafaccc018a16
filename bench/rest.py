"""Times reads of a REST API that pages by cursor, beside a plain Python client."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import duckdb
import pyarrow
import pyarrow.parquet

from cases import Case
from lakes import ORDERS, checksum_of, found, generate, parse_options, report
from loads import OURS
from measure import timed
from peers import Copy, Peer
from product import Job

PAGE = 1000
PAGES_PER_GROUP = 100
READER: dict[str, object] = {
    "connector": "rest",
    "datasource": "shop",
    "table": "/orders",
    "column": ["*"],
    "settings": {"paging": "cursor", "cursor": "next_cursor"},
}


def main() -> None:
    options = parse_options(__doc__, [10_000, 1_000_000])
    for rows in options.rows:
        orders = generate(rows)
        pages = render(orders)
        with serving(pages) as port:
            job = Job(ORDERS, ("connector", READER), source_url=f"rest+http://127.0.0.1:{port}")
            title = f"REST, {PAGE:,} records a page"
            python: dict[str, Peer] = {"Python": partial(copy, port)}
            report(Case(title, {OURS: job}, python, checksum_of(orders), found), options)
            seconds = timed(partial(fetch_all, port, len(pages)))
            print(f"\nThe source's limit, its pages fetched and not parsed: {seconds:.2f} s")


def render(orders: pyarrow.Table) -> list[bytes]:
    """Made beforehand, so that the server costs little."""
    with duckdb.connect() as engine:
        engine.register("orders", orders)
        records = [text for (text,) in engine.sql("SELECT to_json(o) FROM orders o").fetchall()]

    def page(start: int) -> bytes:
        data = ",".join(records[start : start + PAGE])
        cursor = str(start // PAGE + 1) if start + PAGE < len(records) else None
        return f'{{"data":[{data}],"next_cursor":{json.dumps(cursor)}}}'.encode()

    return [page(start) for start in range(0, len(records), PAGE)]


@contextmanager
def serving(pages: list[bytes]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            page = pages[int(parse_qs(urlsplit(self.path).query).get("cursor", ["0"])[0])]
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def fetch(connection: HTTPConnection, cursor: object) -> bytes:
    connection.request("GET", f"/orders?cursor={cursor}")
    return connection.getresponse().read()


def fetch_all(port: int, pages: int) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    for page in range(pages):
        fetch(connection, page)


def copy(port: int, folder: Path) -> Copy:
    def run() -> None:
        connection, cursor, records, files = HTTPConnection("127.0.0.1", port), "0", [], 0
        while cursor is not None:
            page = json.loads(fetch(connection, cursor))
            records += page["data"]
            cursor = page["next_cursor"]
            if cursor is None or len(records) >= PAGE * PAGES_PER_GROUP:
                table = pyarrow.Table.from_pylist(records)
                pyarrow.parquet.write_table(table, folder / f"{files}.parquet")
                records, files = [], files + 1

    pyarrow.Table.from_pylist([{"warm": 1}])  # The first call imports pandas, if it is there.
    return run


if __name__ == "__main__":
    main()
