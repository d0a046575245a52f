"""The perceptron estimator."""

import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastperc.data.inputs import training_rows
from fastperc.data.rows import Rows
from fastperc.data.targets import check_same_classes, encode_labels, n_outputs_for, stream_classes, stream_labels
from fastperc.kernels.data.sampling import SELECTIONS
from fastperc.kernels.linear.perceptron_stream import DECLINED
from fastperc.linear.base import LinearClassifier
from fastperc.linear.perceptron.run import MachineFit, Outcome, Settings
from fastperc.linear.perceptron.state import PerceptronState, Prepared, checksum_of, prepare, with_uneven_steps
from fastperc.linear.perceptron.stream import OpenStream, learn_large_batch
from fastperc.linear.perceptron.together import can_go_together, train_together
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, ITERATIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import check_parameters
from fastperc.runtime.threads import run_tasks

HISTORY = np.dtype([("updates", np.int64), ("error_rate", np.float64)])
KEEPS = "auto", "last", "average", "pocket"
START_SPREAD = 1 / 64  # of an update
STOP_REASONS = "converged", "not_separable", "stalled", "max_iter"  # of several machines, the last named is reported


def _history(updates: list[int], n_picks: int) -> np.ndarray:
    return np.array([(count, count / n_picks) for count in updates], HISTORY)


@lru_cache(1024)
def _batch_history(n_updates: int, n_picks: int) -> np.ndarray:
    """Making the array takes longer than learning a row, so models share it."""
    history = _history([n_updates], n_picks)
    history.setflags(write=False)
    return history


@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(LinearClassifier):
    """Rosenblatt's perceptron: pick a row, and if it is classified wrongly, add it to the weights or subtract it.

    Parameters
    ----------
    max_iter : int
        The most epochs. An epoch is as many picks as there are rows.
    n_iter_no_change : int, "auto" or None
        Progress has stalled after this many epochs without fewer updates. "auto" is 5, or more for few rows
        or many classes. None never stops for lack of progress.
    selection : {"random", "shuffle", "cyclic"}
        Picks with replacement, each row once in random order, or the rows in order.
    init : {"random", "zeros"}
    standardize : bool
        Run the rule on rescaled columns. X is not copied, and `coef_` is in its units either way.
    keep : {"auto", "last", "average", "pocket"}
        Which weights to return. "auto" is the last if they separate the classes, and else the average, which in a
        stream starts afresh when it is outdated. "pocket" is the best of those at the end of an epoch.
    multiclass : {"joint", "ovr"}
        One model for all classes, or each class against the rest.
    n_shards : int or "auto"
        Split each epoch among this many learners that run side by side, and average their weights after it. "auto"
        does so in `fit` on large data, once mistakes have stopped getting rarer. 1 is the textbook sequence.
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

    max_iter: int = 10_000
    n_iter_no_change: int | str | None = "auto"
    selection: str = "random"
    init: str = "random"
    standardize: bool = True
    keep: str = "auto"
    multiclass: str = "joint"
    n_shards: int | str = "auto"
    class_weight: Any = None
    warm_start: bool = False
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    _parameter_constraints = {
        **ITERATIVE,
        "n_iter_no_change": [*COUNT, *one_of("auto"), None],
        "selection": one_of(*SELECTIONS),
        "init": one_of("random", "zeros"),
        "standardize": ["boolean"],
        "keep": one_of(*KEEPS),
        "multiclass": one_of("joint", "ovr"),
        "n_shards": [*COUNT, *one_of("auto")],
        "class_weight": CLASS_WEIGHT,
        "warm_start": ["boolean"],
    }
    _state: PerceptronState = field(init=False)
    _stream: OpenStream | None = field(default=None, init=False)  # while `partial_fit` changes the state in place
    n_updates_: int = field(init=False)

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until no row is wrong, progress stalls or `max_iter` is spent."""
        resume = self.warm_start and hasattr(self, "_state")
        rows, classes = encode_labels(training_rows(self, X, y, sample_weight, reset=not resume), self.class_weight)
        if resume:
            check_same_classes(classes, self.classes_)
        rows = rows.mixed(len(classes))
        prepared = prepare(rows, self.standardize)
        if self.standardize:
            prepared = prepared._replace(rows=prepared.rows.derive(with_uneven_steps))
        checksum = checksum_of(prepared)
        together = self._n_machines(n_outputs_for(classes)) > 1 and can_go_together(rows, self.n_shards)
        state = self._resumed(rows, together) if resume else self._started(prepared, classes, together)
        if resume and checksum != state.checksum:
            state.turn_to(prepared)
        state.checksum, n_machines = checksum, len(state.counts)
        settings = Settings(
            self.max_iter, self._patience(rows, state), SELECTIONS[self.selection], self.n_shards, self.keep
        )

        fits = [MachineFit(rows, prepared, state, machine, settings) for machine in range(n_machines)]
        outputs = map(state.outputs, range(n_machines))
        pockets = [(self.coef_[own], self.intercept_[own]) if resume else None for own in outputs]
        with Progress(self.verbose, self.max_iter * n_machines, "error") as progress:
            if together:
                outcomes = train_together(fits, progress, pockets)
            else:
                outcomes = run_tasks(lambda n: fits[n].train(progress, pockets[n]), n_machines, self.n_jobs)

        updates = [sum(counts) for counts in zip_longest(*(outcome.updates for outcome in outcomes), fillvalue=0)]
        if kept := [outcome.pocket for outcome in outcomes if outcome.pocket]:
            self.coef_, self.intercept_ = map(np.concatenate, zip(*kept, strict=True))
        else:
            self.coef_, self.intercept_ = state.planes([outcome.averaged for outcome in outcomes])
        self.__dict__.pop("_stream", None)
        self._state, self.classes_ = state, classes
        self.history_ = _history(updates, outcomes[0].epoch_picks * n_machines)
        self.n_iter_, self.n_updates_ = len(updates), sum(updates, self.n_updates_ if resume else 0)
        self.converged_ = all(outcome.converged for outcome in outcomes)
        self.stop_reason_ = max((outcome.stop_reason for outcome in outcomes), key=STOP_REASONS.index)
        if self.stop_reason_ == "max_iter" and not self.converged_:
            self._warn_of_budget(outcomes)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once. The first call needs all the `classes` that will ever come.

        The scaling follows all rows seen so far. A batch says nothing about convergence, so `keep="auto"` averages.
        """
        stream = self._stream
        settings = self.keep, self.selection, self.n_shards, self.multiclass, self.standardize
        if stream is not None and stream.settings != settings:
            stream = None
        if stream is None and not hasattr(self, "_state"):
            return self._first_batch(X, y, classes, sample_weight, settings)
        if stream is None:
            check_parameters(self)  # which takes much longer than learning a row
        if classes is not None:
            stream_classes(self, classes)
        is_plain = sample_weight is None and self.class_weight is None and "feature_names_in_" not in self.__dict__
        if stream is not None and is_plain:
            n_updates = stream.learn_row(X, y)
            if n_updates != DECLINED:
                return self._report_batch(stream, n_updates, 1)

        rows = self._labelled(training_rows(self, X, y, sample_weight, reset=False), self.classes_)
        if self.n_shards in (1, "auto") and OpenStream.suits(rows, self._state):
            if stream is None or stream.is_sparse != rows.is_sparse:
                stream = self._open(self._resumed(rows), rows, settings)
            return self._report_batch(stream, stream.learn(rows), rows.n_active())
        state, prepared = self._resumed(rows), prepare(rows, shrink=False)
        state.take_in(prepared.moments)
        return self._learn_large_batch(state, prepared, settings)

    @all_or_nothing
    def _first_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any, settings: tuple) -> Self:
        self.classes_, self.n_updates_ = stream_classes(self, classes), 0
        prepared = prepare(self._labelled(training_rows(self, X, y, sample_weight), self.classes_), self.standardize)
        return self._learn_large_batch(self._started(prepared, self.classes_), prepared, settings)

    def _labelled(self, rows: Rows, classes: np.ndarray) -> Rows:
        if self.keep == "pocket":
            raise ValueError('keep="pocket" needs all rows at once: use fit.')
        return stream_labels(rows, classes, self.class_weight)

    def _open(self, state: PerceptronState, rows: Rows, settings: tuple) -> OpenStream:
        # Picks with replacement would never show a third of a batch to the model.
        selection = SELECTIONS["shuffle" if self.selection == "random" else self.selection]
        return OpenStream(state, rows.is_sparse, self.classes_, self.keep, selection, settings)

    def _learn_large_batch(self, state: PerceptronState, prepared: Prepared, settings: tuple) -> Self:
        stream = self._open(state, prepared.rows, settings)
        n_shards = 1 if self.n_shards == "auto" else int(self.n_shards)
        return self._report_batch(stream, learn_large_batch(stream, prepared, n_shards), prepared.rows.n_active())

    def _report_batch(self, stream: OpenStream, n_updates: int, n_rows: int) -> Self:
        fitted = self.__dict__
        if stream is not self._stream:
            self._stream, self._state = stream, stream.state
            self.converged_, self.stop_reason_, self.n_iter_ = False, "partial_fit", 1
        fitted.pop("coef_", None)
        fitted.pop("intercept_", None)
        self.history_ = _batch_history(n_updates, n_rows * stream.n_machines)
        self.n_updates_ += n_updates
        return self

    def _derive_planes(self) -> None:
        if self._stream is not None:
            for name, plane in zip(("coef_", "intercept_"), self._stream.planes(), strict=True):
                self.__dict__.setdefault(name, plane)

    def _planes_for(self, X: Any) -> Any:
        return None if self._stream is None or "intercept_" in self.__dict__ else self._stream.planes_for(X)

    def __getstate__(self) -> dict[str, Any]:
        """A copy shares or loses the stream's views of the state, so the stream is closed."""
        if self._stream is not None:
            self._derive_planes()
            del self._stream
        return super().__getstate__()

    def _started(self, prepared: Prepared, classes: np.ndarray, together: bool = False) -> PerceptronState:
        n_outputs, spread = n_outputs_for(classes), START_SPREAD if self.init == "random" else 0
        shape = n_outputs, self._n_machines(n_outputs)
        by_column = prepared.rows.is_sparse and (together or shape[0] > shape[1])
        return PerceptronState.start(draw_seed(self.random_state), shape, prepared, self.standardize, spread, by_column)

    def _resumed(self, rows: Rows, together: bool = False) -> PerceptronState:
        """A state of our own to train on, so that a failure leaves the fitted one whole."""
        state = self._state
        if len(state.counts) != self._n_machines(len(state.weights)) or state.standardize != self.standardize:
            raise ValueError("Training cannot go on with another multiclass or standardize: fit a new model.")
        return state.copy(rows.is_sparse and (together or state.joint))

    def _n_machines(self, n_outputs: int) -> int:
        return n_outputs if self.multiclass == "ovr" else 1

    def _patience(self, rows: Rows, state: PerceptronState) -> tuple[int, int]:
        if not isinstance(self.n_iter_no_change, str):
            return (self.n_iter_no_change or self.max_iter + 1,) * 2
        # Counts of updates are noisy on few rows. A joint model gets no proof that going on will pay.
        n_rivals = min(len(state.weights) - 1, 30) if state.joint else 1
        return max(5, 10_000 * n_rivals // rows.n_active()), max(5, 300_000 * state.joint // rows.n_active())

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
