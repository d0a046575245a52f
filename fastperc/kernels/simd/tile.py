"""A value type for kernels: a small block of floats that lives in vector registers.

A tile has `rows` x `width` numbers, fixed at compile time. Tiles of one width combine with `+ - * /` and `fma`;
a tile of one row, or a plain number, is repeated to fit.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fastperc.kernels.simd.lanes import INT32, Lanes, shuffle, splat

CPU_FEATURES = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32 if "+avx" in CPU_FEATURES else 16
N_REGISTERS = 32 if {"+avx512f", "+neon"} & CPU_FEATURES else 16
GROUP = min(4, VECTOR_BYTES // 8)  # a height of tile whose `row_sums` fit a register in either dtype


class Tile(types.Type):
    def __init__(self, dtype: Any, rows: int, width: int) -> None:
        if dtype not in (types.float32, types.float64):
            raise TypeError(f"kernels take float32 or float64, not {dtype}")
        self.dtype, self.rows, self.width = dtype, rows, width
        # LLVM spreads a wide vector over registers well only if its length is a power of two, so rows come in pieces.
        self.piece_width = width & -width
        self.n_pieces = rows * width // self.piece_width
        super().__init__(f"Tile({dtype}, {rows}, {width})")

    @property
    def vector(self) -> Any:
        """The LLVM type of one piece."""
        return ir.VectorType(ir.FloatType() if self.dtype == types.float32 else ir.DoubleType(), self.piece_width)


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.vector, tile.n_pieces))


def _lanes_of(dtype: Any) -> int:
    return VECTOR_BYTES * 8 // dtype.bitwidth


def _zeros(tile: Tile, *argument_types: Any) -> Any:
    return tile(*argument_types), lambda context, *_: context.get_constant_null(tile)


@intrinsic
def vector_like(typing: Any, array: Any) -> Any:
    """One register of zeros, of the array's dtype."""
    return _zeros(Tile(array.dtype, 1, _lanes_of(array.dtype)), array)


@intrinsic(prefer_literal=True)
def tile_like(typing: Any, array: Any, rows: Any, vectors: Any) -> Any:
    """`rows` x `vectors` registers of zeros, of the array's dtype. Both counts must be constants."""
    tile = Tile(array.dtype, rows.literal_value, vectors.literal_value * _lanes_of(array.dtype))
    return _zeros(tile, array, rows, vectors)


@intrinsic(prefer_literal=True)
def lanes_like(typing: Any, array: Any, lanes: Any) -> Any:
    """One row of so many zeros, on every CPU. The count must be a constant power of two."""
    return _zeros(Tile(array.dtype, 1, lanes.literal_value), array, lanes)


@intrinsic
def square_like(typing: Any, array: Any) -> Any:
    """As many registers of zeros as one has lanes, so that their `row_sums` fill a register."""
    return _zeros(Tile(array.dtype, _lanes_of(array.dtype), _lanes_of(array.dtype)), array)


@intrinsic
def one_row_like(typing: Any, tile: Any) -> Any:
    return _zeros(Tile(tile.dtype, 1, tile.width), tile)


@intrinsic
def width(typing: Any, tile: Any) -> Any:
    return types.intp(tile), lambda context, *_: context.get_constant(types.intp, tile.width)


@intrinsic
def height(typing: Any, tile: Any) -> Any:
    return types.intp(tile), lambda context, *_: context.get_constant(types.intp, tile.rows)


def _fold(builder: Any, vectors: Sequence[Any], combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
    """Combine the lanes of each of `vectors` into one lane of the result. All counts are powers of two.

    Each round halves the lanes that a row occupies and packs two vectors into one, so no lane idles.
    """
    span = vectors[0].type.count
    while span > 1:
        packed = len(vectors) > 1
        pairs = zip(vectors[::2], vectors[1::2], strict=True) if packed else [(vectors[0], vectors[0])]
        lanes = range(vectors[0].type.count * (2 if packed else 1))
        span //= 2
        halves = [[lane for lane in lanes if lane // span % 2 == half] for half in (0, 1)]
        vectors = [
            combine(*(Lanes(builder, shuffle(builder, left, right, half)) for half in halves)).value
            for left, right in pairs
        ]
    return vectors[0]


@intrinsic
def row_sums(typing: Any, tile: Any) -> Any:
    """The sum of each row, as a tile of one row. `tile` is no taller than it is wide."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, arguments[0], tile.n_pieces)
        return cgutils.pack_array(builder, [_fold(builder, rows, Lanes.__add__)])

    return Tile(tile.dtype, 1, tile.rows)(tile), emit


@intrinsic
def column_sums(typing: Any, tile: Any) -> Any:
    """The sum of the rows, as a tile of one row."""
    one_row = Tile(tile.dtype, 1, tile.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pieces, step = cgutils.unpack_tuple(builder, arguments[0], tile.n_pieces), one_row.n_pieces
        return cgutils.pack_array(builder, [reduce(builder.fadd, pieces[first::step]) for first in range(step)])

    return one_row(tile), emit


def _reduction(combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
    def reduced(typing: Any, tile: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.extract_element(_fold(builder, [builder.extract_value(arguments[0], 0)], combine), INT32(0))

        return tile.dtype(tile), emit

    return intrinsic(reduced)


total = _reduction(Lanes.__add__)  # the sum of a tile of one row, as a number
smallest, largest = _reduction(Lanes.at_most), _reduction(Lanes.at_least)


@intrinsic
def lane(typing: Any, tile: Any, position: Any) -> Any:
    """One number of a tile of one row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(builder.extract_value(arguments[0], 0), arguments[1])

    return tile.dtype(tile, types.intp), emit


@intrinsic
def first_nonzero(typing: Any, tile: Any) -> Any:
    """The position of the first number that is not zero in a tile of one row; its width if there is none."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", builder.extract_value(arguments[0], 0), tile.vector(None))
        bits = builder.bitcast(flags, ir.IntType(tile.width))
        return builder.zext(builder.cttz(bits, cgutils.false_bit), context.get_value_type(types.intp))

    return types.intp(tile), emit


@intrinsic
def lane_numbers(typing: Any, tile: Any) -> Any:
    """0, 1, 2 and so on, in the shape of a tile of one row."""
    numbers = ir.Constant(tile.vector, [float(number) for number in range(tile.width)])
    return tile(tile), lambda context, builder, *_: cgutils.pack_array(builder, [numbers])


def elementwise(rule: Callable[..., Lanes], function: Any = None) -> Any:
    """Let kernels call `rule`, a function of `Lanes`, on tiles and numbers; as `function`, where that is given."""

    def result_type(*operands: Any) -> Tile | None:
        tiles = [operand for operand in operands if isinstance(operand, Tile)]
        return max(tiles, key=lambda tile: tile.rows, default=None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile = signature.return_type

        def piece_of(kind: Any, value: Any, piece: int) -> Lanes:
            if isinstance(kind, Tile):
                return Lanes(builder, builder.extract_value(value, piece % kind.n_pieces))
            return Lanes(builder, splat(builder, context.cast(builder, value, kind, tile.dtype), tile.piece_width))

        operands = list(zip(signature.args, arguments, strict=True))
        pieces = [rule(*(piece_of(*operand, piece) for operand in operands)) for piece in range(tile.n_pieces)]
        return cgutils.pack_array(builder, [piece.value for piece in pieces])

    function = function or rule
    parameters = inspect.signature(rule)
    result_type.__signature__ = parameters  # type: ignore[attr-defined]
    type_callable(function)(lambda context: result_type)
    arity = len(parameters.parameters)
    for first_tile in range(arity):
        lower_builtin(function, *[types.Number] * first_tile, Tile, *[types.Any] * (arity - first_tile - 1))(emit)
    return function


elementwise(lambda left, right: left + right, operator.add)
elementwise(lambda left, right: left + right, operator.iadd)
elementwise(lambda left, right: left - right, operator.sub)
elementwise(lambda left, right: left * right, operator.mul)
elementwise(lambda left, right: left / right, operator.truediv)


@elementwise
def fma(left: Lanes, right: Lanes, term: Lanes) -> Lanes:
    return left.times_plus(right, term)


@elementwise
def maximum(left: Lanes, right: Lanes) -> Lanes:
    return left.at_least(right)


@elementwise
def minimum(left: Lanes, right: Lanes) -> Lanes:
    return left.at_most(right)


@elementwise
def where_equal(left: Lanes, right: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return left.where("==", right, yes, no)


@elementwise
def where_less(left: Lanes, right: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return left.where("<", right, yes, no)


@elementwise
def power_below(x: Lanes) -> Lanes:
    """The greatest power of two up to the size of x; 0 for a denormal number."""
    return x.on_bits("and_", (2 * x.exponent_bias + 1) << x.mantissa_bits)


@intrinsic
def widened(typing: Any, tile: Any) -> Any:
    """The same numbers in float64."""
    wide = Tile(types.float64, tile.rows, tile.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, arguments[0], tile.n_pieces)
        return cgutils.pack_array(builder, [builder.fpext(row, wide.vector) for row in rows])

    return wide(tile), emit
