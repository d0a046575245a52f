"""Random networks and inputs, on which `predict`, `load`, `freeze`, ONNX and C must give one answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastperc
from fastperc import layers
from fastperc.network.layers.activations import ACTIVATIONS
from tests.serving.compiled import c_answers, c_stream, needs_a_compiler
from tests.serving.ways import quietly, session

pytestmark = [quietly, needs_a_compiler]
KINDS = "table", "image", "series", "causal", "each step", "each step, looking ahead"


def random_layers(rng, kind):
    def units():
        return int(rng.choice([1, 3, 8, 19, 35, 70]))

    def activation():
        return str(rng.choice(list(ACTIVATIONS)))

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def convolution(filters, paddings, strides=(1,)):
        settings = filters, one_of(1, 2, 3), activation(), one_of(*paddings), one_of(*strides)
        return layers.Conv2D(*settings) if kind == "image" else layers.Conv1D(*settings, one_of(1, 2, 3))

    size, cell = one_of(3, 8, 19), one_of(layers.RNN, layers.GRU, layers.LSTM)
    dense = [layers.Dense(size, activation()), layers.Residual([layers.LayerNorm(), layers.Dense(size, activation())])]
    if kind == "table":
        return [layers.Dense(units(), activation()), layers.Dropout(0.1), *dense][: rng.integers(5)]
    keeping = ["same"] if kind in ("image", "series", "each step, looking ahead") else ["causal"]
    branch = one_of(convolution(size, keeping), *[cell(size)] * (kind != "image"))
    along = [convolution(size, keeping), layers.Residual([layers.LayerNorm(), branch])]
    if kind in ("image", "series"):
        along += [convolution(units(), ["valid", "same"], (1, 2)), layers.MaxPool(2)]
        return along + one_of(
            [], [layers.GlobalAveragePool()], [cell(units())], [cell(size), layers.GlobalAveragePool()]
        )
    return [*along, cell(units()), *dense[: rng.integers(3)]]


@pytest.mark.parametrize("seed", range(24))
def test_every_way_gives_one_answer(seed, tmp_path):
    rng, kind, dtype = np.random.default_rng(seed), KINDS[seed % 6], [np.float32, np.float64][seed // 6 % 2]
    shape = (*rng.integers(13, 18, {"table": 0, "image": 2}.get(kind, 1)), rng.integers(1, 6))
    X = (rng.normal(size=(40, *shape)) * 10.0 ** rng.integers(-3, 4, shape[-1])).astype(dtype)
    X[0, ..., 0] *= 1e4  # beyond a gap
    per_step, n_outputs = kind.startswith("each"), rng.integers(2, 5)
    y = rng.integers(n_outputs, size=X.shape[: 1 + per_step])
    settings = {"per_step": per_step, "max_iter": 4, "alpha": 1e-3, "random_state": seed}
    if rng.random() < 0.5:
        model = fastperc.NetworkClassifier(random_layers(rng, kind), **settings).fit(X, y)
    else:
        model = fastperc.NetworkRegressor(
            random_layers(rng, kind), loss=["squared_error", "poisson"][seed % 2], **settings
        )
        model.fit(X, np.stack([y, 5 * y**2], axis=-1))
    call = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    expected, frozen, header = getattr(model, call)(X), fastperc.freeze(model), fastperc.to_c(model, "model", dtype)
    print(model)  # shown on a failure

    def check(found, wanted=expected):
        assert_allclose(np.reshape(found, wanted.shape), wanted, 1e-4, 2e-5 * abs(wanted).max())

    fastperc.save(model, tmp_path / "model.npz")
    assert_array_equal(getattr(fastperc.load(tmp_path / "model.npz"), call)(X), expected)
    check([frozen.outputs(row) for row in X])
    check(session(fastperc.to_onnx(model, dtype)).run(None, {"X": X})[-1])
    winners, outputs = c_answers(header, X, expected[0].size)
    check(outputs)
    if call == "predict_proba":
        assert_array_equal(winners, outputs[:, -n_outputs:].argmax(axis=1))
    if kind in ("causal", "each step"):
        so_far = (
            expected[1]
            if per_step
            else np.array([getattr(model, call)(X[1:2, :stop])[0] for stop in range(1, shape[0] + 1)])
        )
        stream, runner = frozen.stream(), session(fastperc.to_onnx(model, dtype, stream=True))
        check([stream.step(sample) for sample in X[1]], so_far)
        check(c_stream(header, X[1], so_far.shape[1]), so_far)
        state = np.zeros((1, runner.get_inputs()[1].shape[1]), dtype)
        for sample, wanted in zip(X[1], so_far, strict=True):
            *_, answer, state = runner.run(None, {"X": sample[None], "state": state})
            check(answer, wanted)
