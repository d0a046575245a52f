"""The rows of the Boltzmann machine."""

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM

from benchmarks.scoreboard.checks import SAME, Cost, Score
from benchmarks.scoreboard.inputs import HELD_OUT, Data, table
from benchmarks.scoreboard.row import Entrant, Model, Row, Topic, cross, peer

EPOCHS = Topic(
    "Boltzmann machine",
    "Three epochs of 256 hidden units, with as many persistent chains as a batch has rows. Each side has its default "
    "learning rate. The loss is minus the pseudo-likelihood of held-out rows, by one formula for both.",
)


def _patterns(n_rows, n_columns, dtype="float32", density=None):
    """Binary rows, each the union of a few of 40 random patterns, with a fifth of its bits lost."""

    def make(_):
        rng, n_all = np.random.default_rng(0), n_rows + HELD_OUT
        causes = sparse.csr_array(rng.random((n_all, 40)) < 0.1, dtype=dtype)
        X = causes @ sparse.csr_array(rng.random((40, n_columns)) < (density or 0.2) / 3, dtype=dtype)
        X.data[:] = rng.random(X.nnz) < 0.8
        X.eliminate_zeros()
        X, y = X.sorted_indices() if density else X.toarray(), np.zeros(n_all)
        return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]

    return Data(f"{n_rows:,} x {n_columns:,} binary {'CSR ' if density else ''}{dtype}", make)


def _digits():
    pixels = table("mnist_5k", "float32", scaled=False)

    def make(seed):
        X, X_test, *targets = pixels.load(seed)
        return (X > 127).astype(X.dtype), (X_test > 127).astype(X.dtype), *targets

    return Data("mnist_5k float32, binary", make, public=True)


THREADED = Row(Model("BoltzmannMachine", "batches of 64", batch_size=64, max_iter=3), "fit", _patterns(2000, 784))


def _dense(X):
    return X.toarray() if sparse.issparse(X) else X


def _loss(model, job):
    """Minus the log pseudo-likelihood, from at most about 100 columns."""
    X = _dense(job.X_test[:300]).astype(float)
    inputs, terms = X @ model.components_.T + model.intercept_hidden_, []
    before = np.logaddexp(0, inputs).sum(axis=1)
    for column in range(0, X.shape[1], 1 + X.shape[1] // 100 | 1):
        change = 1 - 2 * X[:, column]
        after = np.logaddexp(0, inputs + np.outer(change, model.components_[:, column])).sum(axis=1)
        terms.append(np.logaddexp(0, after - before + change * model.intercept_visible_[column]))
    return X.shape[1] * np.mean(terms)


def _same_weights(job):
    other = BernoulliRBM(len(job.model.components_), random_state=job.seed)
    for name in "components_", "intercept_hidden_", "intercept_visible_", "n_features_in_":
        setattr(other, name, np.copy(getattr(job.model, name), order="F")[()])
    if job.call == "score":
        return lambda: other.score_samples(job.asked).mean()
    return job.asking(other)


def _expected_share(samples, job):
    """How near the share of units that are on comes to that for the mean hidden states, in percent."""
    model = job.model
    expected = expit(model.transform(job.asked) @ model.components_ + model.intercept_visible_).mean()
    return 100 - abs(100 - 100 * samples.mean() / expected)


LOSS = Cost("loss", _loss, 0.02)
SAMPLES = Score("units on", _expected_share, 3)
ESTIMATE = Cost("loss", lambda scores, job: -np.mean(scores), 0.25)  # scikit-learn flips just one unit of a row


def rows():
    small, wide, text = _patterns(2_000, 64, "float64"), _patterns(2_000, 784), _patterns(2_000, 5_000, density=0.005)
    default, same = Model("BoltzmannMachine"), [Entrant("BernoulliRBM", _same_weights)]
    own = [peer(BernoulliRBM(), "BernoulliRBM")]
    epochs = [
        row
        for size in (10, 64)
        for row in cross(
            Model("BoltzmannMachine", f"batches of {size}", batch_size=size, max_iter=3),
            "fit",
            [wide, _digits()],
            [peer(BernoulliRBM(batch_size=size, n_iter=3), "BernoulliRBM")],
            LOSS,
            slow=[text],
            topic=EPOCHS,
        )
    ]
    # `BernoulliRBM.partial_fit` takes one step whatever it is given, so a call gets one batch.
    return [
        *cross(default, "fit", [small], own, LOSS, slow=[_digits()]),
        *epochs,
        *cross(default, "partial_fit", [small.by(10), wide.by(10)], own, LOSS),
        *cross(default, "transform", [small, wide, text, wide.by(1)], same, SAME),
        *cross(default, "gibbs", [small, wide, text], same, SAMPLES),
        *cross(default, "score_samples score", [small, wide, text], same, ESTIMATE),
        *cross(default, "gibbs score_samples", [wide.by(1)], same, None),
    ]
