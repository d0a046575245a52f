"""The perceptron estimator."""

import warnings
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastperc.kernels.sampling import SELECTIONS
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.linear.base import LinearClassifier
from fastperc.linear.perceptron.epochs import run_epochs
from fastperc.linear.perceptron.run import Outcome, Planes, Run, Settings
from fastperc.linear.perceptron.state import PerceptronState
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.inputs import training_rows
from fastperc.runtime.moments import measure
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, ITERATIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Rows
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import check_parameters
from fastperc.runtime.targets import (
    check_classes,
    check_same_classes,
    class_factors,
    encode_labels,
    n_outputs_for,
    number_labels,
    weigh_classes,
)
from fastperc.runtime.threads import run_tasks

HISTORY = np.dtype([("updates", np.int64), ("error_rate", np.float64)])
KEEPS = "auto", "last", "average", "pocket"
START_SPREAD = 1 / 64  # of an update
STOP_REASONS = "converged", "not_separable", "stalled", "max_iter"  # of several machines, the last named is reported


class Perceptron(LinearClassifier):
    """Rosenblatt's perceptron: pick a row, and if it is classified wrongly, add it to the weights or subtract it.

    Parameters
    ----------
    max_iter : int
        The most epochs. An epoch is as many picks as there are rows.
    n_iter_no_change : int, "auto" or None
        Progress has stalled after this many epochs without fewer updates. "auto" is 5, or more for few rows.
        None never stops for lack of progress.
    selection : {"random", "shuffle", "cyclic"}
        Picks with replacement, each row once in random order, or the rows in order.
    init : {"random", "zeros"}
    standardize : bool
        Run the rule on rescaled columns. X is not copied, and `coef_` is in its units either way.
    keep : {"auto", "last", "average", "pocket"}
        Which weights to return. "auto" is the last if they separate the classes, and else the average over all picks.
        "pocket" is the best of those at the end of an epoch.
    multiclass : {"joint", "ovr"}
        One model for all classes, or each class against the rest.
    n_shards : int
        Split each epoch among this many learners that run side by side, and average their weights after it.
    class_weight : dict, "balanced" or None
        Like sample weights, class weights scale the updates.
    warm_start : bool
        Let `fit` go on from the previous one.
    n_jobs, random_state, verbose
        As in scikit-learn. `n_jobs` never changes the result.

    Attributes
    ----------
    coef_, intercept_, classes_
    converged_ : bool
        Whether the returned weights classify every training row correctly.
    stop_reason_ : {"converged", "not_separable", "stalled", "max_iter", "partial_fit"}
    n_iter_ : int
        Epochs of the latest call.
    n_updates_ : int
        Updates since the weights were started.
    history_ : structured array of shape (n_iter_,)
        `updates` in each epoch, and `error_rate`, their share of the picks.
    """

    _parameter_constraints = {
        **ITERATIVE,
        "n_iter_no_change": [*COUNT, *one_of("auto"), None],
        "selection": one_of(*SELECTIONS),
        "init": one_of("random", "zeros"),
        "standardize": ["boolean"],
        "keep": one_of(*KEEPS),
        "multiclass": one_of("joint", "ovr"),
        "n_shards": COUNT,
        "class_weight": CLASS_WEIGHT,
        "warm_start": ["boolean"],
    }
    _state: PerceptronState
    n_updates_: int

    def __init__(
        self,
        *,
        max_iter: int = 10_000,
        n_iter_no_change: int | str | None = "auto",
        selection: str = "random",
        init: str = "random",
        standardize: bool = True,
        keep: str = "auto",
        multiclass: str = "joint",
        n_shards: int = 1,
        class_weight: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_iter = max_iter
        self.n_iter_no_change = n_iter_no_change
        self.selection = selection
        self.init = init
        self.standardize = standardize
        self.keep = keep
        self.multiclass = multiclass
        self.n_shards = n_shards
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until no row is wrong, progress stalls or `max_iter` is spent."""
        resume = self.warm_start and hasattr(self, "_state")
        rows, classes = encode_labels(training_rows(self, X, y, sample_weight, reset=not resume), self.class_weight)
        if resume:
            check_same_classes(classes, self.classes_)
        rows = rows.mixed(len(classes))
        state = self._state_for(rows, classes, resume)
        n_machines = len(state.n_picks)
        settings = Settings(
            self.max_iter, self._patience(rows, state), SELECTIONS[self.selection], self.n_shards, self.keep
        )

        with Progress(self.verbose, self.max_iter * n_machines, "error") as progress:

            def train(machine: int) -> Outcome:
                outputs = slice(machine, machine + 1 if n_machines > 1 else None)
                pocket = (self.coef_[outputs], self.intercept_[outputs]) if resume else None
                return Run(rows, state, machine, settings).train(progress, pocket)

            outcomes = run_tasks(train, n_machines, self.n_jobs)

        updates = [sum(counts) for counts in zip_longest(*(outcome.updates for outcome in outcomes), fillvalue=0)]
        planes = [outcome.planes for outcome in outcomes]
        self._report(state, classes, planes, updates, outcomes[0].epoch_picks, resume)
        self.converged_ = all(outcome.converged for outcome in outcomes)
        self.stop_reason_ = max((outcome.stop_reason for outcome in outcomes), key=STOP_REASONS.index)
        if self.stop_reason_ == "max_iter" and not self.converged_:
            self._warn_of_budget(outcomes)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once. The first call needs all the `classes` that will ever come.

        The scaling follows all rows seen so far. A batch says nothing about convergence, so `keep="auto"` averages.
        """
        if not hasattr(self, "_state"):
            return self._first_batch(X, y, classes, sample_weight)
        if self.keep not in KEEPS or self.selection not in SELECTIONS or self.n_shards != 1:
            check_parameters(self)  # which takes longer than learning a row, so it is skipped where all looks well
        if classes is not None and np.asarray(classes).tolist() != self.classes_.tolist():
            check_same_classes(check_classes(classes), self.classes_)
        return self._learn_batch(training_rows(self, X, y, sample_weight, reset=False), self.classes_, resume=True)

    @all_or_nothing
    def _first_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._learn_batch(training_rows(self, X, y, sample_weight), check_classes(classes), resume=False)

    def _learn_batch(self, rows: Rows, classes: np.ndarray, resume: bool) -> Self:
        if self.keep == "pocket" or self.class_weight == "balanced":
            raise ValueError('keep="pocket" and class_weight="balanced" need all rows at once: use fit.')
        rows = number_labels(rows, classes)
        if self.class_weight is not None:
            rows = weigh_classes(rows, class_factors(rows, classes, self.class_weight))
        state = self._state_for(rows, classes, resume)
        # Picks with replacement would never show a third of the batch to the model.
        selection = SELECTIONS["shuffle" if self.selection == "random" else self.selection]
        n_updates, planes = 0, []
        for machine in range(len(state.n_picks)):
            (count,), n_picks = run_epochs(rows, state, machine, selection, self.n_shards, 1)
            n_updates += count
            planes.append(state.planes(machine, averaged=self.keep != "last"))
        self._report(state, classes, planes, [n_updates], n_picks, resume)
        self.converged_, self.stop_reason_ = False, "partial_fit"
        return self

    def _state_for(self, rows: Rows, classes: np.ndarray, resume: bool) -> PerceptronState:
        """A state of our own to train on, so that a failure leaves the fitted one whole."""
        n_outputs = n_outputs_for(classes)
        n_machines = n_outputs if self.multiclass == "ovr" else 1
        if resume:
            state = self._state
            if len(state.n_picks) != n_machines or state.standardize != self.standardize:
                raise ValueError("Training cannot go on with another multiclass or standardize: fit a new model.")
            moments = measure(rows, state.moments)
        else:
            moments = measure(rows)
            spread = START_SPREAD * rows.mean_weight() if self.init == "random" else 0
            seed, shape = draw_seed(self.random_state), (n_outputs, n_machines)
            state = PerceptronState.start(seed, rows.n_columns, shape, rows.dtype, self.standardize, spread)
        return state.resumed(moments, aligned_copy if rows.n_rows > 256 else np.ndarray.copy)

    def _patience(self, rows: Rows, state: PerceptronState) -> int:
        if self.n_iter_no_change is None:
            return self.max_iter + 1
        if isinstance(self.n_iter_no_change, str):
            # Counts of updates are noisy on few rows. A stall ends a joint model, where two classes get a proof.
            picks = 300_000 if state.joint else 10_000
            return max(5, picks // rows.n_active())
        return self.n_iter_no_change

    def _report(
        self,
        state: PerceptronState,
        classes: np.ndarray,
        planes: list[Planes],
        updates: list[int],
        epoch_picks: int,
        resume: bool,
    ) -> None:
        n_picks = epoch_picks * len(planes)
        history = np.array([(count, count / n_picks) for count in updates], HISTORY)
        self.coef_, self.intercept_ = planes[0] if len(planes) == 1 else map(np.concatenate, zip(*planes, strict=True))
        self._state, self.classes_, self.history_ = state, classes, history
        self.n_iter_, self.n_updates_ = len(updates), sum(updates, self.n_updates_ if resume else 0)

    def _warn_of_budget(self, outcomes: list[Outcome]) -> None:
        if all(outcome.known_separable for outcome in outcomes if outcome.stop_reason == "max_iter"):
            advice = (
                "The data is linearly separable, by a margin too small for this budget: raise max_iter, or use "
                "MaxMarginClassifier(C=np.inf), which finds the hyperplane directly."
            )
        else:
            advice = "Raise max_iter, or ask check_separability whether a hyperplane exists."
        message = f"The perceptron did not converge in max_iter={self.max_iter} epochs. {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _to_file(self) -> dict[str, Any]:
        report = {"converged": self.converged_, "stop_reason": self.stop_reason_, "history": self.history_}
        counts = {"n_iter": self.n_iter_, "n_updates": self.n_updates_}
        return super()._to_file() | report | counts | self._state.to_file()

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.converged_ = saved.value("converged", bool)
        self.stop_reason_ = saved.choice("stop_reason", [*STOP_REASONS, "partial_fit"])
        self.n_iter_, self.n_updates_ = saved.count("n_iter"), saved.count("n_updates")
        self.history_ = saved.array("history", (self.n_iter_,), HISTORY)
        self._state = PerceptronState.from_file(saved, *self.coef_.shape)
