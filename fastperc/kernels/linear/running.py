"""How a linear model follows the units of a stream. Each function takes numbers, or tiles of them.

A column has running moments of its non-zero entries: their weight, their mean, and their squares around it. So a CSR
row costs by its entries. The model's weights stay in the units of X: new moments change the steps, but not the scores.
"""

from typing import Any

from fastperc.kernels.jit import by_type, inlined
from fastperc.kernels.simd.tile import Tile, where_less

NEARLY_FULL = 0.9  # with at least this share of non-zero entries, a column's zeros are values like any other


def _where_less_of_tiles(left: Any, right: Any, yes: Any, no: Any) -> Any:
    return where_less(left, right, yes, no)


def _where_less_of_numbers(left: Any, right: Any, yes: Any, no: Any) -> Any:
    return yes if left < right else no


_where_less = by_type(lambda left, *_: _where_less_of_tiles if isinstance(left, Tile) else _where_less_of_numbers)


@inlined
def with_entry(count: Any, mean: Any, squares: Any, x: Any, weight: Any) -> tuple[Any, Any, Any]:
    """The moments after one more entry, by Welford's update."""
    offset, count = x - mean, count + weight
    mean = mean + offset * (weight / (count + 1e-300))
    return count, mean, squares + weight * offset * (x - mean)


@inlined
def centre_and_variance(count: Any, mean: Any, squares: Any, total_weight: float, rounding: float) -> tuple[Any, Any]:
    """A column that is seldom zero has its own. Any other has a centre of 0, and the mean square of its entries.

    The variance is 0 where the column varies by `rounding` alone.
    """
    density, of_entries = count / (total_weight + 1e-300), squares / (count + 1e-300)
    centre = _where_less(density, NEARLY_FULL, 0.0, density * mean)
    around_mean = density * (of_entries + (1 - density) * mean * mean)
    variance = _where_less(density, NEARLY_FULL, of_entries + mean * mean, around_mean)
    return centre, _where_less(centre * rounding * centre * rounding + 1e-300, variance, variance, 0.0)


@inlined
def kept_share(largest: Any, limit: Any, ratio: Any) -> Any:
    """The factor for a column's weights, whose `largest` size is given, when its scale is multiplied by `ratio`.

    A wider column makes the same weights larger on rescaled rows, and so slower to unlearn. They may grow like that up
    to `limit`, which is what the column's entries could have taught. Beyond it they keep their rescaled size.
    """
    share = _where_less(limit, largest, limit / largest, 1.0)
    return _where_less(share, ratio, _where_less(ratio, 1.0, ratio, 1.0), share)
