"""The scaler that a model fits to its rows, and that follows a stream."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from fastperc.data.gaps import NO_PIECES, PIECE, RUN, Gaps, as_runs, by_column, mapped
from fastperc.data.moments import ROUNDING, Moments, measure
from fastperc.data.rows import BLOCK_ENTRIES, NO_ROWS, MadeRows, Partition, Rows, for_kernels, joined, working_dtype
from fastperc.kernels.rows import Block
from fastperc.runtime.saved import Saved

SAMPLE_CELLS = 512  # of each column, which give its median
FEWEST_ENTRIES = 8  # among these; a column with fewer that are not zero shows no spread by which to judge a gap
FARTHEST = 15  # from its centre that a scaled value lies; a column that hardly ever changes would go to hundreds
FIRST_CELLS = 128  # until a stream has had so many of each column, it is fitted anew with each batch


@dataclass(frozen=True, eq=False)
class Scaler:
    """Takes X to `(shrink(X) - centre) * scale`, by column, or for images and series by channel.

    Attributes
    ----------
    centre, scale : arrays of shape (columns,)
        They standardise, except that the entries of a column of mostly zeros come out near 1, and that none of the
        training rows lies beyond 15. A constant column has a scale of 0.
    pieces : structured array
        What `shrink` does to the columns that it lists: a value becomes the sum over its column's pieces of
        `(clip(value, low, high) - anchor) * slope`.
    """

    centre: np.ndarray
    scale: np.ndarray
    pieces: np.ndarray = field(default_factory=lambda: NO_PIECES)
    moments: Moments | None = field(default=None, repr=False)  # of the shrunk rows so far
    gaps: Gaps | None = field(default=None, repr=False)  # None unless gaps are looked for
    first_rows: Partition | None = field(default=None, repr=False)  # of a young stream

    def shrink(self, X: Any) -> Any:
        """X in its own units, with the wide empty gaps of the training rows shrunk. Other columns stay as they are."""
        X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
        if X.shape[-1:] != self.scale.shape:
            raise ValueError(f"X must end with an axis of {self.scale.size} columns, but its shape is {X.shape}.")
        if not self.pieces.size:
            return X
        columns, dtype = list(by_column(self.pieces)), working_dtype(X.dtype)
        if sparse.issparse(X):
            places = sparse.eye_array(self.scale.size, dtype=dtype, format="csr")[columns]
            shrunk = sparse.csr_array(self._shrunk_columns(X[:, columns].toarray()).astype(dtype))
            return sparse.csr_array(X.multiply(1 - places.sum(axis=0)) + shrunk @ places)
        X = X.astype(dtype, order="C")
        X[..., columns] = self._shrunk_columns(X[..., columns])
        return X

    def transform(self, X: Any) -> np.ndarray:
        """The dense, standardised values that the model computes with."""
        X = self.shrink(X)
        return ((X.toarray() if sparse.issparse(X) else X) - self.centre) * self.scale

    @property
    def seen(self) -> Moments:
        """The moments of one that was fitted."""
        assert self.moments is not None
        return self.moments

    def bare(self) -> "Scaler":
        """Without what it knows of the rows."""
        return Scaler(self.centre, self.scale, self.pieces)

    def shrunk(self, rows: Partition) -> Partition:
        """Dense rows as `shrink` gives them: a copy if that is small, and else made block by block."""
        if not self.pieces.size:
            return rows
        X = _Shrinking(self, rows)
        return Partition(X[:] if X.size <= 8 * BLOCK_ENTRIES else X, rows.y, rows.weight, rows.n_jobs)

    def after(self, mean: np.ndarray, deviation: np.ndarray) -> "Scaler":
        """For X, where this one is for `(X - mean) / deviation`. One channel may stand for all its columns."""
        centre, scale, pieces = np.resize(self.centre, mean.size), np.resize(self.scale, mean.size), self.pieces.copy()
        if mean.size > self.scale.size:
            pieces = np.tile(pieces, mean.size)
            pieces["column"] = np.arange(mean.size).repeat(self.pieces.size)
        columns = pieces["column"]
        for end in "low", "high", "anchor":
            pieces[end] = pieces[end] * deviation[columns] + mean[columns]
        pieces["slope"] /= deviation[columns]
        is_plain = ~np.isin(np.arange(mean.size), columns)
        return Scaler(
            np.where(is_plain, mean + centre * deviation, centre), np.where(is_plain, scale / deviation, scale), pieces
        )

    def only(self, columns: np.ndarray) -> "Scaler":
        """For `X[:, columns]`, which are in rising order."""
        pieces = self.pieces[np.isin(self.pieces["column"], columns)]
        pieces["column"] = np.searchsorted(columns, pieces["column"])
        return Scaler(self.centre[columns], self.scale[columns], pieces)

    def _shrunk_columns(self, cells: np.ndarray) -> np.ndarray:
        """For the cells (..., columns that have pieces). NaN and infinity stay, for the kernels to refuse."""
        cells = cells.astype(np.float64)
        with np.errstate(all="ignore"):
            for place, pieces in enumerate(by_column(self.pieces).values()):
                cells[..., place] = mapped(cells[..., place], pieces) + 0 * cells[..., place]
        return cells

    @classmethod
    def fit(
        cls, rows: Rows, n_channels: int = 0, *, standardize: bool = True, shrink: bool = True, streaming: bool = False
    ) -> "Scaler":
        """Raises where X holds NaN or infinity. With `n_channels`, a row is steps or pixels of so many values."""
        moments = measure(rows).by_channel(n_channels)
        n_columns, n_cells = moments.n_columns, rows.n_active() * (rows.n_columns // moments.n_columns)
        gaps = _gaps_in_sample(rows, n_columns, SAMPLE_CELLS / n_cells) if standardize and shrink else None
        is_young = streaming and gaps and n_cells < FIRST_CELLS and isinstance(rows, Partition)
        first_rows = _as_cells(rows, n_columns) if is_young else None
        blank = cls(np.zeros(n_columns), np.ones(n_columns), gaps=gaps, first_rows=first_rows)
        return blank._with_rows(rows, moments, standardize)

    def following(self, rows: Rows, standardize: bool = True) -> "Scaler":
        """One for the rows so far and these."""
        n_columns, first = self.scale.size, self.first_rows
        if first is None:
            gaps = self.gaps.widened(self.seen.mean_and_variance()[1]) if self.gaps and self.pieces.size else self.gaps
            return replace(self, gaps=gaps)._with_rows(rows, measure(rows).by_channel(n_columns), standardize)
        if isinstance(rows, Partition) and rows.n_active() * (rows.n_columns // n_columns) < FIRST_CELLS:
            return Scaler.fit(joined([first, _as_cells(rows, n_columns)]), streaming=True)
        return Scaler.fit(rows, n_columns).following(first)

    def _with_rows(self, rows: Rows, moments: Moments, standardize: bool) -> "Scaler":
        """`moments` are those of the rows as they are."""
        scaler = self
        if self.gaps:
            gaps = _with_values(self.gaps, rows, moments)
            scaler = replace(self, gaps=gaps, pieces=gaps.pieces)
        if scaler.pieces.size:
            moments = moments.with_columns(list(by_column(scaler.pieces)), rows.sum(_shrunk_moments, scaler))
        moments = self.moments + moments if self.moments else moments
        centre, scale = moments.mean_and_scale(rows.dtype) if standardize else (self.centre, self.scale)
        if self.gaps and moments.extremes is not None:
            scale = scale / np.maximum(1, abs(moments.extremes - centre).max(axis=0) * scale / FARTHEST)
        return replace(scaler, centre=centre, scale=scale, moments=moments)

    def to_file(self, prefix: str) -> dict[str, Any]:
        """Without the first rows of a stream."""
        entries: dict[str, Any] = {"centre": self.centre, "scale": self.scale, "pieces": self.pieces}
        entries |= {"moments": self.moments.table, "extremes": self.moments.extremes} if self.moments else {}
        entries |= {f"gaps.{name}": getattr(self.gaps, name) for name in Gaps.__dataclass_fields__ if self.gaps}
        return {f"{prefix}.{name}": entry for name, entry in entries.items() if entry is not None}

    @classmethod
    def from_file(cls, saved: Saved, prefix: str, n_columns: int, dtype: np.dtype) -> "Scaler":
        """`dtype` is that of the rows that it has seen."""
        centre, scale = (saved.array(f"{prefix}.{name}", (n_columns,)) for name in ("centre", "scale"))
        pieces, moments, gaps = saved.array(f"{prefix}.pieces", (None,), PIECE), None, None
        columns = pieces["column"]
        if f"{prefix}.moments" in saved:
            moments = Moments(saved.array(f"{prefix}.moments", (3, n_columns + 1)), ROUNDING[dtype.itemsize])
        if moments and f"{prefix}.extremes" in saved:
            moments.extremes = saved.array(f"{prefix}.extremes", (2, n_columns))
        if f"{prefix}.gaps.runs" in saved:
            examined = saved.array(f"{prefix}.gaps.columns", (None,), np.int64)
            middles = (saved.array(f"{prefix}.gaps.{name}", examined.shape) for name in ("median", "deviation"))
            gaps = Gaps(examined, next(middles), next(middles), saved.array(f"{prefix}.gaps.runs", (None,), RUN))
            columns = np.append(columns, examined)
            if not np.isin(gaps.runs["place"], range(examined.size)).all() or gaps.centres.shape[1] != examined.size:
                raise ValueError(f"{prefix} should have a run of values around each median")
        if not ((columns >= 0) & (columns < n_columns)).all():
            raise ValueError(f"{prefix} should name columns of X")
        return cls(centre, scale, pieces, moments, gaps)


class _Shrinking(MadeRows):
    def __init__(self, scaler: Scaler, rows: Partition) -> None:
        self.scaler, self.X, self.shape, self.dtype = scaler, rows.X, rows.X.shape, rows.dtype

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.scaler.shrink(self.X[rows])


def _cells(rows: Partition, n_columns: int, columns: Any) -> tuple[np.ndarray, np.ndarray]:
    """The dense cells (steps or rows, `columns`) of rows of `n_columns` channels, and the weight of each of those."""
    cells = rows.matrix()[:, columns].toarray() if rows.is_sparse else rows.X.reshape(-1, n_columns)[:, columns]
    return cells, rows.weights().repeat(rows.n_columns // n_columns)


def _as_cells(rows: Any, n_columns: int) -> Partition:
    """A copy of the active rows, with a row for each step or pixel."""
    some = rows.only(np.flatnonzero(rows.weights()))
    weight = some.weights().repeat(rows.n_columns // n_columns)
    return Partition(some.X if some.is_sparse else some.X.reshape(-1, n_columns), NO_ROWS, weight)


def _sample(partition: Partition, n_columns: int, share: float) -> Partition:
    """A share of the rows; or of the steps or pixels, from as many rows as the sample has cells."""
    n_places, n_rows = partition.n_columns // n_columns, partition.n_active()
    picks = partition.spread_picks(share * min(n_places, math.isqrt(SAMPLE_CELLS)))
    cells = _as_cells(partition.only(picks), n_columns)
    return cells.only(cells.spread_picks(share * n_rows / max(picks.size, 1))) if n_places > 1 else cells


def _gaps_in_sample(rows: Rows, n_columns: int, share: float) -> Gaps:
    sample = joined(rows.each(_sample, n_columns, share))
    X = sample.matrix()
    n_entries = np.bincount(X.indices[X.data != 0], minlength=n_columns) if sample.is_sparse else (X != 0).sum(axis=0)
    columns = np.flatnonzero(n_entries >= FEWEST_ENTRIES)
    cells, weight = _cells(sample, n_columns, columns)
    return Gaps.among(columns, cells.T.astype(np.float64, order="C"), weight)


def _block_runs(block: Block, gaps: Gaps, places: list[int], n_columns: int) -> list[np.ndarray]:
    cells, weight = _cells(Partition(*block), n_columns, gaps.columns[places])
    return [gaps.runs_of(place, values) for place, values in zip(places, cells[weight > 0].T, strict=True)]


def _with_values(gaps: Gaps, rows: Rows, moments: Moments) -> Gaps:
    """The extremes show which columns may have a gap, so only those are read again."""
    assert moments.extremes is not None
    extremes = moments.extremes[:, gaps.columns]
    sides, places = np.nonzero((extremes < gaps.centres[0]) | (extremes > gaps.centres[1]))
    if not places.size:
        return gaps
    gaps = gaps.with_runs([as_runs(places, extremes[sides, places], extremes[sides, places])])
    if gapped := sorted({*gaps.gapped} & {*places.tolist()}):
        return gaps.with_runs(rows.sum(_block_runs, gaps, gapped, moments.n_columns))
    return gaps


def _shrunk_moments(block: Block, scaler: Scaler) -> Moments:
    """Of the columns that have pieces."""
    cells, weight = _cells(Partition(*block), scaler.scale.size, list(by_column(scaler.pieces)))
    if not weight.any():
        return Moments(np.zeros((3, cells.shape[1] + 1)), extremes=np.full((2, cells.shape[1]), [[np.inf], [-np.inf]]))
    return measure(Partition(for_kernels(scaler._shrunk_columns(cells)), NO_ROWS, weight))
