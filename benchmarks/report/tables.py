"""Laying out figures."""

import textwrap
from dataclasses import dataclass, field


def duration(seconds):
    size, unit = next(
        pair for pair in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")] if seconds >= pair[0] or pair[1] == "ns"
    )
    return f"{seconds / size:.3g} {unit}" if seconds / size < 999 else f"{seconds / size:.0f} {unit}"


def times(ratio):
    """A loss is shown in bold."""
    return f"**{ratio:.2f}x**" if ratio < 1 else f"{ratio:.1f}x" if ratio < 100 else f"{ratio:,.0f}x"


@dataclass
class Table:
    title: str
    method: str
    header: list
    rows: list = field(default_factory=list)

    def add(self, *cells):
        self.rows.append(cells)

    def __str__(self):
        cells = [self.header, ["---", *["---:"] * (len(self.header) - 1)], *self.rows]
        lines = "\n".join("| " + " | ".join(map(str, row)) + " |" for row in cells)
        return f"## {self.title}\n\n{textwrap.fill(self.method, 120, break_on_hyphens=False)}\n\n{lines}\n"
