"""The public data sets, for tests that skip themselves without them."""

import pytest

from benchmarks.datasets import have_data

needs_data = pytest.mark.skipif(not have_data(), reason="set FASTPERC_DATA to the folder of public data sets")
