"""A quick look at the kernels, at the first size of each: `pytest tests/speed.py`. The default tests leave it out."""

import pytest

from benchmarks import kernels


def cases():
    for name, suite in vars(kernels).items():
        if isinstance(suite, type) and hasattr(suite, "setup"):
            libraries, *fixed = suite.params
            for method in filter(lambda method: method.startswith("time_"), dir(suite)):
                for library in libraries:
                    params = [library, *(values[0] for values in fixed)]
                    yield pytest.param(suite, method, params, id="-".join(map(str, [name, method[5:], *params])))


@pytest.mark.parametrize(("suite", "method", "params"), list(cases()))
def test_speed(benchmark, suite, method, params):
    instance = suite()
    try:
        instance.setup(*params)
    except NotImplementedError as reason:  # asv's way to skip
        pytest.skip(str(reason))
    benchmark.group = f"{suite.__name__}.{method}"
    benchmark(getattr(instance, method), *params)
