"""Each kind of layer as C statements, which read the values at `x` and write those at `y`.

A series has `steps` of them, and a layer that changes their number says so after its statements.
"""

import math
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from fastperc.kernels.network.layers import cells, lookup
from fastperc.kernels.network.layers.layer_norm import EPSILON
from fastperc.network.layers.base import Layer, Shape
from fastperc.network.layers.dense import Dense
from fastperc.network.layers.lookup import Lookup
from fastperc.network.layers.plain import Fork, LayerNorm, Sum
from fastperc.network.layers.recurrent import Cell, Recurrent
from fastperc.network.layers.spatial import Convolution, GlobalAveragePool, History, MaxPool, Padding, Trim
from fastperc.prototypes.layers import Bumps, Distances
from fastperc.serving.c.arithmetic import Windows, activation, block_size, product
from fastperc.serving.c.program import Program, block, loop, number

SUMS, MOST_WINDOWS = 128, 4  # of a convolution, that are in registers at a time


class Given(NamedTuple):
    program: Program
    shape: Shape
    own_shape: Shape
    weights: np.ndarray  # with a first axis for the members, as have the next
    biases: np.ndarray
    state: int  # where in a stream's `state` its own starts


def _count(shape: Shape, axes: slice = slice(None)) -> str:
    """Of the places along these axes."""
    size = math.prod(shape[axes])
    return str(size) if len(shape) != 2 else "steps" + f" * {size // shape[0]}" * (size > shape[0])


def copying(source: str, target: str, count: int | str) -> str:
    return loop("unit", count, f"{target.format('unit')} = {source.format('unit')};")


def _activating(given: Given, name: str, count: int | str) -> str:
    return loop("unit", count, f"y[unit] = {activation(given.program, name, 'y[unit]')};") * (name != "identity")


@singledispatch
def statements(layer: Layer, given: Given) -> list[str]:
    raise layer.lacks("C form")


@statements.register
def _dense(layer: Dense, given: Given) -> list[str]:
    call = product(given.program, given.weights[:, None], given.biases)
    return [f"{call}(x, y, member);", _activating(given, layer.activation, layer.units)]


@statements.register
def _distances(layer: Distances, given: Given) -> list[str]:
    call = product(given.program, given.weights[:, None], 0 * given.biases, term="({x} - {w}) * ({x} - {w})")
    of = given.program.math
    value = f"{of('exp')}(y[unit] / -2)" if isinstance(layer, Bumps) else f"{of('sqrt')}(y[unit])"
    return [f"{call}(x, y, member);", loop("unit", layer.units, f"y[unit] = {value};")]


@statements.register
def _fork(layer: Fork | Trim, given: Given) -> list[str]:
    return []


@statements.register
def _sum(layer: Sum, given: Given) -> list[str]:
    return [loop("unit", _count(given.shape), "y[unit] = x[unit] + beside[unit];")]


@statements.register
def _layer_norm(layer: LayerNorm, given: Given) -> list[str]:
    program, size = given.program, given.shape[-1]
    factors, offsets = program.array("factors", given.weights), program.array("offsets", given.biases)
    each_place = [
        f"const $real *own = x + place * {size};",
        "$real mean = 0, squares = 0;",
        loop("unit", size, "mean += own[unit];"),
        f"mean /= {size};",
        loop("unit", size, "squares += (own[unit] - mean) * (own[unit] - mean);"),
        f"const $real inverse = 1 / {program.math('sqrt')}(squares / {size} + {number(EPSILON, program.real)});",
        loop(
            "unit",
            size,
            f"y[place * {size} + unit] = (own[unit] - mean) * inverse * {factors}[unit] + {offsets}[unit];",
        ),
    ]
    return [loop("place", _count(given.shape, slice(-1)), *each_place)]


def _along_rows(layer: Layer, given: Given, stride: int, *ways: tuple[int, list[str]]) -> list[str]:
    """For all windows. Each of the `ways` does so many at a time, from `window` on, and writes their `own` values."""
    (*_, width, n_channels), (*heights, n_across, n_units) = given.shape, given.own_shape
    (added, divisor), end = layer.length_change(), n_across if heights else "steps"
    starts = (
        f"const $real *window = x + (row * {width} + place) * {stride * n_channels};",
        f"$real *own = y + (row * {n_across} + place) * {n_units};",
    )
    loops = (f"for (; place + {count} <= {end}; place += {count}) {block(*starts, *lines)}" for count, lines in ways)
    shortening = f"steps = (steps - {-added}) / {divisor};" * (not heights and (added, divisor) != (0, 1))
    return [shortening, loop("row", math.prod(heights), "int place = 0;", *loops)]


@statements.register
def _convolution(layer: Convolution, given: Given) -> list[str]:
    """Several windows share each weight that is read, and their sums do not wait for each other."""
    n_runs = layer.size if layer.spacing > 1 or layer.n_axes == 2 else 1
    step = given.shape[-1] * (given.shape[-2] if layer.n_axes == 2 else layer.spacing)
    weights, ways = given.weights.reshape(1, n_runs, -1, layer.filters), []
    for count in min(SUMS // block_size(layer.filters), MOST_WINDOWS), 1:
        call = product(given.program, weights, given.biases, Windows(step, count, layer.stride * given.shape[-1]))
        ways.append((count, [f"{call}(window, own, member);"]))
    return [
        *_along_rows(layer, given, layer.stride, *ways),
        _activating(given, layer.activation, _count(given.own_shape)),
    ]


@statements.register
def _max_pool(layer: MaxPool, given: Given) -> list[str]:
    (*_, width, n_channels), size = given.shape, layer.size
    other = f"const $real *other = window + (tap / {size} * {width} + tap % {size}) * {n_channels};"
    larger = loop("unit", n_channels, "own[unit] = other[unit] > own[unit] ? other[unit] : own[unit];")
    taps = loop("tap", size ** (len(given.shape) - 1), other, larger)
    return _along_rows(layer, given, size, (1, [copying("window[{}]", "own[{}]", n_channels), taps]))


@statements.register
def _average_pool(layer: GlobalAveragePool, given: Given) -> list[str]:
    size, count = given.shape[-1], _count(given.shape, slice(-1))
    sums = loop("place", count, loop("unit", size, f"y[unit] += x[place * {size} + unit];"))
    return [copying("0", "y[{}]", size), sums, loop("unit", size, f"y[unit] /= ($real){count};")]


@statements.register
def _padding(layer: Padding, given: Given) -> list[str]:
    (*_, width, size), (*_, framed, _) = given.shape, given.own_shape
    if len(given.shape) == 2:
        inside = copying("x[{}]", f"y[{layer.front * size} + {{}}]", _count(given.shape))
        more = layer.front + layer.back
        return [copying("0", "y[{}]", f"(steps + {more}) * {size}"), inside, f"steps += {more};"]
    target = f"y[((row + {layer.front}) * {framed} + {layer.front}) * {size} + {{}}]"
    inside = loop("row", given.shape[0], copying(f"x[row * {width * size} + {{}}]", target, width * size))
    return [copying("0", "y[{}]", _count(given.own_shape)), inside]


@statements.register
def _history(layer: History, given: Given) -> list[str]:
    """Its state is a ring of the earlier steps, and at `now` the place of the oldest."""
    (size,), n_kept = given.shape, (layer.size - 1) * layer.dilation
    step = f"ring[(*now + tap * {layer.dilation}) % {n_kept} * {size} + {{}}]"
    return [
        f"$real *ring = state->values + {given.state};",
        loop("tap", layer.size - 1, copying(step, f"y[tap * {size} + {{}}]", size)),
        loop("unit", size, f"ring[*now * {size} + unit] = y[{(layer.size - 1) * size} + unit] = x[unit];"),
        f"*now = (*now + 1) % {n_kept};",
        "now++;",
    ]


def _cell(layer: Recurrent, given: Given) -> str:
    """A function `(x, h)` that takes the state h, and after it any c, one step on."""
    program, units, n_gates = given.program, layer.units, layer.n_gates
    on_x, on_h = np.split(given.weights.reshape(1, 1, -1, n_gates * units), [-units], axis=2)
    biases = np.pad(given.biases[0], [(0, 2 * n_gates - len(given.biases[0])), (0, 0)])
    from_x = product(program, on_x, biases[:n_gates].reshape(1, -1))
    from_h = product(program, on_h, biases[n_gates:][::-1].reshape(1, -1))  # a GRU's fourth goes with the third gate

    def gate(name: str, number: int) -> str:
        return activation(program, name, f"from_x[{number * units} + unit] + from_h[{number * units} + unit]")

    if n_gates == cells.RNN:
        lines = [f"h[unit] = {gate('tanh', 0)};"]
    elif n_gates == cells.GRU:
        sums = f"from_x[{2 * units} + unit] + {gate('logistic', 0)} * from_h[{2 * units} + unit]"
        lines = [f"const $real fresh = {activation(program, 'tanh', sums)};"]
        lines.append(f"h[unit] = fresh + {gate('logistic', 1)} * (h[unit] - fresh);")
    else:
        memory = f"h[{units} + unit]"
        lines = [f"{memory} = {gate('logistic', 1)} * {memory} + {gate('logistic', 0)} * {gate('tanh', 2)};"]
        lines.append(f"h[unit] = {gate('logistic', 3)} * {activation(program, 'tanh', memory)};")
    sums = f"$real from_x[{n_gates * units}], from_h[{n_gates * units}];"
    calls = f"{from_x}(x, from_x, 0);", f"{from_h}(h, from_h, 0);"
    return program.function("cell", "void", "const $real *x, $real *h", sums, *calls, loop("unit", units, *lines))


@statements.register
def _recurrent(layer: Recurrent, given: Given) -> list[str]:
    each_step = [f"{_cell(layer, given)}(x + step * {math.prod(given.shape[1:])}, h);"]
    each_step += [copying("h[{}]", f"y[step * {layer.units} + {{}}]", layer.units)] * layer.every_step
    last = copying("h[{}]", "y[{}]", layer.units) * (not layer.every_step)
    rows_as_steps = f"steps = {given.shape[0]};" * (len(given.shape) > 2)
    return [f"$real h[{2 * layer.units}] = {{0}};", rows_as_steps, loop("step", "steps", *each_step), last]


@statements.register
def _one_step(layer: Cell, given: Given) -> list[str]:
    call = f"{_cell(layer.whole, given)}(x, state->values + {given.state});"
    return [call, copying(f"state->values[{given.state} + {{}}]", "y[{}]", layer.whole.units)]


@statements.register
def _lookup(layer: Lookup, given: Given) -> list[str]:
    program, n_curves, lines = given.program, layer.n_curves, []
    size, wide, n_moving = lookup.CURVES, lookup.VECTOR, layer.n_moving(given.shape)
    if n_curves:
        by_knot = given.biases.reshape(len(given.biases), lookup.KNOTS, n_curves, lookup.LANES)
        curves = by_knot[..., :size].swapaxes(1, 2)
        left = f"{program.array('curves', curves)} + ((member * {n_curves} + input) * {lookup.KNOTS} + knot) * {size}"
        between = (
            f"y[input * {size} + unit] = left[unit] + (left[{size} + unit] - left[unit]) * (x[input] - ($real)knot);"
        )
        knot = f"const int knot = x[input] < {lookup.KNOTS - 2} ? (int)x[input] : {lookup.KNOTS - 2};"
        lines.append(loop("input", n_curves, knot, f"const $real *left = {left};", loop("unit", size, between)))
    if layer.n_vectors:
        entry = f"(member * {layer.n_entries} + (int)x[{n_curves} + input]) * {wide}"
        source = f"{program.array('vectors', given.weights)}[{entry} + {{}}]"
        target = f"y[{n_curves * size} + input * {wide} + {{}}]"
        lines.append(loop("input", layer.n_vectors, copying(source, target, wide)))
    if layer.n_flags:
        flag = f"x[{n_curves + layer.n_vectors} + input]"
        lines.append(copying("0", f"y[{n_moving} + {{}}]", layer.n_lamps))
        lines.append(loop("input", layer.n_flags, f"if ({flag} >= 0) y[{n_moving} + (int){flag}] = 1;"))
    return lines
