"""The C export. `test_random_models.py` has its layers."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastperc
from fastperc.layers import GRU, Conv1D, GlobalAveragePool, MaxPool
from tests.serving.compiled import STRICT, c_answers, needs_a_compiler, run_c
from tests.serving.ways import assert_answers, finest, quietly

pytestmark = [quietly, needs_a_compiler]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 19)).astype(np.float32)
Y = np.digitize(X[:, 0] + X[:, 1], [-1, 1])
HOSTILE = ['*/ "quoted" \\', "??/ /* $ @ %s", "line\nbreak", "é中🙂", "7" * 5000 + "x"]


def assert_c_agrees(model, rows, given=None, **options):
    given = rows if given is None else given
    expected, labels = finest(model, given), model.predict(given)
    winners, outputs = c_answers(fastperc.to_c(model, "model", rows.dtype), rows, expected.shape[1], **options)
    picks = labels.dtype.kind != "f" and labels.ndim == 1
    predicted = (
        getattr(model, "classes_", np.arange(999))[winners]
        if picks
        else outputs
        if labels.dtype.kind == "f"
        else outputs > 0.5
    )
    assert_answers(model, given, predicted, outputs)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fastperc.Perceptron(), Y > 0),
        (fastperc.LeastSquaresClassifier(), Y),
        (fastperc.GradientDescentClassifier(), Y > 0),
        (fastperc.RBFRegressor(9), X[:, :2]),
        (fastperc.RBFClassifier(70), Y),
        (fastperc.CompetitiveLearning(3), None),
        (fastperc.KohonenMap((3, 3)), None),
        (fastperc.MLPClassifier(130, max_iter=5), X[:, :3] > 0),
        (make_pipeline(fastperc.LogScaler(), StandardScaler(), fastperc.MLPRegressor(max_iter=5)), X[:, 0]),
        (make_pipeline(fastperc.ThermometerEncoder(), fastperc.Perceptron()), Y),
        (make_pipeline(StandardScaler(), neural_network.MLPClassifier(max_iter=20)), Y),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_kind_of_model_far_from_zero_too(model, y):
    for rows in X, X.astype(float) + 3000:
        assert_c_agrees(clone(model).fit(rows, y), rows.astype(np.float32), rows.astype(np.float32).astype(rows.dtype))


def test_a_model_of_sparse_rows():
    rows = sparse.random_array((300, 400), density=0.01, format="csr", rng=0)
    assert_c_agrees(fastperc.MLPRegressor(max_iter=5).fit(rows, rows.sum(axis=1)), rows[:20].toarray())


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler, c++")
def test_it_is_cpp_too_and_holds_at_full_optimisation():
    series = X[:, :18].reshape(200, 6, 3)
    model = fastperc.NetworkClassifier([Conv1D(9, 2, padding="causal"), GRU(20)], max_iter=3).fit(series, Y)
    for compiler in ("c++", "-x", "c++", "-std=c++11"), ("cc", "-std=c99", "-O3", "-march=native"):
        assert_c_agrees(model, series, compiler=compiler)


def test_what_is_not_finite_is_refused():
    header, rows = fastperc.to_c(fastperc.MLPClassifier(max_iter=1).fit(X, Y), "model"), X[:3].copy()
    rows[0, 7], rows[1, 18] = np.nan, -np.inf
    winners, outputs = c_answers(header, rows, 3)
    assert_array_equal(winners < 0, [True, True, False])
    assert_array_equal(np.isnan(outputs).all(axis=1), [True, True, False])


def test_series_of_any_length_up_to_the_longest():
    series = [row[: 5 + number % 14, None] for number, row in enumerate(X)]
    model = fastperc.NetworkClassifier([Conv1D(4, 3, padding="same"), MaxPool(2), GlobalAveragePool()], max_iter=3)
    header = fastperc.to_c(model.fit(series, Y), "model")
    _, outputs = c_answers(header, X[:9, :7].copy(), 3, "model_predict_series(row, 7, out)")
    assert_allclose(outputs, model.predict_proba(X[:9, :7]), atol=1e-6)
    assert (
        c_answers(header, X[:1], 3, "(model_predict_series(row, 1, out) + model_predict_series(row, 19, out))")[0] == -2
    )


def people(n_rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            HOSTILE[0]: np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(0, 2, n_rows)),
            "town": rng.choice(["Oslo", "São Paulo", "New York", None], n_rows),
            "": rng.choice([*HOSTILE, *(f"shop {number}" for number in range(20))], n_rows),
            "id": [f"row-{number}" for number in range(n_rows)],
            "rooms": rng.choice([1, 2, 3.5, 40], n_rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
        }
    )
    score = np.log(frame.iloc[:, 0].fillna(5)) + (frame["town"] == "São Paulo") * 3 + frame[""].str.len() % 2 * 2
    return frame, np.array(HOSTILE[:3])[np.digitize(score + frame["day"].dt.day_of_week / 3, [1, 3])]


@pytest.mark.parametrize(
    "model",
    [
        fastperc.TableClassifier(n_members=2, max_iter=10),
        make_pipeline(fastperc.TableEncoder(), fastperc.MLPClassifier(max_iter=10)),
    ],
)
def test_a_table_with_text_and_any_names(model):
    frame, y = people()
    header, asked = fastperc.to_c(model.fit(frame, y), "model", np.float64), frame[:60].copy()
    asked.loc[:7, "town"] = [
        "  OSLO. ",
        "SÃO\u00a0 paulo",
        "Os\u200blo",
        "Paris",
        "",
        "Oslo" * 9,
        "New York" + " " * 9000,
        "Osl",
    ]

    def cell(place, value):
        if place in (1, 2):
            text = (
                "0"
                if pd.isna(value)
                else f"(const char[]){{{', '.join(f'(char){byte}' for byte in (*value.encode(), 0))}}}"
            )
            return f"model_category({place}, {text})"
        number = value.timestamp() if place == 5 else 0.0 if place == 3 else value
        return "NAN" if np.isnan(number) else repr(number)

    rows = ", ".join("{" + ", ".join(cell(*each) for each in enumerate(row)) + "}" for row in asked.itertuples(False))
    main = f"""#include <stdio.h>
    #include "model.h"
    int main(void) {{
        double rows[][MODEL_INPUTS] = {{{rows}}}, out[MODEL_OUTPUTS];
        for (int row = 0; row < 60; row++) {{
            const char *label = model_class(model_predict(rows[row], out));
            printf("%s|%.9f|%.9f|%.9f|", label, out[0], out[1], out[2]);
        }}
        printf("%s", model_column(0));
        return 0;
    }}
    """
    *cells, column = run_c(header, main).decode().split("|")
    cells = np.reshape(cells, (60, 4))
    assert_answers(model, asked, cells[:, 0], cells[:, 1:].astype(float))
    assert column == HOSTILE[0]


def test_what_cannot_be_exported_is_named():
    frame, y = people()
    for column, cause in [
        (frame["day"].dt.strftime("%m/%d/%Y"), "'bad' holds dates as text, which C cannot parse"),
        (1.7e9 + np.arange(600) / 7, "'bad' has values whose differences are lost in a float"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fastperc.to_c(
                fastperc.TableClassifier(n_members=1, max_iter=1).fit(pd.DataFrame({"bad": column}), y), "model"
            )
    with pytest.raises(ValueError, match=r"dtype=np\.float64"):
        fastperc.to_c(fastperc.MLPClassifier(max_iter=1).fit(X.astype(float) + 1.7e9, Y), "model")
    with pytest.raises(ValueError, match=r"'day'.*float64"):
        fastperc.to_c(fastperc.TableClassifier(n_members=1, max_iter=1).fit(frame[["day"]], y), "model")
    with pytest.raises(ValueError, match="one class"):
        fastperc.to_c(neural_network.MLPClassifier(2, max_iter=1).fit(X, 0 * Y), "model")
    with pytest.raises(ValueError, match="name must be"):
        fastperc.to_c(fastperc.Perceptron().fit(X, Y), "my model")


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="there is no arm-none-eabi-gcc")
def test_a_stream_fits_a_cortex_m4(tmp_path):
    """The model of docs/c.md, whose sizes that page gives."""
    signal = X[:, :18].reshape(200, 6, 3)
    model = fastperc.NetworkClassifier([GRU(16)], per_step=True, max_iter=1).fit(
        signal, np.digitize(signal[..., 0], [-1, 1])
    )
    (tmp_path / "motion.h").write_text(fastperc.to_c(model, "motion"))
    (tmp_path / "step.c").write_text(
        '#include "motion.h"\nstatic motion_state state;\n'
        "int step(const float *sample, float *out) { return motion_step(&state, sample, out); }\n"
    )
    target = "-mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -Os -std=c99 -Wdouble-promotion -fstack-usage"
    linking = "-specs=nano.specs -nostartfiles -Wl,--gc-sections,-e,step -o step.elf -lm"
    subprocess.run(
        ["arm-none-eabi-gcc", *target.split(), *STRICT, "step.c", *linking.split()], cwd=tmp_path, check=True
    )
    sizes = subprocess.run(["arm-none-eabi-size", "step.elf"], cwd=tmp_path, capture_output=True, text=True).stdout
    code, data, zeros = map(int, sizes.splitlines()[1].split()[:3])
    stack = sum(int(line.split("\t")[1]) for path in tmp_path.glob("*.su") for line in path.read_text().splitlines())
    print(f"flash {code + data}, RAM {data + zeros}, stack {stack}")
    assert 4 * model.summary()[1].weights < code + data < 8192
    assert data + zeros + stack < 2048
