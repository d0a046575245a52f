"""Multilayer perceptrons with the parameters of scikit-learn's."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastperc.network.estimators.base import dense_layers
from fastperc.network.estimators.batch import AUTO, BELOW_ONE, BatchNetwork
from fastperc.network.estimators.classifier import ClassNetwork
from fastperc.network.estimators.regressor import LOSS_PARAMETERS, NumberNetwork
from fastperc.network.estimators.solvers import given
from fastperc.network.layers.activations import ACTIVATIONS
from fastperc.network.layers.base import Layer
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, one_of

HIDDEN_LAYERS = (64, 64)
SURROGATE = (16, 16), "gelu"  # for Levenberg-Marquardt
STACK: dict[str, list[Any]] = {
    "hidden_layer_sizes": ["array-like", *COUNT],
    "activation": one_of(*ACTIVATIONS),
    "dropout": BELOW_ONE,
}


@dataclass(eq=False, repr=False)
class MLPClassifier(ClassNetwork, BatchNetwork):
    """A multilayer perceptron with cross-entropy loss, in place of scikit-learn's.

    y is a column of classes, or a matrix of 0 and 1 with a column for each label. All parameters of scikit-learn's
    class have their meaning, and docs/switching.md lists the other defaults. "auto" chooses from the data.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
    activation : {"relu", "tanh", "logistic", "identity", "silu", "gelu", "softplus"}
    solver : {"auto", "adam", "sgd", "rprop", "lbfgs"}
        "auto" is Adam.
    alpha : float or "auto"
        `alpha / 2` times the squared weights is added to the loss summed over a batch. With "auto", held-out rows
        keep the network from overfitting: they choose the number of steps, or for Rprop and L-BFGS that penalty.
    cv : int, splitter, list of splits or None
        Which rows those are, as in scikit-learn; for rows in time order, a `TimeSeriesSplit`. None holds out a sixth,
        and on small data several in turn.
    batch_size, learning_rate, learning_rate_init, max_iter, tol, n_iter_no_change
        Left at "auto", Adam runs a planned number of steps, at most `max_iter` epochs, while its rate rises and falls
        to zero. Given a rate, a schedule or a stopping rule, it runs at a steady rate until the loss stalls.
        `n_iter_no_change=None` runs exactly `max_iter` epochs.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, and stop when their score stalls.
    beta_1, beta_2, epsilon : float
        Adam's decay of the mean gradient and of its mean square, and the least divisor.
    momentum, nesterovs_momentum, power_t
        SGD's momentum, whether it looks ahead, and the exponent of `learning_rate="invscaling"`.
    shuffle : bool
        Whether each epoch takes the rows in a new order.
    max_fun : int
        The most passes over the rows that L-BFGS may take.
    dropout : float
        The share of each hidden layer's values that are zeroed in training.
    class_weight : dict, "balanced" or None
    standardize : bool
        Fit `scaler_` to the inputs. Otherwise the first layer reads X as it is.
    precision : {"full", "bfloat16"}
        Of the products in training. "bfloat16" is faster for float32 rows on a CPU that has it.
    warm_start : bool
        Let `fit` go on from the fitted weights.
    n_jobs : int or None
        It never changes the result.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    coefs_, intercepts_, classes_, loss_curve_, best_loss_, validation_scores_, best_validation_score_, t_, n_iter_,
    n_layers_, n_outputs_, out_activation_
        As in scikit-learn, except that losses leave out the decay.
    loss_ : float
        The mean loss of the returned weights on the training rows.
    scaler_ : Scaler
        `coefs_` apply to `scaler_.shrink(X)`, which is X unless a column has far values.
    solver_, alpha_
        Those that were used. After a planned run, "auto" reports its decay apart from the loss, as in AdamW.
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

    loss = "log_loss"  # scikit-learn's class has this attribute
    _parameter_constraints = BatchNetwork._parameter_constraints | STACK | {"class_weight": CLASS_WEIGHT}

    def _hidden_layers(self) -> tuple[Layer, ...]:
        return dense_layers(self.hidden_layer_sizes, self.activation, self.dropout)


@dataclass(eq=False, repr=False)
class MLPRegressor(NumberNetwork, BatchNetwork):
    """A multilayer perceptron for one or several numeric targets, in place of scikit-learn's.

    Targets are standardised inside the model; `coefs_` and the losses are in their own units. The parameters and
    attributes are those of `MLPClassifier`, less the classes, and these:

    Parameters
    ----------
    hidden_layer_sizes, activation
        "auto" is (64, 64) and "relu", or for `solver="lm"` (16, 16) and "gelu".
    solver : {"auto", "adam", "sgd", "rprop", "lbfgs", "lm"}
        "lm" is Levenberg-Marquardt, for precise fits of smooth functions by squared error, with up to 3,000 weights.
    loss : {"squared_error", "huber", "absolute_error", "quantile", "poisson", "tweedie", "gamma"} or function
        All but "quantile" are halved, as in scikit-learn. "absolute_error" predicts the median, and the last three a
        positive mean. A function is `@njit`, takes one row's `(outputs, targets, derivatives)` in the units of y,
        fills in the last and returns the loss.
    quantile : float
        The share of the targets that lie below the predictions of `loss="quantile"`.
    delta : float
        The error from which `loss="huber"` is linear, in standard deviations of the targets with their gaps shrunk.
    power : float
        For `loss="tweedie"`, the variance grows like the mean to this power, which lies between 1 and 2.
    """

    loss: Any = "squared_error"
    hidden_layer_sizes: Any = "auto"
    activation: str = "auto"
    _: KW_ONLY
    dropout: float = 0.0

    _parameter_constraints = (
        BatchNetwork._parameter_constraints
        | STACK
        | LOSS_PARAMETERS
        | {name: [*STACK[name], *AUTO] for name in ("hidden_layer_sizes", "activation")}
    )

    def _hidden_layers(self) -> tuple[Layer, ...]:
        sizes, activation = SURROGATE if self.solver == "lm" else (HIDDEN_LAYERS, "relu")
        return dense_layers(given(self.hidden_layer_sizes, sizes), given(self.activation, activation), self.dropout)
