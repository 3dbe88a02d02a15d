"""What a measurement costs, as Linux counts it, and how the results are printed."""

import os
import platform
import re
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.support import descendants

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid):
    """Of a process and its children, living or ended: Postgres has one for each connection."""
    total = 0
    # A child can end between our two reads. Its parent's next reading has it.
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        total += sum(map(int, fields[11:15])) / _TICKS_A_SECOND
        total += sum(map(cpu_seconds, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return total


def megabytes(pid, field="VmHWM"):
    """Resident memory: its peak, or with VmRSS its present size. None once the process ends."""
    size = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return size and int(size[1]) * 1024 / 10**6


def megabytes_with_descendants(pid):
    """At this moment. A page that forks share is counted once."""
    total = 0
    for each in (pid, *descendants(pid)):
        with suppress(FileNotFoundError, ProcessLookupError):
            if size := re.search(r"Pss:\s*(\d+)", Path(f"/proc/{each}/smaps_rollup").read_text()):
                total += int(size[1]) * 1024 / 10**6
    return total


class Cost(NamedTuple):
    """Of one operation, in seconds."""

    wall: float
    service: float
    postgres: float

    @classmethod
    def median(cls, rounds):
        return cls(*map(statistics.median, zip(*rounds, strict=True)))

    @property
    def rate(self):
        return f"{1 / self.wall:,.0f}/s"

    @property
    def cpu(self):
        return f"{self.service * 1e6:,.0f} + {self.postgres * 1e6:,.0f} µs"


class Meter:
    """Starts when it is made."""

    def __init__(self, service_pid, postgres_pid):
        self._pids = service_pid, postgres_pid
        self._began = self._read()

    def cost_of(self, operations):
        spans = zip(self._began, self._read(), strict=True)
        return Cost(*((now - began) / operations for began, now in spans))

    def _read(self):
        return time.perf_counter(), *map(cpu_seconds, self._pids)


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    # What the target is about: a ratio to the baseline or, with a unit, the measure itself.
    value: float
    baseline: str = ""
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    cpu: str = ""
    megabytes: float | None = None

    @property
    def met(self):
        return (self.at_least or 0) <= self.value <= (self.at_most or float("inf"))

    @property
    def cells(self):
        target = f"≥ {self.at_least:.2g}" if self.at_least else f"≤ {self.at_most} {self.unit}"
        return (
            *(self.what, self.measured, self.baseline, "" if self.unit else f"{self.value:.2f}"),
            target.strip() + ("" if self.met else ", **missed**"),
            *(self.cpu, f"{self.megabytes:.0f} MB" if self.megabytes else ""),
        )


def table(figures):
    headings = (
        "",
        "Tenure",
        "Baseline",
        "Ratio",
        "Target",
        "CPU each: Tenure + Postgres",
        "Memory",
    )
    rows = [headings, ["---"] * len(headings), *(figure.cells for figure in figures)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + f"\n\n{_machine()}"


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {os.cpu_count()} cores of {model[1] if model else platform.machine()} with "
        f"{memory:.0f} GB, and Python {platform.python_version()}."
    )
