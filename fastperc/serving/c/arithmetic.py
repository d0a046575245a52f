"""Products and activations, in loops of fixed length that a plain compiler vectorises without fast-math."""

import math
from typing import NamedTuple

import numpy as np

from fastperc.serving.c.program import Program, loop, number, plus

WIDEST, LANES = 64, 8  # sums that stay in registers; the numbers of a vector
UNROLLED = 16  # GCC unrolls a loop up to so long before it vectorises, and then vectorises the wrong one
FEW_UNITS = 3  # up to this many, a vector runs along the inputs


class Windows(NamedTuple):
    """Of a convolution. Each is runs of inputs that start `step` apart, and `size` of them lie `stride` apart."""

    step: int = 0
    size: int = 1
    stride: int = 0


ONE = Windows()


def block_size(n_units: int) -> int:
    """Blocks are about equal, and whole vectors: wide ones, unless they are few."""
    size = -(-n_units // -(-n_units // WIDEST))
    return size + -size % (LANES if size <= 3 * LANES else 2 * LANES)


def product(
    program: Program, weights: np.ndarray, biases: np.ndarray, windows: Windows = ONE, term: str = "{x} * {w}"
) -> str:
    """A function `(x, y, member)` that writes `biases + x @ weights` for each window, or with another `term`.

    `weights` is (members, runs, inputs, units).
    """
    _, n_runs, n_inputs, n_units = weights.shape
    if n_units <= FEW_UNITS and n_runs == windows.size == 1 and n_inputs >= 2 * LANES:
        return _along_inputs(program, weights[:, 0], biases, term)
    size, sums = block_size(n_units), [f"sums{number}" for number in range(windows.size)]
    n_blocks = -(-n_units // size)
    rows = np.concatenate([biases[:, None], weights.reshape(len(weights), -1, n_units)], axis=1)
    rows = np.pad(rows, [(0, 0), (0, 0), (0, n_blocks * size - n_units)]).reshape(*rows.shape[:2], n_blocks, size)
    table = program.array("weights", rows.swapaxes(1, 2))  # for each block of units: its biases, then each input's row
    inputs = [
        f"x[{f'run * {windows.step} + ' * (n_runs > 1)}input{plus(n * windows.stride)}]" for n in range(len(sums))
    ]
    terms = (f"{own}[unit] += {term.format(x=x, w='w[unit]')};" for own, x in zip(sums, inputs, strict=True))
    adding = loop("input", n_inputs, "$$KEEP_LOOP" * (size <= UNROLLED), loop("unit", size, *terms), f"w += {size};")
    kept = size if n_blocks * size == n_units else f"(block < {n_blocks - 1} ? {size} : {n_units % size})"
    each_block = loop(
        "block",
        n_blocks,
        f"$real {', '.join(f'{own}[{size}]' for own in sums)};",
        loop("unit", size, f"{' = '.join(f'{own}[unit]' for own in sums)} = w[unit];"),
        f"w += {size};",
        loop("run", n_runs, adding) if n_runs > 1 else adding,
        *(
            loop("unit", kept, f"y[block * {size} + unit{plus(n * n_units)}] = {own}[unit];")
            for n, own in enumerate(sums)
        ),
    )
    return _function(program, table, rows[0].size, each_block)


def _along_inputs(program: Program, weights: np.ndarray, biases: np.ndarray, term: str) -> str:
    _, n_inputs, n_units = weights.shape
    rows, n_whole = np.concatenate([weights, biases[:, None]], axis=1).swapaxes(1, 2), n_inputs - n_inputs % LANES

    def at(place: str) -> str:
        return term.format(x=f"x[{place}]", w=f"w[{place}]")

    each_unit = loop(
        "unit",
        n_units,
        f"$real sums[{LANES}] = {{0}}, sum = w[{n_inputs}];",
        loop("part", n_whole // LANES, loop("lane", LANES, f"sums[lane] += {at(f'part * {LANES} + lane')};")),
        loop("rest", n_inputs - n_whole, f"sum += {at(f'{n_whole} + rest')};") * (n_whole < n_inputs),
        loop("lane", LANES, "sum += sums[lane];"),
        "y[unit] = sum;",
        f"w += {n_inputs + 1};",
    )
    return _function(program, program.array("weights", rows), rows[0].size, each_unit)


def _function(program: Program, table: str, member_size: int, body: str) -> str:
    start = f"const $real *w = {table} + member * {member_size};"
    return program.function("product", "void", "const $real *x, $real *y, int member", start, body)


def _tanh(program: Program) -> str:
    """The C library's would keep a loop from being vectorised."""
    limit, n_doublings = (9, 3) if program.real == np.float32 else (19, 7)
    return program.function(
        "tanh",
        "$real",
        "$real x",
        "/* A Pade approximant p / q of a fraction of x, and then the formula for twice an angle. */",
        f"const $real size = {program.math('fabs')}(x);",
        f"const $real u = x * {number(limit / 2**n_doublings, program.real)} / (size > {limit} ? size : {limit});",
        "const $real square = u * u;",
        "$real p = u * (1 + square * (($real)1 / 9 + square * (($real)1 / 945)));",
        "$real q = 1 + square * (($real)4 / 9 + square * (($real)1 / 63));",
        loop("doubling", n_doublings, "const $real twice = 2 * p * q;", "q = q * q + p * p;", "p = twice;"),
        "return p / q;",
    )


def activation(program: Program, name: str, x: str) -> str:
    """The expression for it."""
    half, call = number(0.5, program.real), program.math
    if name == "identity":
        return x
    if name == "tanh":
        return f"{_tanh(program)}({x})"
    formulas = {
        "relu": lambda: "x > 0 ? x : 0",
        "logistic": lambda: f"{half} + {half} * {_tanh(program)}({half} * x)",
        "silu": lambda: f"x * {activation(program, 'logistic', 'x')}",
        "gelu": lambda: f"x * {half} * {call('erfc')}(x * {number(-math.sqrt(0.5), program.real)})",
        "softplus": lambda: f"(x > 0 ? x : 0) + {call('log1p')}({call('exp')}(-{call('fabs')}(x)))",
    }
    return f"{program.function(name, '$real', '$real x', f'return {formulas[name]()};')}({x})"
