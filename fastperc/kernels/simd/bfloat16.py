"""Pairs of bfloat16 numbers, each pair in the place of one float32, so that tiles load and store them as usual."""

from llvmlite import ir

from fastperc.kernels.simd.lanes import INT32, Lanes, call_llvm, shuffle
from fastperc.kernels.simd.tile import CPU_FEATURES, elementwise

HAS_BFLOAT16 = "+avx512bf16" in CPU_FEATURES


@elementwise
def paired(low: Lanes, high: Lanes) -> Lanes:
    """The upper halves of both, rounded to the nearest."""
    low, high = low.on_bits("add", 0x8000), high.on_bits("add", 0x8000)
    return low.on_bits("lshr", 16).on_bits("or_", high.on_bits("and_", 0xFFFF0000))


@elementwise
def add_pair_products(left: Lanes, right: Lanes, term: Lanes) -> Lanes:
    """`term` plus the product of the low numbers and that of the high ones. It compiles only if `HAS_BFLOAT16`."""
    builder, kind, pairs = term.builder, term.value.type, ir.VectorType(INT32, 16)

    def register(lanes: Lanes, first: int) -> ir.Value:
        return shuffle(builder, lanes.value, lanes.value, list(range(first, first + 16)))

    # The instruction takes one register, and a piece of a tile may span several.
    name, single, pieces = "llvm.x86.avx512bf16.dpbf16ps.512", ir.VectorType(kind.element, 16), []
    for first in range(0, kind.count, 16):
        factors = (builder.bitcast(register(factor, first), pairs) for factor in (left, right))
        pieces.append(call_llvm(builder, name, single, register(term, first), *factors))
    while len(pieces) > 1:
        order = list(range(2 * pieces[0].type.count))
        pieces = [shuffle(builder, *two, order) for two in zip(pieces[::2], pieces[1::2], strict=True)]
    return Lanes(builder, pieces[0])
