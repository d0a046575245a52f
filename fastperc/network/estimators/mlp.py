"""Multilayer perceptrons with the parameters of scikit-learn's."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from fastperc.data.targets import stream_classes
from fastperc.kernels.network.layers.activations import ACTIVATIONS
from fastperc.network.estimators.base import dense_layers
from fastperc.network.estimators.classifier import ClassNetwork
from fastperc.network.estimators.recipe import BELOW_ONE
from fastperc.network.estimators.regressor import NumberNetwork
from fastperc.network.estimators.stream import BatchNetwork, takes_batches
from fastperc.network.layers.base import Layer
from fastperc.network.rescaling import Loss
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, FRACTION, one_of

LOSSES = {"squared_error": "squared", "poisson": "poisson", "absolute_error": "quantile", "quantile": "quantile"}
HIDDEN_LAYERS = (64, 64)
STACK = {"hidden_layer_sizes": ["array-like", *COUNT], "activation": one_of(*ACTIVATIONS), "dropout": BELOW_ONE}


class BatchClassifier(ClassNetwork, BatchNetwork):
    loss = "log_loss"  # scikit-learn's class has this attribute
    _parameter_constraints = {**BatchNetwork._parameter_constraints, "class_weight": CLASS_WEIGHT}

    @available_if(takes_batches)
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Learn from each of these rows once. The first call needs all the `classes` that will ever come."""
        self.classes_ = stream_classes(self, classes)
        return self._learn_batch(X, y, sample_weight)


class BatchRegressor(NumberNetwork, BatchNetwork):
    loss: str
    quantile: float
    _parameter_constraints = {**BatchNetwork._parameter_constraints, "loss": one_of(*LOSSES), "quantile": FRACTION}

    def _loss(self) -> Loss:
        return Loss(LOSSES[self.loss], self.quantile if self.loss == "quantile" else 0.5)

    @available_if(takes_batches)
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once."""
        return self._learn_batch(X, y, sample_weight)


def _stack(model: "MLPClassifier | MLPRegressor") -> tuple[Layer, ...]:
    return dense_layers(model.hidden_layer_sizes, model.activation, model.dropout)


@dataclass(eq=False, repr=False)
class MLPClassifier(BatchClassifier):
    """A multilayer perceptron with cross-entropy loss, in place of scikit-learn's.

    y is a column of classes, or a matrix of 0 and 1 with a column for each label. All parameters of scikit-learn's
    class have their meaning; those listed here are new, or have another default. "auto" chooses from the data.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
    solver : {"auto", "rprop", "adam", "sgd", "lbfgs"}
        "auto" is Rprop on all rows at once for small data, and else Adam.
    alpha : float or "auto"
        `alpha / 2` times the squared weights is added to the loss summed over a batch. "auto" chooses it by the loss
        on held-out rows.
    batch_size, learning_rate, learning_rate_init, max_iter, tol, n_iter_no_change
        Left at "auto", Adam runs a planned number of epochs, at most `max_iter`, while its rate rises and falls to
        zero. Given a rate, a schedule or a stopping rule, it runs at a steady rate until the loss stalls.
        `n_iter_no_change=None` runs exactly `max_iter` epochs.
    beta_2 : float
    dropout : float
        The share of each hidden layer's values that are zeroed in training.
    class_weight : dict, "balanced" or None
    standardize : bool
        Rescale the inputs inside the model. `coefs_` apply to X as given either way.
    precision : {"full", "bfloat16"}
        Of the products in training. "bfloat16" is faster for float32 rows on a CPU that has it.
    n_jobs : int or None
        It never changes the result.

    Attributes
    ----------
    coefs_, intercepts_, classes_, loss_curve_, best_loss_, validation_scores_, best_validation_score_, t_, n_iter_,
    n_layers_, n_outputs_, out_activation_
        As in scikit-learn, except that losses leave out the decay.
    loss_ : float
        The mean loss of the returned weights on the training rows.
    solver_, alpha_
        Those that were used.
    stop_reason_ : {"converged", "early_stopping", "max_iter", "partial_fit"}
    best_iter_ : int
        The epoch whose weights were returned.
    history_ : structured array of shape (n_iter_,)
        `loss` and `validation_loss` in each epoch of the latest call.
    """

    hidden_layer_sizes: Any = HIDDEN_LAYERS
    activation: str = "relu"
    _: KW_ONLY
    dropout: float = 0.0

    _parameter_constraints = BatchClassifier._parameter_constraints | STACK
    _hidden_layers = _stack


@dataclass(eq=False, repr=False)
class MLPRegressor(BatchRegressor):
    """A multilayer perceptron for one or several numeric targets, in place of scikit-learn's.

    Targets are standardised inside the model; `coefs_` and the losses are in their own units. The parameters and
    attributes are those of `MLPClassifier`, less the classes, and these:

    Parameters
    ----------
    loss : {"squared_error", "poisson", "absolute_error", "quantile"}
        All but "quantile" are halved, as in scikit-learn. "absolute_error" predicts the median.
    quantile : float
        The share of the targets that lie below the predictions of `loss="quantile"`.
    """

    loss: str = "squared_error"
    hidden_layer_sizes: Any = HIDDEN_LAYERS
    activation: str = "relu"
    _: KW_ONLY
    quantile: float = 0.5
    dropout: float = 0.0

    _parameter_constraints = BatchRegressor._parameter_constraints | STACK
    _hidden_layers = _stack
