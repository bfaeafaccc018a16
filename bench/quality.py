"""Times the load of orders with one strong rule of each built-in kind, and without rules."""

# Some packages are installed for the benchmark alone, so the type checker may not see them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import deltalake

import cases
import databases
from loads import Turn, take_turn
from measure import Cost, Load, cpu_seconds, family, peak_bytes, positive, reset_peak
from product import Job
from server import Client, serving

MOST_ADDED = 0.25
INVENTORY = 50_000
RULES = r"""
table = "loaded"
rule = [
  { name = "rows", kind = "row-count", min = 1 },
  { name = "user", kind = "not-null", column = "user_id" },
  { name = "key", kind = "unique", columns = ["order_id"] },
  { name = "price", kind = "range", column = "price_unit", min = 0, max = 10000 },
  { name = "status", kind = "accepted-values", column = "status", values = [
    "created", "paid", "shipped", "delivered", "refunded"] },
  { name = "email", kind = "pattern", column = "email", pattern = '[^@ ]+@[^@ ]+\.[a-z]+' },
  { name = "item", kind = "reference", columns = ["inventory_id"], table = "inventory", table_columns = [
    "id"] },
  { name = "pieces", kind = "change", measure = "sum", column = "order_num", max_drop = 50 },
]
"""
WITHOUT, WITH = "Without rules", "With rules"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, default=3_000_000)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    options = parser.parse_args()
    urls = [os.environ.get(f"HEADRACE_TEST_{name}_URL", "") for name in ["MYSQL", "POSTGRES"]]
    if not all(urls):
        sys.exit("The databases' URLs are not set. Run `./x bench`, which starts the servers.")
    with (
        databases.created(*urls) as (mysql, postgres),
        tempfile.TemporaryDirectory(dir=options.scratch) as folder,
    ):
        case = cases.mysql(cases.Data(mysql, postgres, Path(folder).resolve(), options.rows))
        [job] = case.jobs.values()
        turns: dict[str, list[Turn]] = {WITHOUT: [], WITH: []}
        for number in range(options.rounds):
            for name in [WITH, WITHOUT] if number % 2 else [WITHOUT, WITH]:
                loader = partial(load, options.binary.resolve(), job, name == WITH)
                turns[name].append(take_turn(name, loader, case, options.scratch))
        print(f"{case.title}, {case.expected[0]:,} rows, medians of {options.rounds} rounds\n")
        print_table(turns)


def load(binary: Path, job: Job, has_rules: bool, folder: Path) -> Load:
    with serving(binary, folder / "data", []) as (server, client):
        prepare(client, job, has_rules, folder)
        for process in family(server):
            reset_peak(process)
        cpu_before = sum(map(cpu_seconds, family(server)))
        started = time.perf_counter()
        client.sync(job.reader, job.writer)
        seconds = time.perf_counter() - started
        cpu = sum(map(cpu_seconds, family(server))) - cpu_before
        cost = Cost(seconds, cpu, sum(map(peak_bytes, family(server))))

        logs = (folder / "data").glob("warehouse/*/_delta_log")
        stored = [deltalake.DeltaTable(log.parent) for log in logs]
        [loaded] = [table for table in stored if len(table.schema().fields) == len(job.columns)]
        if has_rules:
            verify(client)
        return Load(cost, [Path(uri) for uri in loaded.file_uris()])


def prepare(client: Client, job: Job, has_rules: bool, folder: Path) -> None:
    client.run("source", "add", "shop", job.source_url)
    columns = ", ".join(f"{column.name} {column.warehouse_type}" for column in job.columns)
    client.run("sql", f"CREATE TABLE loaded ({columns}); CREATE TABLE inventory (id INT)")
    ids = folder / "inventory.csv"
    ids.write_text("".join(f"{number}\n" for number in range(INVENTORY)))
    client.sync(("txtfile", {"path": str(ids)}), ("odps", {"table": "inventory", "truncate": True}))
    if has_rules:
        client.run("quality", "apply", "-", stdin=RULES)


def verify(client: Client) -> None:
    """Every rule has looked at every row. `pieces` has no earlier day to compare its sum with."""
    rows = json.loads(client.run("sql", "SELECT count(*) AS n FROM loaded", "--format", "json"))
    results = json.loads(client.run("quality", "results", "loaded", "--format", "json"))
    everything = f" {int(rows[0]['n']):,} rows"
    passed = [it for it in results if it["verdict"] == "passed" and everything in it["found"]]
    if (len(passed), results[-1]["verdict"]) != (RULES.count("name =") - 1, "skipped"):
        sys.exit(f"The rules have not all passed on{everything}: {results}")


def print_table(turns: dict[str, list[Turn]]) -> None:
    print("| Load | Seconds | Range | CPU seconds | Peak MiB |")
    print("|---|--:|--:|--:|--:|")
    for name, own in turns.items():
        seconds = [turn.cost.seconds for turn in own]
        cells = [
            name,
            f"{median(seconds):.2f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            f"{median(turn.cost.cpu_seconds for turn in own):.2f}",
            f"{median(turn.cost.peak_bytes for turn in own) / (1 << 20):.0f}",
        ]
        print(f"| {' | '.join(cells)} |")
    pairs = zip(turns[WITH], turns[WITHOUT], strict=True)
    added = median(ruled.cost.seconds / plain.cost.seconds for ruled, plain in pairs) - 1
    print(f"\nThe rules add {added:.0%}. The aim is at most {MOST_ADDED:.0%}.")


if __name__ == "__main__":
    main()
