"""Each kernel beside its NumPy twin, called from Python: a suite for each of `kernel_cases`."""

from benchmarks.kernel_cases import CASES

LIBRARIES = ["fastperc", "numpy"]


def suite_for(case):
    class Suite:
        params = (LIBRARIES, list(case.forms), list(case.timed))
        param_names = ["library", "form", "size"]

        def setup(self, library, form, size):
            from fastperc.kernels.simd.memory import aligned_copy

            self.call = case.calls(form, size, aligned_copy)[LIBRARIES.index(library)]
            self.call()

        def time_call(self, *_):
            self.call()

    Suite.__name__ = case.name
    return Suite


globals().update({case.name: suite_for(case) for case in CASES})  # where asv looks for suites
