"""The rows on which units start. Weights count in rows here: a typical one is 1."""

import numpy as np

from fastperc.data.picks import CALL_WORK
from fastperc.data.rows import GOLDEN_STEP, Partition
from fastperc.kernels.prototypes.distances import ROWS
from fastperc.kernels.prototypes.learning import spread_out
from fastperc.prototypes.units import Units
from fastperc.runtime.pieces import each_piece, sum_pieces, weighted_sum

SAMPLE_ROWS = 1024  # the fewest among which units start
N_PROBES = 128  # rows that show where the middle is


def _keys(points: np.ndarray) -> np.ndarray:
    """Equal for equal rows."""
    points = np.ascontiguousarray(points + 0.0)  # which turns -0.0 into 0.0
    return points.view(f"V{points[0].nbytes}")[:, 0]


def distinct(rows: Partition, candidates: np.ndarray, wanted: int) -> np.ndarray:
    """The numbers of the distinct rows among the first of `candidates`: `wanted` or more, if there are as many."""
    found: dict[bytes, int] = {}
    step = max(wanted, SAMPLE_ROWS)
    for first in range(0, candidates.size, step):
        some = candidates[first : first + step]
        found.update(zip(_keys(rows.take(some)).tolist(), some.tolist(), strict=True))
        if len(found) >= wanted:
            break
    return np.fromiter(found.values(), np.intp)


def _with_others(rows: Partition, picks: np.ndarray, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """The distinct rows among `picks`; if these are under `wanted`, random others follow."""
    found = distinct(rows, picks, picks.size)
    if found.size >= wanted:
        return found
    return distinct(rows, np.append(found, rng.permutation(np.flatnonzero(rows.weights() > 0))), wanted)


def random_units(rows: Partition, n_units: int, seed: int) -> Units:
    """On rows that differ, as far as there are such: units that start as one may never come apart."""
    rng, chances = np.random.default_rng(seed), rows.weight / rows.weight.sum() if rows.weight.size else None
    picks = _with_others(rows, rng.choice(rows.n_rows, n_units, p=chances), n_units, rng)
    return Units(rows.take(np.resize(picks, n_units)), rows.dtype)


def _sample(rows: Partition, size: int, scale: np.ndarray | None, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """About `size` picks, and the weight that each stands for.

    Half are drawn by their squared distance from the middle, since a few far rows can hold most of the inertia.
    """
    if rows.n_active() <= size:
        active = np.flatnonzero(rows.weights())
        return active, rows.weights()[active]
    probes = rows.take(rows.spread_picks(N_PROBES / rows.n_active()))
    middle = Units(probes.mean(axis=0)[None], rows.dtype, Units(probes, rows.dtype, scale).scale)
    squares, total = middle.nearest_to(rows)["square"], rows.total_weight()
    usual = sum_pieces(weighted_sum, (squares, rows.weight), rows.n_jobs) / total or 1.0
    typical = rows.mean_weight()
    jitter, stride = rng.random(2 * size), 2 * usual * total / size

    def chances(squares: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """A few heavy rows would take all picks, so part of each row's chance is the same for all."""
        return (squares + usual / 2) * weight + (weight > 0) * (usual * typical / 2) if weight.size else squares + usual

    def draw(squares: np.ndarray, weight: np.ndarray, numbers: range) -> np.ndarray:
        ends = chances(squares, weight).cumsum()
        # Each piece has a jitter of its own, or pieces that are shorter than a stride might all go without a pick.
        marks = (np.arange(jitter.size) + (jitter + numbers.start * GOLDEN_STEP) % 1) * stride
        return numbers.start + ends.searchsorted(marks[marks < ends[-1]], "right")

    picks = np.concatenate(each_piece(draw, (squares, rows.weight, range(rows.n_rows)), rows.n_jobs))
    weight = rows.weight[picks] if rows.weight.size else np.ones(picks.size)
    return picks, usual * weight / chances(squares[picks], weight)


def _far_apart(sample: Units, mass: np.ndarray, n_units: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of `n_units` of the sample, by greedy k-means++."""
    draws, chosen = np.sort(rng.random((n_units, ROWS)), axis=1), np.empty(n_units, np.intp)
    closest, size = np.full(mass.size, 1e100), 1 + 8 * CALL_WORK // sample.columns.size
    for first in range(0, n_units, size):
        spread_out(sample.book, sample.scratch(), mass, closest, draws[first:], chosen[first : first + size])
    return chosen


def seed_units(rows: Partition, n_units: int, scale: np.ndarray | None, seed: int, rows_per_unit: int) -> Units:
    """Units on rows that lie far apart, within a sample of `rows_per_unit`. Too few distinct rows give fewer units."""
    rng = np.random.default_rng(seed)
    picks, shares = _sample(rows, max(SAMPLE_ROWS, rows_per_unit * n_units), scale, rng)
    points = rows.take(picks)
    first_of: dict[bytes, int] = {}
    firsts = [first_of.setdefault(key, place) for place, key in enumerate(_keys(points).tolist())]
    if len(first_of) <= n_units:
        return Units(rows.take(_with_others(rows, picks, n_units, rng)[:n_units]), rows.dtype, scale)
    kept = list(first_of.values())
    points, mass = points[kept], np.bincount(firsts, shares)[kept]
    return Units(points[_far_apart(Units(points, rows.dtype, scale), mass, n_units, rng)], rows.dtype, scale)
