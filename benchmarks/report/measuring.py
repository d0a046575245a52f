"""Timing calls, and laying out what came of it."""

import textwrap
import time
import tracemalloc
from dataclasses import dataclass, field
from statistics import geometric_mean

from benchmarks.datasets import have_data


def race(*calls, budget=1.5):
    """The best time of each call, or None for a call that is None.

    The calls take turns, so that a slow spell of the machine hits all alike, until each has used `budget` seconds.
    All get a second turn, since the first may compile, unless the first took over ten times the budget.
    """
    times = [[] for _ in calls]
    for turn in range(200):
        for call, taken in zip(calls, times, strict=True):
            if call and sum(taken[1:] if turn > 1 else taken) < (budget if turn > 1 else 10 * budget):
                start = time.perf_counter()
                call()
                taken.append(time.perf_counter() - start)
    return [min(taken, default=None) for taken in times]


def if_installed(peer, *arguments):
    try:
        return peer(*arguments)
    except ModuleNotFoundError:
        return None


def peak_allocation(call):
    """In bytes. Kernels allocate nothing, so Python's tracing sees it all."""
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def duration(seconds):
    size, unit = next(
        pair for pair in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")] if seconds >= pair[0] or pair[1] == "ns"
    )
    return f"{seconds / size:.3g} {unit}" if seconds / size < 999 else f"{seconds / size:.0f} {unit}"


def times(ratio):
    """A loss is shown in bold."""
    if ratio is None:
        return "-"
    return f"**{ratio:.2f}x**" if ratio < 1 else f"{ratio:.1f}x" if ratio < 100 else f"{ratio:,.0f}x"


def ratios(ours, *theirs):
    return [None if other is None else other / ours for other in theirs]


def mean_ratios(rows):
    return [None if None in column else geometric_mean(column) for column in zip(*rows, strict=True)]


def shape_name(shape):
    return f"{shape[0]:,} x {'-'.join(f'{size:,}' for size in shape[1:])}"


@dataclass
class Table:
    title: str
    method: str
    header: list
    rows: list = field(default_factory=list)
    headlines: dict = field(default_factory=dict)  # ratios for the chart

    def add(self, *cells):
        self.rows.append(cells)

    def __str__(self):
        cells = [self.header, ["---", *["---:"] * (len(self.header) - 1)], *self.rows]
        lines = "\n".join("| " + " | ".join(map(str, row)) + " |" for row in cells)
        return f"## {self.title}\n\n{textwrap.fill(self.method, 120, break_on_hyphens=False)}\n\n{lines}\n"


def needs_data(measure):
    """Without the public data, the measurement gives a line that says so."""
    return measure if have_data() else lambda: f"`{measure.__name__}` was skipped: `FASTPERC_DATA` is not set.\n"
