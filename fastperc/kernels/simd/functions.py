"""exp, log and the activations on tiles. LLVM would call the C library for each number in turn.

Errors are a few units in the last place: relative for `exp`, and absolute for the others.
"""

import math
from typing import Any

import numpy as np

from fastperc.kernels.simd.lanes import Lanes
from fastperc.kernels.simd.tile import elementwise

LOG2_E = 1 / math.log(2)


def _exp2(x: Lanes, limit: int = 0) -> Lanes:
    """2**x, for x within +-60 (+-500 in float64) and level beyond, so that results never breed slow denormals."""
    limit = limit or (60 if x.single else 500)
    x = x.at_least(-limit).at_most(limit)
    # Adding this leaves the nearest whole number, biased, in the lowest bits, from where a shift makes it an exponent.
    shifter = 1.5 * 2**x.mantissa_bits + x.exponent_bias
    shifted = x + shifter
    taylor = [math.log(2) ** power / math.factorial(power) for power in range(7 if x.single else 13)]
    return (x - (shifted - shifter)).polynomial(taylor) * shifted.on_bits("shl", x.mantissa_bits)


@elementwise
def exp(x: Lanes) -> Lanes:
    return _exp2(x * LOG2_E)


@elementwise
def wide_exp(x: Lanes) -> Lanes:
    """Over nearly the whole range of float32, for results that are widened before any product."""
    return _exp2(x * LOG2_E, 125 if x.single else 0)


@elementwise
def sqrt(x: Lanes) -> Lanes:
    return x.sqrt()


@elementwise
def tanh(x: Lanes) -> Lanes:
    return 1 - 2 / (_exp2(x * (2 * LOG2_E)) + 1)


@elementwise
def logistic(x: Lanes) -> Lanes:
    return 1 / (_exp2(x * -LOG2_E) + 1)


@elementwise
def normal_tail(x: Lanes) -> Lanes:
    """The chance that a standard normal variable exceeds `x >= 0`, divided by `exp(-x**2 / 2)`."""

    def exact(places: np.ndarray) -> Any:
        return np.array([math.erfc(z / math.sqrt(2)) * math.exp(z * z / 2) / 2 for z in 8 / (places * 0.7 + 1.3) - 4])

    # Up to 9.3, beyond which the chance is lost in rounding, it is smooth in a variable that falls like 1 / x.
    chebyshev = np.polynomial.chebyshev
    terms = chebyshev.cheb2poly(chebyshev.chebinterpolate(exact, 7 if x.single else 17))
    return ((8 / 0.7) / (x.at_most(9.3) + 4) - 1.3 / 0.7).polynomial(terms.tolist())


@elementwise
def log(x: Lanes) -> Lanes:
    """For positive x that is not denormal."""
    bits, bias = x.mantissa_bits, x.exponent_bias
    # x = 2**exponent * mantissa, with the mantissa within a factor of sqrt(2) of 1.
    field = (x * math.sqrt(2)).on_bits("lshr", bits)
    exponent = field.on_bits("or_", (bias + bits) << bits) - (2**bits + bias)
    mantissa = x.on_bits("sub", field.on_bits("shl", bits)).on_bits("add", bias << bits)
    ratio = (mantissa - 1) / (mantissa + 1)
    atanh = (ratio * ratio).polynomial([2 / (2 * term + 1) for term in range(5 if x.single else 11)])
    return exponent.times_plus(math.log(2), ratio * atanh)
