"""Holding rows out. Both sides of a split keep all of X, and give the other's rows a weight of zero."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastperc.data.copies import originals
from fastperc.data.rows import Partition, Rows
from fastperc.network.pieces import Pieces
from fastperc.network.training.task import Fold

SHARE = 1 / 6  # of the rows, that a fold holds out
MOST_FOLDS, ENOUGH_HELD_OUT, MOST_HELD_OUT = 6, 500, 20_000  # rows, in all folds and in one
FEWEST_ROWS = 30  # fewer say nothing about each other, as the four of XOR show


class Grouping(NamedTuple):
    """What decides which rows are held out together."""

    groups: np.ndarray | None  # the number of each row's group; without any, copies of a row are one
    scale: np.ndarray  # of the inputs, by which copies are told
    seed: int


class _Marked(NamedTuple):
    y: np.ndarray
    folds: np.ndarray  # that hold out each row


def _in_this_process(rows: Rows) -> Partition:
    if not isinstance(rows, Partition):
        raise TypeError("groups and cv need the rows in this process, not in a Dask array.")
    return rows


def _owners(rows: Partition) -> np.ndarray:
    """For each row, that of X which it is a piece of."""
    return rows.X.owners if type(rows.X) is Pieces else np.arange(rows.n_rows)


def _n_targets(rows: Rows) -> float:
    """Of each row."""
    X = getattr(rows, "X", None)
    return X.series.shape[0] / rows.n_rows if type(X) is Pieces and X.per_step else 1


def check_groups(groups: Any, rows: Rows) -> np.ndarray:
    """The number of each row's group."""
    groups, owners = np.asarray(groups), _owners(_in_this_process(rows))
    if groups.shape != (owners[-1] + 1,):
        raise ValueError(f"groups has shape {groups.shape}, but X has {owners[-1] + 1} rows.")
    groups = groups[owners]
    if groups.dtype == object:
        numbers: dict[Any, int] = {}
        return np.array([numbers.setdefault(group, len(numbers)) for group in groups.tolist()])
    return np.unique(groups, return_inverse=True)[1]


def _deal(y: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The fold of each of these targets. They are dealt in turn: by class or target, and at random among equals."""
    order = np.random.default_rng(seed).permutation(np.arange(len(y), dtype=np.int32))
    if y.ndim == 1:
        order = order[y.astype(np.int16)[order].argsort(kind="stable")]
    else:
        order = order[y[:, 0].astype(np.float32)[order].argsort()]
    share = max(share, 1 / max(len(y), 1))  # few groups get a fold each
    # The deal starts in the middle, so that the first folds take neither the least target nor the greatest.
    places, folds = np.arange(0.5 + round(0.5 / share), len(y) + round(0.5 / share)), np.empty(len(y), np.int32)
    folds[order] = np.remainder(places, 1 / share, out=places)
    return folds


def _marked(partition: Partition, share: float, grouping: Grouping) -> Partition:
    """With the fold of each active row, which is that of its group."""
    active: Any = np.flatnonzero(partition.weight) if partition.weight.size else slice(None)
    if grouping.groups is None:
        groups = originals(partition, grouping.scale)
    else:
        groups = np.unique(grouping.groups[active], return_inverse=True)[1]
    y = partition.y[active]
    if (n_groups := groups.max(initial=-1) + 1) < len(y) or grouping.groups is not None:
        y, of_rows = np.empty((n_groups, *y.shape[1:]), y.dtype), y
        y[groups] = of_rows
    dealt, folds = _deal(y, share, grouping.seed)[groups], np.full(partition.n_rows, -1, np.int32)
    folds[active] = dealt
    return partition.with_targets(_Marked(partition.y, folds), partition.weight)  # type: ignore[arg-type]


def _side(marked: Any, fold: int, held_out: bool) -> Partition:
    is_in = (marked.y.folds == fold) == held_out
    return marked.with_targets(marked.y.y, marked.weight * is_in if marked.weight.size else is_in)


def split(rows: Rows, share: float, n_folds: int, grouping: Grouping) -> list[Fold]:
    """Folds that each hold out another `share` of the groups. Any that cannot spare two rows is left out."""
    marked = rows.derive(_marked, share, grouping)
    folds = [[marked.derive(_side, fold, held_out) for held_out in (False, True)] for fold in range(n_folds)]
    return [fold for fold in folds if min(side.n_active() for side in fold) > 1]


def folds_for(rows: Rows, cv: Any, grouping: Grouping, influential: float = 1) -> list[Fold]:
    """By scikit-learn's `cv`. Without one: as many as hold out enough rows, and enough of the `influential` share."""
    n_rows = round(rows.n_active() * _n_targets(rows))
    if cv is None:
        n_telling = n_rows * min(1, 10 * influential)
        n_folds = min(MOST_FOLDS, math.ceil(ENOUGH_HELD_OUT / (SHARE * n_telling)))
        return split(rows, min(SHARE, MOST_HELD_OUT / n_telling), n_folds, grouping) if n_rows >= FEWEST_ROWS else []
    rows = _in_this_process(rows)
    if isinstance(cv, int | np.integer):
        folds = split(rows, 1 / cv, int(cv), grouping)
    else:
        folds = _by_splitter(rows, cv, grouping.groups)
    if not folds:
        raise ValueError(f"cv={cv!r} gives no split of these {n_rows} rows. A generator gives its splits only once.")
    return folds


def _by_splitter(rows: Partition, cv: Any, groups: np.ndarray | None) -> list[Fold]:
    """It splits the rows of X; or if that is one recording, its pieces."""
    owners = _owners(rows) if _owners(rows)[-1] else np.arange(rows.n_rows)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))

    def side(picks: Any) -> Rows:
        is_picked = np.zeros(firsts.size, bool)
        is_picked[picks] = True
        return rows.with_targets(rows.y, rows.weights() * is_picked[owners])

    given = np.empty((firsts.size, 0)), rows.y[firsts], None if groups is None else groups[firsts]
    splits = cv.split(*given) if hasattr(cv, "split") else cv
    folds = [[side(fitted), side(held_out)] for fitted, held_out in splits]
    return [fold for fold in folds if all(each.n_active() for each in fold)]
