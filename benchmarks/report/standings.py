"""The scoreboard's figures, as tables and as a chart."""

from collections import defaultdict
from math import isnan
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.report.tables import Table, duration, times
from benchmarks.scoreboard.checks import Score

LEVEL = 0.8  # the share of the limit above which neither side can be much faster


class Figures(NamedTuple):
    seconds: float
    mark: float
    share: float


class Result:
    """A row with what `Row.measure` gave. Its `rival` is the fastest peer among those that did the job, if any did."""

    def __init__(self, row, figures):
        self.row, self.peers = row, {name: Figures(*numbers) for name, numbers in figures.items()}
        self.ours = self.peers.pop("fastperc")
        able = [
            name for name, it in self.peers.items() if not row.check or row.check.qualifies(self.ours.mark, it.mark)
        ]
        self.rival = min(able or self.peers, key=self.gain_over)
        self.gain, theirs = self.gain_over(self.rival), self.peers[self.rival]
        self.level = self.ours.share > LEVEL and theirs.share > LEVEL
        self.as_good = not row.check or row.check.holds(self.ours.mark, theirs.mark)

    def gain_over(self, name):
        return self.peers[name].seconds / self.ours.seconds

    def _answer(self, name):
        mark = self.peers[name].mark
        return "" if isnan(mark) else self.row.check.show(self.ours.mark, mark)

    def _aside(self, name):
        answer = self._answer(name)
        return f"{name} {times(self.gain_over(name))}" + (f" ({answer})" if answer not in ("", "the same") else "")

    def cells(self):
        answer, share = self._answer(self.rival), "" if isnan(self.ours.share) else f"{self.ours.share:.0%}"
        return [
            self.row.name,
            duration(self.ours.seconds),
            self.rival,
            f"{self.gain:.2f}x, level" if self.level else times(self.gain),
            answer if self.as_good else f"**{answer}**",
            share,
            "; ".join(self._aside(name) for name in self.peers if name != self.rival),
        ]


def _grouped(results, key):
    groups = defaultdict(list)
    for result in results:
        groups[key(result.row)].append(result)
    return groups


def _gains_by_estimator(results):
    """Worst first."""
    groups = _grouped(results, lambda row: row.model.name)
    return sorted(
        ((name, [it.gain for it in group]) for name, group in groups.items()), key=lambda it: geometric_mean(it[1])
    )


def by_estimator(results):
    table = Table(
        "By estimator",
        "Over its rows of the scoreboard, each against its fastest peer.",
        ["", "rows", "geometric mean", "weakest", "strongest"],
    )
    for name, gains in _gains_by_estimator(results):
        table.add(f"`{name}`", len(gains), *map(times, (geometric_mean(gains), min(gains), max(gains))))
    return table


def by_topic(results):
    for topic, group in _grouped([it for it in results if it.row.topic], lambda row: row.topic).items():
        table = Table(topic.title, topic.method, ["peer", "rows", "geometric mean", "weakest"])
        scored = type(group[0].row.check) is Score
        table.header += ["mean score", "its mean score"] * scored
        names = dict.fromkeys(name for result in group for name in result.peers)
        pairs = {name: [(it.ours, it.peers[name]) for it in group if name in it.peers] for name in names}
        if len(names) > 1:
            pairs["the fastest of each row"] = [(it.ours, it.peers[it.rival]) for it in group]
        for name, figures in pairs.items():
            gains = [theirs.seconds / ours.seconds for ours, theirs in figures]
            marks = [fmean(it.mark for it in side) for side in zip(*figures, strict=True)] * scored
            scores = ("" if isnan(mark) else f"{mark:.2f}" for mark in marks)
            table.add(name, len(gains), times(geometric_mean(gains)), times(min(gains)), *scores)
        yield table


def scoreboard(results):
    table = Table(
        "Scoreboard",
        "Each public call on one core beside its fastest peer; [Performance](performance.md) has the means, the method "
        "and the machine. Worst first. "
        "Two scores are ours, then the peer's, in percent; a signed share is ours against the peer's, and "
        "the lower the better. An answer that is not as good is bold. A peer that stops more than 1% above our "
        "objective is the fastest only where all do. Peers that predict have our weights, except in pipelines. The "
        "limit is the time to read X in order, or to do the multiply-adds at the rate of BLAS on large matrices; a row "
        f"is level where both sides are above {LEVEL:.0%} of it.",
        ["call: data", "fastperc", "fastest peer", "its time", "answer", "share of limit", "other peers"],
    )
    table.rows = [result.cells() for result in sorted(results, key=lambda result: result.gain)]
    return table


def chart(results, path):
    from matplotlib.figure import Figure

    groups = _gains_by_estimator(results)
    figure = Figure((8, 0.3 * len(groups) + 1.2), layout="constrained")
    ax = figure.subplots()
    for place, (_, gains) in enumerate(groups):
        mean, weakest = geometric_mean(gains), min(gains)
        handles = [
            *ax.plot(gains, [place] * len(gains), "|", color="0.6"),
            *ax.plot(weakest, place, "o", color="C3"),
            *ax.plot(mean, place, "D", color="C0"),
        ]
        ax.annotate(f"{weakest:.2f}", (weakest, place), (-6, -3), textcoords="offset points", ha="right", color="C3")
        ax.annotate(f"{mean:.1f}x", (1.01, place), xycoords=("axes fraction", "data"), va="center", color="C0")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="times faster than the fastest peer, on one core")
    ax.set_yticks(range(len(groups)), [name for name, _ in groups])
    ax.margins(x=0.1)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        handles, ["a row", "the weakest", "geometric mean"], loc="outside upper center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=100)
