"""Times a MySQL load by Headrace and by its peers, in turn, and checks every row they write."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import orders
import peers
import product
from measure import Cost, Load

OURS = "Headrace"
MIB = 1 << 20

Loader = Callable[[str, Path], Load]


@dataclass(frozen=True)
class Turn:
    cost: Cost
    file_bytes: int


def main() -> None:
    options = parse_options()
    server_url = os.environ.get("HEADRACE_TEST_MYSQL_URL")
    if not server_url:
        sys.exit("HEADRACE_TEST_MYSQL_URL is not set. Run `./x bench`, which starts a server.")
    loaders: dict[str, Loader] = {
        OURS: partial(product.load, options.binary.resolve()),
        "ConnectorX + delta-rs": partial(peers.load, peers.connectorx_to_delta),
        "DuckDB": partial(peers.load, peers.duckdb_to_parquet),
    }
    if options.dlt:
        loaders["dlt"] = partial(peers.load, peers.dlt_to_delta)

    print(f"Creating {options.rows:,} orders", file=sys.stderr)
    turns: dict[str, list[Turn]] = {name: [] for name in loaders}
    with orders.created(server_url, options.rows) as table:
        for number in range(options.rounds):
            # Each round starts with another loader, so that none always follows the same one.
            names = list(loaders)
            first = number % len(names)
            for name in names[first:] + names[:first]:
                turn = take_turn(name, loaders[name], table, options.scratch)
                print(f"Round {number + 1}: {name}, {turn.cost.seconds:.2f} s", file=sys.stderr)
                turns[name].append(turn)
    print(
        f"\n{options.rows:,} rows from MySQL {table.server_version}, TLS off, "
        f"{len(os.sched_getaffinity(0))} cores, medians of {options.rounds} rounds. "
        "Every load's checksum equals the source's.\n"
    )
    print_table(turns)


def parse_options() -> argparse.Namespace:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise ValueError(text)
        return int(text)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--rows", type=positive, default=3_000_000)
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--dlt", action="store_true", help="time dlt too, which takes minutes")
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    return parser.parse_args()


def take_turn(name: str, loader: Loader, table: orders.Orders, scratch: Path | None) -> Turn:
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        folder = Path(temporary).resolve() / "load"
        folder.mkdir()
        # Or else a loader that syncs its files would pay for what others left unwritten.
        os.sync()
        load = loader(table.url, folder)
        found = orders.checksum_of(load.files)
        if found != table.checksum:
            sys.exit(f"{name} wrote wrong rows: count and checksum {found}, not {table.checksum}.")
        return Turn(load.cost, sum(file.stat().st_size for file in load.files))


def print_table(turns: dict[str, list[Turn]]) -> None:
    print("| Loader | Seconds | Range | Time ÷ Headrace's | CPU seconds | Peak MiB | Files MiB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, own in turns.items():
        seconds = [turn.cost.seconds for turn in own]
        ratios = [time / ours.cost.seconds for time, ours in zip(seconds, turns[OURS], strict=True)]
        cells = [
            name,
            f"{median(seconds):.2f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            f"{median(ratios):.2f}",
            f"{median(turn.cost.cpu_seconds for turn in own):.2f}",
            f"{median(turn.cost.peak_bytes for turn in own) / MIB:.0f}",
            f"{median(turn.file_bytes for turn in own) / MIB:.0f}",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
