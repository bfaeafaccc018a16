"""Times the lineage graph of a warehouse whose tables all descend from one."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from api import Api, Json
from measure import expect, positive
from server import Client, serving

WORKSPACE = "/api/workspaces/bench"
COLUMNS = [f"c{number}" for number in range(12)]
TABLES_IN_A_SCRIPT = 200


def select(table: int) -> str:
    """Each table has two children. One column is computed, and the others are copied."""
    return f"SELECT upper(c0) AS c0, {', '.join(COLUMNS[1:])} FROM t{(table - 1) // 2}"


def create(admin: Client, tables: int) -> None:
    script = [f"CREATE TABLE t0 ({', '.join(f'{name} STRING' for name in COLUMNS)})"]
    script += [f"CREATE TABLE t{table} AS {select(table)}" for table in range(1, tables)]
    for start in range(0, tables, TABLES_IN_A_SCRIPT):
        admin.run("sql", "-f", "-", stdin=";".join(script[start : start + TABLES_IN_A_SCRIPT]))


def add_nodes(api: Api, tables: int) -> None:
    def node(table: int) -> Json:
        code = f"INSERT OVERWRITE TABLE t{table} {select(table)}"
        return {"name": f"n{table}", "task": {"kind": "sql", "code": code}}

    for start in range(1, tables, TABLES_IN_A_SCRIPT):
        nodes = [node(table) for table in range(start, min(start + TABLES_IN_A_SCRIPT, tables))]
        definition = {"description": "", "settings": {}, "nodes": nodes}
        api.call("PUT", f"{WORKSPACE}/workflows/w{start}/file", {"definition": definition})


def report(api: Api, setting: str, tables: int, rounds: int) -> None:
    near, adjoining = min(tables, 15), min(tables - 1, 2) * len(COLUMNS)
    path = "?downstream=100&column=c1"
    # The query, and how many tables and column links the rules of `select` give for it.
    cases = {
        "3 steps, as the page opens": ("?at_once=true", near, adjoining),
        "All steps": ("?at_once=true&downstream=100", tables, adjoining),
        "All steps, and a column's path": (f"{path}&at_once=true", tables, tables - 1),
        "The same, once every node is planned": (path, tables, tables - 1),
    }
    for name, (query, drawn, columns) in cases.items():
        times = []
        for _ in range(rounds + 1):
            started = time.perf_counter()
            graph = api.call("GET", f"{WORKSPACE}/envs/dev/tables/t0/lineage{query}")
            times.append((time.perf_counter() - started) * 1000)
            found = [len(graph[part]) for part in ["tables", "links", "columns"]]
            expect(found, [drawn, drawn - 1, columns])
        print(f"| {setting} | {name} | {times[0]:.0f} | {median(times[1:]):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--tables", type=positive, default=2000)
    parser.add_argument("--rounds", type=positive, default=10)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=given.scratch) as folder,
        serving(given.binary.resolve(), Path(folder).resolve() / "data", []) as (_, admin),
    ):
        create(admin, given.tables)
        api = Api(admin)
        print(f"\nThe lineage of {given.tables:,} tables of {len(COLUMNS)} columns\n")
        print("| Links | Graph | First ms | Median ms |\n|---|---|--:|--:|")
        report(api, "Recorded", given.tables, given.rounds)
        add_nodes(api, given.tables)
        report(api, "Recorded, and a node for each", given.tables, given.rounds)


if __name__ == "__main__":
    main()
