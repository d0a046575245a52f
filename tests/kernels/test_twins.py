"""Every kernel against its twin, from the list that the benchmarks time."""

import gc
import importlib
import pkgutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.kernel_cases import CASES, COMPUTE_NOTHING
from fastperc import kernels
from fastperc.kernels.simd.bfloat16 import HAS_BFLOAT16
from tests.kernels.guards import Guards


def assert_same(found, expected, tolerance):
    if isinstance(found, tuple | list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs, tolerance)
    elif found is None:
        assert expected is None
    else:
        assert np.shape(found) == np.shape(expected)
        rounds = np.asarray(found).dtype.kind == "f"
        assert_allclose(found, expected, tolerance * rounds, tolerance * rounds)


@pytest.mark.parametrize(
    ("case", "form"), [pytest.param(case, form, id=f"{case.name}-{form}") for case in CASES for form in case.forms]
)
def test_kernel_matches_its_twin(case, form):
    if case.kernels[0].endswith("rounded_forward") and not HAS_BFLOAT16:
        pytest.skip("the CPU has no bfloat16")
    for size in case.sizes:
        print(size)  # shown on a failure
        guards = Guards()
        ours, theirs = case.calls(form, size, guards.around)
        assert_same(ours(), theirs(), case.single if "float32" in form else case.double)
        assert guards.intact()


def full_name(kernel):
    return f"{kernel.__module__}.{kernel.__name__}"


def test_no_kernel_is_left_out():
    """The garbage collector knows them all, even those that a function made and only a tuple holds."""
    for module in pkgutil.walk_packages(kernels.__path__, "fastperc.kernels."):
        importlib.import_module(module.name)
    compiled = {full_name(each) for each in gc.get_objects() if type(each) is type(kernels.dot)}
    names = [*COMPUTE_NOTHING, *(name for case in CASES for name in case.kernels)]
    listed = {full_name(pkgutil.resolve_name(f"fastperc.kernels.{name}")) for name in names}
    assert {name for name in compiled if name.startswith("fastperc.")} == listed


def test_no_two_suites_share_a_name():
    assert len({case.name for case in CASES}) == len(CASES)
