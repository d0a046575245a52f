"""What a case is, and the random arrays that its maker draws."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
from scipy import sparse

FLOATS, DOUBLE, INTEGERS = ("float32", "float64"), ("float64",), ("int64",)
ROWS, ANY_ROWS = (*FLOATS, "csr-float64"), (*FLOATS, "csr-float32", "csr-float64")


@dataclass(frozen=True)
class Case:
    """`maker(draw, kernel, twin, *size)` gives a call of the kernel and one of the twin, which return the same.

    Kernels that only work together come as a list. Timing repeats a call, so it must stay as much work.
    """

    name: str
    maker: Callable
    kernels: Sequence[str]  # within `fastperc.kernels`; a public one by its public name, which older commits have too
    twin: str  # within `fastperc.reference`
    sizes: Sequence[tuple]  # to test at
    timed: Sequence[tuple]
    forms: Sequence[str] = FLOATS  # dtypes, after "csr-" for sparse rows
    single: float = 1e-4  # the tolerance in float32
    double: float = 1e-10  # and otherwise

    def calls(self, form, size, place):
        """`place` copies an array to where kernels will find it. What this commit or CPU lacks is not implemented."""
        try:
            kernels = [resolve_name(f"fastperc.kernels.{name}") for name in self.kernels]
            twin = resolve_name(f"fastperc.reference.{self.twin}")
        except (ImportError, AttributeError) as error:
            raise NotImplementedError(error) from error
        try:
            return self.maker(Draw(form, place), kernels if len(kernels) > 1 else kernels[0], twin, *size)
        except ImportError as error:
            raise NotImplementedError(error) from error


def case(*kernels, twin=None, **fields):
    """Turns a maker into a case of its name. The twin has the first kernel's name, unless it is given."""
    return lambda maker: Case(maker.__name__, maker, kernels, twin or kernels[0], **fields)


class Draw:
    """Seeded arrays, in the dtype of a form unless another is given."""

    def __init__(self, form, place):
        self.rng, self.place = np.random.default_rng(0), place
        self.dtype, self.is_sparse = np.dtype(form.removeprefix("csr-")), form.startswith("csr-")

    def array(self, values, dtype=None):
        return self.place(np.asarray(values, dtype or self.dtype))

    def zeros(self, shape, dtype=None):
        return self.array(np.zeros(shape), dtype)

    def unset(self, shape, dtype=None):
        """For what a kernel must write before it reads."""
        return self.array(np.full(shape, np.nan), dtype)

    def normal(self, shape, dtype=None):
        return self.array(self.rng.normal(size=shape), dtype)

    def positive(self, shape, dtype=None):
        return self.array(self.rng.uniform(0.5, 2, shape), dtype)

    def whole(self, shape, dtype=None):
        """Their sums are exact in any order, and they make ties."""
        return self.array(self.rng.integers(-3, 4, shape), dtype)

    def labels(self, n_rows, n_classes):
        return self.rng.integers(max(n_classes, 2), size=n_rows, dtype=np.int32)

    def row_weights(self, n_rows):
        """A third are zero, but not the first."""
        return self.array(np.append(1, self.rng.integers(3, size=n_rows - 1) / 2), float)

    def rows(self, values):
        """X as kernels get it and as an array. About half its entries become zero, but none of the first column."""
        X = self.array(values * np.insert(self.rng.random(values[:, 1:].shape) < 0.5, 0, True, axis=1))
        return self.stored(X), X

    def stored(self, X):
        """Read-only, as estimators pass it: another type would be compiled again."""
        from fastperc.kernels import Csr

        if not self.is_sparse:
            return read_only(X)
        X = sparse.csr_array(X)
        return Csr(read_only(self.place(X.data)), read_only(X.indices), read_only(X.indptr), X.shape)

    def centre(self, X, dtype=None):
        """Kernels centre only what is stored, so for CSR it is zero in the columns that have gaps."""
        return self.array(self.whole(X.shape[1]) * (X.all(axis=0) | (not self.is_sparse)), dtype)


def read_only(array):
    view = array.view()
    view.setflags(write=False)
    return view


def alike(kernel, twin, *arguments):
    """The calls of two functions that take the same arguments. What they leave in those is compared too."""
    copies = deepcopy(arguments)
    return lambda: (kernel(*arguments), arguments), lambda: (twin(*copies), copies)


def filling(results, kernel, *arguments):
    """The call of a kernel that writes to the arrays `results`."""

    def call():
        if kernel(*arguments) is False:
            raise ValueError("The kernel refused its rows.")
        return results

    return call
