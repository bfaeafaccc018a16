"""Times a small query with and without grants and masks, which is what they add to planning."""

import argparse
import secrets
import tempfile
from pathlib import Path
from statistics import median

from api import Api, Row
from measure import expect, positive
from server import Client, serving

WORKSPACE = "/api/workspaces/bench"
COLUMNS = "id BIGINT, region STRING, email STRING, phone STRING, note STRING"
CLEAR: Row = ["1", "east", "13812345678", "15"]
MASKED: Row = ["1", "east", "138****5678", "32"]


def prepare(admin: Client, depth: int) -> dict[str, tuple[str, Row]]:
    """Makes a table for each case, and tells what the analyst sees of it."""
    rows = "(1, 'east', 'ann@example.com', '13812345678', 'a'), (2, 'west', NULL, NULL, 'b')"
    script = [
        f"CREATE TABLE {table} ({COLUMNS}); INSERT INTO {table} VALUES {rows}"
        for table in ["plain", "masked", "granted", "step0"]
    ]
    script += [f"CREATE TABLE step{n + 1} AS SELECT * FROM step{n}" for n in range(depth)]
    admin.run("sql", "--env", "prod", "-f", "-", stdin=";".join(script))
    for table in ["masked", "granted", "step0"]:
        admin.run("mask", "set", f"{table}.email", "--method", "hash")
        admin.run("mask", "set", f"{table}.phone", "--method", "keep-ends:3,4")
    api = Api(admin)
    api.call("PUT", f"{WORKSPACE}/tables/granted/restricted", {"restricted": True})
    terms = {"columns": ["id", "region", "email", "phone"], "row_filter": "region = 'east'"}
    to = {"kind": "user", "user": "reader"}
    api.call("POST", f"{WORKSPACE}/grants", {"table": "granted", "to": to, "terms": terms})
    return {
        "No policy": ("plain", CLEAR),
        "Two masks": ("masked", MASKED),
        f"Two masks, inherited through {depth} tables": (f"step{depth}", MASKED),
        "Two masks, and a grant with columns and a row filter": ("granted", MASKED),
    }


def analyst(admin: Client) -> Client:
    password = secrets.token_hex(16)
    admin.run("user", "add", "reader", "--password-stdin", stdin=password)
    admin.run("member", "add", "reader", "--role", "analyst")
    reader = Client(admin.binary, admin.environment["HEADRACE_URL"])
    reader.environment["HEADRACE_TOKEN"] = admin.run(
        "login", "--user", "reader", "--password-stdin", "--print-token", stdin=password
    )
    return reader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rounds", type=positive, default=300)
    parser.add_argument("--depth", type=positive, default=50, help="tables between mask and query")
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=given.scratch) as folder,
        serving(given.binary.resolve(), Path(folder).resolve() / "data", []) as (_, admin),
    ):
        reader = analyst(admin)
        cases = prepare(admin, given.depth)
        api = Api(reader, "prod")
        times: dict[str, list[float]] = {name: [] for name in cases}
        for _ in range(given.rounds):
            for name, (table, row) in cases.items():
                sql = f"SELECT id, region, phone, length(email) FROM {table} WHERE id = 1"
                seconds, rows = api.timed(sql)
                expect(rows, [row])
                times[name].append(seconds * 1000)
    print("\nAn analyst's query of two rows, from sending it to its answer\n")
    print("| Table | Median ms | Added ms |\n|---|--:|--:|")
    for name, own in times.items():
        added = median(ours - plain for ours, plain in zip(own, times["No policy"], strict=True))
        print(f"| {name} | {median(own):.2f} | {added:.2f} |")


if __name__ == "__main__":
    main()
