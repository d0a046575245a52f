import os

import pytest
from hypothesis import settings
from sklearn.base import clone

from fastperc.data import picks, rows
from fastperc.runtime import pieces

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def model(request):
    """See `each_of`."""
    return clone(request.param)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small data take the paths of large data: many chunks, several blocks in each, picks in pieces."""
    monkeypatch.setattr(rows, "CHUNK_WORK", 256)
    monkeypatch.setattr(rows, "BLOCK_ENTRIES", 128)
    monkeypatch.setattr("fastperc.data.checks.BLOCK_ENTRIES", 128)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 70)
    monkeypatch.setattr("fastperc.linear.margin.estimator.TINY", 0)
    monkeypatch.setattr(picks, "CALL_ROWS", 50)
    monkeypatch.setattr("fastperc.linear.perceptron.epochs.CALL_ROWS", 50)


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that no worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.name != "test_compilation.py")
