"""Whether our answer is as good as a peer's. An answer is a fitted model, or what the call returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.linear_model import Ridge

from benchmarks.peers.linear import hinge_objective, signs_of


@dataclass(frozen=True)
class Score:
    """In percent, the higher the better. We may be `slack` points behind."""

    name: str
    of: Callable
    slack: float = 1

    def marks(self, answers, job):
        """A peer that returns no answer gets no mark."""
        return [np.nan if answer is None else float(self.of(answer, job)) for answer in answers]

    def holds(self, ours, theirs):
        return not ours < theirs - self.slack

    def qualifies(self, ours, theirs):
        """Whether the peer has done the same job."""
        return True

    def show(self, ours, theirs):
        return f"{self.name} {ours:.1f} / {theirs:.1f}"


class Cost(Score):
    """The lower the better. We may be the share `slack` above."""

    def holds(self, ours, theirs):
        return not ours > theirs * (1 + self.slack)

    def show(self, ours, theirs):
        return f"{self.name} {ours / theirs - 1:+.2%}"


class Objective(Cost):
    """What both sides minimise. A peer that stops more than 1% above our value has not done the job."""

    def qualifies(self, ours, theirs):
        return theirs <= 1.01 * ours


class Agreement(Score):
    """For the same weights. The mark is the share of a peer's outputs that are ours, up to float32's rounding."""

    def marks(self, answers, job):
        ours = np.ravel(answers[0]).astype(float)
        tolerance = 1e-3 * ours.std() if np.asarray(answers[0]).dtype.kind == "f" else 0
        return [100 * np.isclose(np.ravel(answer), ours, 1e-3, tolerance).mean() for answer in answers]

    def holds(self, ours, theirs):
        return theirs >= 100 - self.slack

    def show(self, ours, theirs):
        return "the same" if theirs == 100 else f"{theirs:.2f}% the same"


def _squares(model):
    return np.square(model.coef_, dtype=float).sum()


def _ridge(model, job):
    scores = model.decision_function(job.X)
    return np.square(scores - signs_of(job.y, scores)).sum() + _squares(model)


def _logistic(model, job):
    """In float64: the log loss of float32 probabilities would clip those of the worst rows."""
    scores = job.X @ model.coef_.T.astype(float) + model.intercept_
    scores = np.column_stack([np.zeros(len(scores)), scores]) if scores.shape[1] == 1 else scores
    return _squares(model) / 2 - log_softmax(scores, axis=1)[np.arange(len(scores)), job.y].sum()


def _distances(model, job):
    prototypes = model.cluster_centers_ if hasattr(model, "cluster_centers_") else model.prototypes_
    return cdist(job.X[:20_000], prototypes).min(axis=1)


def _explained(encoded, job):
    X, y = encoded[:5000], job.y[:5000]
    return 100 * Ridge().fit(X, y).score(X, y)


SAME = Agreement("outputs", None, 0.1)
SCORE = Score("score", lambda model, job: 100 * model.score(job.X_test, job.y_test))
ROUGH_SCORE = Score("score", SCORE.of, 3)  # of training that is cut short
LABELS = Score("score", lambda labels, job: 100 * np.mean(labels == job.y[: job.batch]))
ENCODING = Score("linear R²", _explained)
RESTORED = Cost("error", lambda X, job: np.mean(abs(X - job.asked) / job.X.std(axis=0)) + 1e-6, 0.1)
INERTIA = Cost("inertia", lambda model, job: np.square(_distances(model, job)).sum(), 0.03)
QUANTIZATION = Cost("quantization error", lambda model, job: _distances(model, job).mean(), 0.03)
# All three for a penalty of 1.
RIDGE = Objective("objective", _ridge, 1e-4)
LOGISTIC = Objective("objective", _logistic, 1e-4)
HINGE = Objective("objective", lambda model, job: hinge_objective(model, job.X, job.y), 1e-4)
