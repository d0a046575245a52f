"""Choosing how a table network looks each column up."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastperc.data.rows import Partition, power_of_two
from fastperc.encoding import arrays
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.cycles import Wave
from fastperc.encoding.guessing import FEW_LEVELS
from fastperc.encoding.overrides import Override, read_override
from fastperc.encoding.places import UNSPACED, Knots, Numbered, Ranked, Words, hashed_words
from fastperc.encoding.planning import Choice, ColumnPlanner, chosen_cycles, is_constant, one_spelling
from fastperc.encoding.plans import ColumnPlan
from fastperc.encoding.reading import Table
from fastperc.encoding.rules import Ordered
from fastperc.encoding.scaling import distinct_counts
from fastperc.kernels.network.layers.lookup import KNOTS, VECTOR
from fastperc.tables.roughness import is_rough

SAMPLE = 100_000  # values that place the knots
REPEATS = 5  # rows of a value that has a vector of its own
MOST_WORDS, MOST_BUCKETS = 256, 1 << 18  # with their pairs: of one text, and of a column
MOST_LAMPS = 256  # that a warm start adds up to, before it learns the column anew with vectors
TAILS = 0.4  # by how much the knots crowd toward the ends
_WORDS = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def _thinned(ordered: np.ndarray, most: int) -> np.ndarray:
    return ordered[np.linspace(0, len(ordered) - 1, most).astype(np.intp)] if len(ordered) > most else ordered


def _knots(ordered: np.ndarray, wave: Wave | None = None) -> Knots | None:
    """At even ranks, among which equal values count as the root of their number, so that a spike takes few knots."""
    ordered = np.sort(wave.apply(ordered).round(6)) if wave else ordered
    distinct, counts = distinct_counts(ordered)
    if distinct.size > KNOTS:
        ranks = np.sqrt(counts).cumsum()
        shares = np.linspace(0, 1, KNOTS)
        shares += TAILS * ((1 - np.cos(np.pi * shares)) / 2 - shares)
        distinct = np.unique(distinct[np.searchsorted(ranks[:-1], shares * ranks[-1])])
    if distinct.size < 2:
        return None
    values = distinct.tolist()
    return Knots(values, float(arrays.rank(ordered[len(ordered) // 2 :][:1], values)[0]), wave)


def _repeated(numbers: Numbers) -> np.ndarray:
    """The values that may get vectors: those that repeat, unless each has a knot."""
    distinct, counts = distinct_counts(numbers.ordered)
    return distinct[counts >= REPEATS] if distinct.size > KNOTS else distinct[:0]


def _is_free_text(labels: Labels) -> bool:
    """It has many values, of three words or so."""
    sample = labels.levels[:: 1 + len(labels.levels) // 50]
    is_varied = len(labels.levels) > max(FEW_LEVELS, len(labels.codes) ** 0.5) and not labels.order
    return is_varied and sum(len(_WORDS.findall(str(level))) for level in sample) > 2.5 * len(sample)


def _words(labels: Labels) -> Choice:
    sizes = [len(hashed_words(level)) for level in labels.levels[:: 1 + len(labels.levels) // 500]]
    n_buckets = min(MOST_BUCKETS, power_of_two(int(np.mean(sizes) * len(labels.levels)) + 1024))
    return Words(n_buckets, min(MOST_WORDS, max(sizes) + VECTOR)), "words and pairs of words"


@dataclass
class LookupPlanner(ColumnPlanner):
    """Numbers get curves, few categories a lamp each, many a vector each, and free text vectors for its words."""

    targets: Partition  # the rows' y and weights, which show the numbers that need vectors too

    def plan_table(self, table: Table, choices: dict, earlier: list[ColumnPlan] | None = None) -> list[ColumnPlan]:
        """With `earlier` plans, these stay, and gain what is new."""
        plans = []
        for position, name in enumerate(table.names):
            override = read_override(name, choices.get(position), "words")
            if earlier and earlier[position].rule:
                plans.append(self._extended(earlier[position], table.column(position), override))
            else:
                plan = self.plan(table, position, override)
                plans.append(replace(plan, flagged=True) if earlier and earlier[position].flagged else plan)
        size = max((plan.rule.size for plan in plans if isinstance(plan.rule, Words)), default=0)
        return [replace(p, rule=replace(p.rule, size=size)) if isinstance(p.rule, Words) else p for p in plans]

    def _extended(self, plan: ColumnPlan, column: Column, override: Override) -> ColumnPlan:
        """With what is new in the column, and with what a fresh rule for it has more."""
        rule, note, column = plan.rule, plan.note, plan.read(column)
        if isinstance(rule, Ranked) and isinstance(column, Numbers) and column.ordered.size:
            choice: Any = _ranked(column, override, self.targets)
            fresh, sample = choice[0] or rule, _thinned(column.ordered, SAMPLE)
            known = {curve.wave: _widened(curve, sample) for curve in rule.curves}
            curves = [*known.values(), *(curve for curve in fresh.curves if curve.wave not in known)]
            codes = np.union1d(rule.codes, _repeated(column)).tolist() if rule.codes else fresh.codes
            note = choice[1] if len(curves) > len(known) or (codes and not rule.codes) else note
            rule = replace(rule, curves=curves, codes=codes)
        elif isinstance(rule, Numbered) and rule.form != "curve":
            labels = column.as_labels().with_one_spelling() if rule.ignore_case else column.as_labels()
            is_new = rule.vocabulary.positions(labels.levels) == len(rule.levels)
            is_text = override.encoding is None and is_new.sum() > len(rule.levels) and _is_free_text(labels)
            is_new &= labels.counts > (rule.form == "vectors")
            rule = replace(rule, levels=[*rule.levels, *(labels.levels[n] for n in np.flatnonzero(is_new))])
            note = f"{len(rule.levels)} categories" if is_new.any() else note
            if is_text or (rule.form == "lamps" and len(rule.levels) > MOST_LAMPS and len(labels.levels) > VECTOR):
                rule, note = choice if (choice := self.choose(labels, override, 0))[0] else (rule, note)
        return replace(plan, rule=rule, note=note, flagged=plan.flagged or bool(column.missing().any()))

    def as_meant(self, column: Column, override: Override) -> Column:
        """Times from several zones are read off their local clocks, which people follow."""
        meant = column.as_labels() if override.encoding == "words" else super().as_meant(column, override)
        if isinstance(meant, Numbers) and meant.unit == "zoned dates" and isinstance(column, Labels):
            local = column.as_numbers(replace(meant.notation, local_time=True))
            return local if np.ptp(local.present() - meant.present()) >= 60 else meant
        return meant

    def is_identifier(self, column: Column) -> bool:
        return super().is_identifier(column) and not (isinstance(column, Labels) and _is_free_text(column))

    def choose(self, column: Column, override: Override, room: int) -> Choice:
        if isinstance(column, Numbers):
            return _ranked(column, override, self.targets)
        if override.encoding == "words" or (override.encoding is None and _is_free_text(column)):
            return _words(column)
        order = override.encoding if isinstance(override.encoding, list) else column.order
        if len(column.levels) == 1:
            return None, "constant"
        if order and override.encoding != "onehot":
            steps, n_knots = Ordered.fit(column, order, None, override.case_sensitive), min(len(order), KNOTS)
            fill = steps.fill * (n_knots - 1) / (len(order) - 1)
            return Numbered(order, "curve", n_knots, fill, ignore_case=steps.ignore_case), f"{len(order)} levels"
        column, ignore_case = one_spelling(column, override)
        note = f"{len(column.levels)} categories"
        if len(column.levels) <= VECTOR:
            return Numbered(column.levels, "lamps", ignore_case=ignore_case), note
        levels = [level for level, count in zip(column.levels, column.counts.tolist(), strict=True) if count > 1]
        return (Numbered(levels, "vectors", ignore_case=ignore_case), note) if levels else (None, f"{note}, all rare")


def _ranked(numbers: Numbers, override: Override, targets: Partition) -> Choice:
    if is_constant(numbers, override):
        return None, "constant"
    sample = _thinned(numbers.ordered, SAMPLE)
    cycles = chosen_cycles(numbers, sample, override)
    waves = [Wave(cycle, function) for cycle in cycles for function in ("sin", "cos")]
    curves = [_knots(sample, wave) for wave in (None, *waves)]
    codes = _repeated(numbers).tolist() if override.encoding is None else []
    if codes and not is_rough(Ranked([], codes, numbers.unit).inputs(numbers.floats(), arrays)[0], targets):
        codes = []
    notes = [numbers.unit, *[f"cycles: {', '.join(cycles)}"] * bool(cycles)]
    notes += [f"vectors for {len(codes)} values that repeat"] * bool(codes)
    return Ranked([curve for curve in curves if curve], codes, numbers.unit, numbers.notation), "; ".join(notes)


def _widened(curve: Knots, sample: np.ndarray) -> Knots:
    """With the knots that the sample has beyond its range, or anywhere if there is room.

    Those give way that lie closest to their neighbours, by their ranks in the old curve and in the sample's own.
    """
    old, own = np.array(curve.values), _knots(sample, curve.wave)
    new = np.array(own.values) if own else curve.wave.apply(sample[:1]).round(6) if curve.wave else sample[:1]
    knots = np.union1d(old, new[(new < old[0]) | (new > old[-1]) | (old.size < KNOTS)])
    ranks = arrays.rank(knots, curve.values) + arrays.rank(knots, (own or curve).values)
    while knots.size > KNOTS:
        closest = 1 + np.argmin(ranks[2:] - ranks[:-2])
        knots, ranks = np.delete(knots, closest), np.delete(ranks, closest)
    values = knots.tolist()
    fill = np.interp(curve.fill, range(old.size), arrays.rank(old, values))
    return Knots(values, float(fill), curve.wave)
