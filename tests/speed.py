"""A quick look at asv's workloads, the first size of each: `pytest tests/speed.py`. The default tests leave it out."""

import pytest

from benchmarks import encoding, estimators, kernels


def cases():
    for module in kernels, estimators, encoding:
        for name, suite in vars(module).items():
            if isinstance(suite, type) and hasattr(suite, "setup") and not name.startswith("_"):
                varied, *fixed = getattr(suite, "params", [[None]])
                for method in filter(lambda method: method.startswith("time_"), dir(suite)):
                    for value in varied:
                        params = [] if value is None else [value, *(values[0] for values in fixed)]
                        yield pytest.param(suite, method, params, id="-".join(map(str, [name, method[5:], *params])))


@pytest.mark.parametrize(("suite", "method", "params"), list(cases()))
def test_speed(benchmark, suite, method, params):
    instance = suite()
    instance.setup(*params)
    benchmark.group = f"{suite.__name__}.{method}"
    benchmark(getattr(instance, method), *params)
