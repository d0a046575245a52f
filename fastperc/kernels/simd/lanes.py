"""Arithmetic on one LLVM vector, written as Python. It runs at compile time and leaves instructions behind."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

INT32 = ir.IntType(32)


def shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    """The lanes of `left` followed by `right` that `order` names."""
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT32, len(order)), order))


def splat(builder: Any, scalar: Any, count: int) -> Any:
    """`scalar` in each of `count` lanes."""
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * count)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def float_bits(vector_type: Any) -> int:
    return 32 if vector_type.element == ir.FloatType() else 64


def suffix(vector_type: Any) -> str:
    """How LLVM spells a vector of floats in the name of an intrinsic."""
    return f"v{vector_type.count}f{float_bits(vector_type)}"


class Lanes:
    """A vector of floats whose operators emit portable LLVM instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value
        self.single = float_bits(value.type) == 32
        self.mantissa_bits, self.exponent_bias = (23, 127) if self.single else (52, 1023)

    def _raw(self, operand: "Lanes | float") -> Any:
        if isinstance(operand, Lanes):
            return operand.value
        return ir.Constant(self.value.type, [float(operand)] * self.value.type.count)

    def _emit(self, instruction: str, *operands: "Lanes | float") -> "Lanes":
        return Lanes(self.builder, getattr(self.builder, instruction)(*map(self._raw, operands)))

    def _call(self, name: str, *operands: "Lanes | float") -> "Lanes":
        kind = self.value.type
        return Lanes(self.builder, call_llvm(self.builder, f"{name}.{suffix(kind)}", kind, *map(self._raw, operands)))

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return self._emit("fadd", self, other)

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return self._emit("fsub", self, other)

    def __rsub__(self, other: float) -> "Lanes":
        return self._emit("fsub", other, self)

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return self._emit("fmul", self, other)

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return self._emit("fdiv", self, other)

    def __rtruediv__(self, other: float) -> "Lanes":
        return self._emit("fdiv", other, self)

    def times_plus(self, factor: "Lanes | float", term: "Lanes | float") -> "Lanes":
        """`self * factor + term`, fused where the CPU can."""
        return self._call("llvm.fmuladd", self, factor, term)

    def sqrt(self) -> "Lanes":
        return self._call("llvm.sqrt", self)

    def where(self, comparison: str, other: "Lanes | float", yes: "Lanes | float", no: "Lanes | float") -> "Lanes":
        """`yes if self <comparison> other else no`, lane by lane."""
        holds = self.builder.fcmp_ordered(comparison, self.value, self._raw(other))
        return Lanes(self.builder, self.builder.select(holds, self._raw(yes), self._raw(no)))

    def at_least(self, floor: "Lanes | float") -> "Lanes":
        return self.where("<", floor, floor, self)

    def at_most(self, ceiling: "Lanes | float") -> "Lanes":
        return self.where(">", ceiling, ceiling, self)

    def polynomial(self, coefficients: list[float]) -> "Lanes":
        """Horner's rule; the constant term comes first."""
        value = Lanes(self.builder, self._raw(coefficients[-1]))
        for coefficient in reversed(coefficients[:-1]):
            value = value.times_plus(self, coefficient)
        return value

    def on_bits(self, instruction: str, operand: "Lanes | int") -> "Lanes":
        """An integer instruction on the bit patterns."""
        count = self.value.type.count
        integers = ir.VectorType(ir.IntType(float_bits(self.value.type)), count)
        bits = self.builder.bitcast(self.value, integers)
        is_lanes = isinstance(operand, Lanes)
        other = self.builder.bitcast(self._raw(operand), integers) if is_lanes else integers([operand] * count)
        result = getattr(self.builder, instruction)(bits, other)
        return Lanes(self.builder, self.builder.bitcast(result, self.value.type))
