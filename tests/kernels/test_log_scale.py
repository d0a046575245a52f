import numpy as np
import pytest

from fastperc.data.rows import for_kernels
from fastperc.kernels.encoding.log_scale import log_shares, log_values


@pytest.mark.parametrize("kernel", [log_shares, log_values])
@pytest.mark.parametrize("size", [1, 15, 469])
def test_infinity_is_found(kernel, size):
    values = np.append(np.ones(size - 1), -np.inf)
    assert not kernel(for_kernels(values), np.ones((3, 8)), np.empty(size))
