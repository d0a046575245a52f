"""Moving tiles between registers and arrays, and arrays laid out to suit.

An index is a number for a 1-D array and `(row, column)` for a 2-D one, whose row must exist. Where a tile hangs
over the last row, that row stands in for the missing ones. `load` and `store` stop at the end of a row;
`load_padded` and `store_padded` trust that the row was padded to hold the tile.
"""

import ctypes
import math
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import DTypeLike

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.lanes import INT32, call_llvm, splat, suffix
from fastperc.kernels.simd.tile import Tile

CACHE_LINE = 64


def padded(count: int, dtype: DTypeLike) -> int:
    """`count` rounded up to whole cache lines, which are whole vectors on every CPU."""
    return count + -count % (CACHE_LINE // np.dtype(dtype).itemsize)


def row_stride(count: int, dtype: DTypeLike) -> int:
    """`padded`, but never a multiple of eight cache lines: such rows would evict each other from the cache."""
    stride, line = padded(count, dtype), padded(1, dtype)
    return stride if stride % (8 * line) else stride + line


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two lines costs two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer: Any = np.zeros(size + CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))  # in a third of the time of `buffer.ctypes.data`
    return np.ndarray(shape, dtype, buffer, -address % CACHE_LINE)


@intrinsic
def per_line(typing: Any, array: Any) -> Any:
    """How many of the array's numbers fill a cache line. Unlike `itemsize`, it is known while compiling."""
    count = 8 * CACHE_LINE // array.dtype.bitwidth
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@inlined
def first_line(buffer: np.ndarray) -> int:
    """Where in a vector its first cache line starts."""
    return -np.intp(buffer.ctypes.data) % CACHE_LINE * per_line(buffer) // CACHE_LINE


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


@intrinsic
def matrix(typing: Any, buffer: Any, start: Any, n_rows: Any, n_columns: Any) -> Any:
    """`buffer[start:]` seen as a C-ordered matrix. Unlike `reshape`, it costs nothing and checks nothing."""
    kind = buffer.copy(ndim=2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flat = context.make_array(buffer)(context, builder, arguments[0])
        view = context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, buffer.dtype.bitwidth // 8)
        strides = [builder.mul(arguments[3], size), size]
        populate_array(view, builder.gep(flat.data, [arguments[1]]), list(arguments[2:]), strides, size, None)
        return view._getvalue()

    return kind(buffer, types.intp, types.intp, types.intp), emit


@intrinsic
def stack_floats(typing: Any, count: Any) -> Any:
    """A float64 vector on the stack, which lasts until the kernel returns. Never ask for one in a loop."""
    kind = types.float64[::1]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view, size = context.make_array(kind)(context, builder), context.get_constant(types.intp, 8)
        populate_array(view, builder.alloca(ir.DoubleType(), arguments[0]), [arguments[0]], [size], size, None)
        return view._getvalue()

    return kind(types.intp), emit


class _Place:
    """The addresses of a tile's rows in an array, and the room left in them."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, n_rows: int) -> None:
        kind, index_kind = signature.args[:2]
        model = context.data_model_manager[kind]  # `make_array` would copy the array's fields, which compiles slowly
        data, shape, strides = (model.get(builder, arguments[0], field) for field in ("data", "shape", "strides"))
        shape, strides = cgutils.unpack_tuple(builder, shape), cgutils.unpack_tuple(builder, strides)
        if kind.ndim == 1:
            parts = [(arguments[1], index_kind)]
        else:
            parts = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_kind, strict=True))
        index = [context.cast(builder, value, part_kind, types.intp) for value, part_kind in parts]
        self.builder, self.room, places = builder, builder.sub(shape[-1], index[-1]), [index]
        for offset in range(1, n_rows):
            row, last = builder.add(index[0], index[0].type(offset)), builder.sub(shape[0], shape[0].type(1))
            places.append([builder.select(builder.icmp_signed("<", row, last), row, last), index[1]])
        locate = partial(cgutils.get_item_pointer2, context, builder, data, shape, strides, kind.layout)
        self.pointers = list(map(locate, places))

    def pieces(self, tile: Tile) -> list[tuple[Any, int]]:
        """The address of each piece of the tile, and its first column within the tile."""
        return [
            (self.builder.bitcast(self.builder.gep(pointer, [INT32(column)]), tile.vector.as_pointer()), column)
            for pointer in self.pointers
            for column in range(0, tile.width, tile.piece_width)
        ]

    def fits(self, tile: Tile) -> Any:
        return self.builder.icmp_signed(">=", self.room, self.room.type(tile.width))

    def mask(self, tile: Tile, column: int) -> Any:
        room = splat(self.builder, self.builder.trunc(self.room, INT32), tile.piece_width)
        return self.builder.icmp_signed("<", room.type(list(range(column, column + tile.piece_width))), room)


def _loader(trusting: bool) -> Any:
    def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
        stored = Tile(array.dtype, like.rows, like.width)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            place = _Place(context, builder, signature, arguments, like.rows)
            pieces, vector = place.pieces(stored), stored.vector

            def whole() -> Any:
                return cgutils.pack_array(builder, [builder.load(pointer, align=1) for pointer, _ in pieces])

            def masked() -> Any:
                name = f"llvm.masked.load.{suffix(vector)}.p0"
                operands = [(pointer, INT32(1), place.mask(like, column), vector(None)) for pointer, column in pieces]
                return cgutils.pack_array(builder, [call_llvm(builder, name, vector, *each) for each in operands])

            loaded = whole() if trusting else _either(builder, place.fits(like), whole, masked)
            if array.dtype == like.dtype:
                return loaded
            convert = builder.fpext if like.dtype == types.float64 else builder.fptrunc
            values = cgutils.unpack_tuple(builder, loaded, like.n_pieces)
            return cgutils.pack_array(builder, [convert(value, like.vector) for value in values])

        return like(array, index, like), emit

    return intrinsic(load)


def _either(builder: Any, condition: Any, usual: Any, rare: Any) -> Any:
    results = []
    with builder.if_else(condition, likely=True) as branches:
        for branch, emit in zip(branches, (usual, rare), strict=True):
            with branch:
                results.append((emit(), builder.block))
    merged = builder.phi(results[0][0].type)
    for value, block in results:
        merged.add_incoming(value, block)
    return merged


def _storer(trusting: bool) -> Any:
    def store(typing: Any, array: Any, index: Any, tile: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            place = _Place(context, builder, signature, arguments, tile.rows)
            values = cgutils.unpack_tuple(builder, arguments[2], tile.n_pieces)
            # Upward, so that the last row of the array gets its own values after those of rows that hang over.
            pairs = list(zip(values, place.pieces(tile), strict=True))[::-1]

            def whole() -> None:
                for value, (pointer, _) in pairs:
                    builder.store(value, pointer, align=1)

            if trusting:
                return whole()
            with builder.if_else(place.fits(tile), likely=True) as (usual, rare):
                with usual:
                    whole()
                with rare:
                    name = f"llvm.masked.store.{suffix(tile.vector)}.p0"
                    for value, (pointer, column) in pairs:
                        call_llvm(builder, name, ir.VoidType(), value, pointer, INT32(1), place.mask(tile, column))

        return (types.none(array, index, tile), emit) if array.mutable and array.dtype == tile.dtype else None

    return intrinsic(store)


# load(array, index, like) returns a tile of the shape and dtype of `like`, with zeros past the end of a row.
load, load_padded = _loader(trusting=False), _loader(trusting=True)
store, store_padded = _storer(trusting=False), _storer(trusting=True)


@intrinsic
def load_column(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """A piece of a column, each number repeated across its row of the tile. The array may have any strides."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _Place(context, builder, signature, arguments, like.rows)
        rows = [splat(builder, builder.load(pointer), like.piece_width) for pointer in place.pointers]
        return cgutils.pack_array(builder, [row for row in rows for _ in range(like.n_pieces // like.rows)])

    return like(array, index, like), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line of an element. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (pointer,) = _Place(context, builder, signature, arguments, 1).pointers
        for_reading, into_every_level, as_data = INT32(0), INT32(3), INT32(1)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_every_level, as_data)

    return types.none(array, index), emit
