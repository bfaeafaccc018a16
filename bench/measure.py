"""What one load cost, and reading that from Linux's /proc."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Load:
    cost: Cost
    files: list[Path]


def positive(text: str) -> int:
    """Reads a count on the command line."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def expect(found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"The answer is {found}, not {expected}.")


def family(pid: int) -> list[int]:
    """A process and its living descendants."""
    parents: dict[int, int] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parents[int(folder.name)] = int(_stat(int(folder.name))[1])
        except OSError:
            continue  # It has ended meanwhile.
    members = [pid]
    for member in members:
        members.extend(child for child, parent in parents.items() if parent == member)
    return members


def cpu_seconds(pid: int) -> float:
    """User and system time so far, with that of children which have ended."""
    return sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid: int) -> int:
    """The most memory that the process has had resident."""
    return _status_bytes(pid, "VmHWM:")


def resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmRSS:")


def reset_peak(pid: int) -> None:
    """Makes the peak start again from what is resident now."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def _status_bytes(pid: int, label: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(label)[1].split()[0]) * 1024


def _stat(pid: int) -> list[str]:
    """The fields that follow the process's name, which may hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
