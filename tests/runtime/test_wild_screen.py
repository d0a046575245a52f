import numpy as np
from numpy.testing import assert_array_equal

from fastperc.data import scaling
from fastperc.data.moments import survey
from fastperc.data.rows import Partition


def test_the_quick_look_at_sizes_clears_no_column_that_has_a_gap(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, rng.uniform(0.01, 2, 300), (3000, 300)) * rng.choice([-1, 1], 300)
    X = np.where(rng.random(X.shape) < rng.uniform(0, 0.03, 300), rng.normal(0, 100, 300), X)
    rows = Partition(X * (rng.random(X.shape) < rng.uniform(0.01, 1, 300)))
    screened = scaling._find_fences(rows, survey(rows))
    monkeypatch.setattr(scaling, "_sizes_leap", lambda cells, _: np.ones(len(cells), bool))
    assert 10 < screened.columns.size < 290
    assert_array_equal(screened, scaling._find_fences(rows, survey(rows)))
