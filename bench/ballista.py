"""Times TPC-H on two Ballista executors beside the embedded engine, and checks every answer."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import tpch
from api import Api
from measure import positive
from server import serving

ENGINES = ["embedded", "cluster"]
EXECUTORS = ["first", "second"]


@contextmanager
def started(binary: Path, log: Path, *arguments: str) -> Iterator[str]:
    """A scheduler or an executor. Gives its address."""
    command = [str(binary), "ballista", *arguments]
    with log.open("w") as output, subprocess.Popen(command, env={}, stderr=output) as process:
        try:
            deadline = time.monotonic() + 60
            while not (ready := re.search(r"is ready at (\S+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"The {arguments[0]} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield ready[1]
        finally:
            process.terminate()


def task_times(log: Path) -> list[int]:
    """The milliseconds of each task that an executor has done."""
    return [int(ms) for ms in re.findall(r"Task done .* ms=(\d+)", log.read_text())]


def compare(binary: Path, folder: Path, scale: float, rounds: int) -> None:
    data, generated = folder / "data", folder / "generated"
    generated.mkdir()
    with ExitStack() as running:
        scheduler = running.enter_context(
            started(binary, folder / "scheduler.log", "scheduler", "--listen", "127.0.0.1:0")
        )
        for name in EXECUTORS:
            joining = ["--scheduler", scheduler, "--slots", "1", "--work", str(folder)]
            running.enter_context(started(binary, folder / f"{name}.log", "executor", *joining))
        options = ["--allow-read", str(generated), "--ballista", f"cluster={scheduler}"]
        _, client = running.enter_context(
            serving(binary, data, [*options, "--ballista-partitions", "4"])
        )
        tpch.load(client, generated, scale)
        api, peer = Api(client), tpch.peer(data)
        os.sync()

        print(f"\nTPC-H at scale {scale:g}, on two executors of one slot each\n")
        print("| Query | Embedded ms | Ballista ms | Ratio |\n|---|--:|--:|--:|")
        medians: list[tuple[float, float]] = []
        for number, sql in tpch.queries().items():
            expected = peer.sql(sql).fetchall()
            times: dict[str, list[float]] = {engine: [] for engine in ENGINES}
            for engine in ENGINES * rounds:
                api.call("PUT", "/api/workspaces/bench/engine", {"engine": engine})
                seconds, rows = api.timed(sql)
                times[engine].append(seconds)
                tpch.check(number, rows, expected)
                note = api.last_result.get("engine_note")
                if engine == "cluster" and note != "Ran on the cluster `cluster`.":
                    raise SystemExit(f"Query {number} did not run on the cluster: {note}")
            medians.append((median(times["embedded"]), median(times["cluster"])))
            print_times(str(number), *medians[-1])
        print_times("Sum", *map(sum, zip(*medians, strict=True)))

    print("\n| Executor | Tasks | Seconds in tasks |\n|---|--:|--:|")
    for name in EXECUTORS:
        tasks = task_times(folder / f"{name}.log")
        print(f"| {name} | {len(tasks):,} | {sum(tasks) / 1000:.1f} |")


def print_times(label: str, embedded: float, cluster: float) -> None:
    row = f"{embedded * 1000:.0f} | {cluster * 1000:.0f} | {cluster / embedded:.2f}"
    print(f"| {label} | {row} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the headrace program")
    parser.add_argument("--scale", type=float, default=1, help="TPC-H's scale factor")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to write to")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.scratch) as folder:
        compare(given.binary.resolve(), Path(folder).resolve(), given.scale, given.rounds)


if __name__ == "__main__":
    main()
