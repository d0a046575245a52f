"""The plain Rprop networks."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastperc.network.estimators.base import NetworkEstimator, Targets, dense_layers
from fastperc.network.estimators.classifier import ClassNetwork
from fastperc.network.estimators.regressor import LOSS_PARAMETERS, NumberNetwork
from fastperc.network.layers.activations import ACTIVATIONS
from fastperc.network.layers.base import Layer
from fastperc.network.training.decay import CrossValidated
from fastperc.network.training.full_batch import FullBatch
from fastperc.network.training.optimisers import RpropOptimiser
from fastperc.network.training.rprop import VARIANTS
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Solver, Task
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, NON_NEGATIVE, POSITIVE, one_of


@dataclass(eq=False, repr=False)
class RpropNetwork(NetworkEstimator):
    hidden_layer_sizes: Any = (64,)
    activation: str = "relu"
    _: KW_ONLY
    variant: str = "rprop+"
    step_init: float = 0.01
    max_iter: int = 1000
    n_iter_no_change: int | None = 20
    tol: float = 0.01

    _parameter_constraints = {
        **NetworkEstimator._parameter_constraints,
        "hidden_layer_sizes": ["array-like", *COUNT],
        "activation": one_of(*ACTIVATIONS),
        "variant": one_of(*VARIANTS),
        "step_init": POSITIVE,
        "n_iter_no_change": [*COUNT, None],
        "tol": NON_NEGATIVE,
    }

    def _hidden_layers(self) -> tuple[Layer, ...]:
        return dense_layers(self.hidden_layer_sizes, self.activation)

    def _solver(self, task: Task, targets: Targets) -> Solver:
        stopping = Stopping(self.max_iter, self.n_iter_no_change, *targets.tolerances(self.tol))
        return CrossValidated(FullBatch(RpropOptimiser(self.variant, self.step_init), stopping))

    def _expects_convergence(self) -> bool:
        return self.n_iter_no_change is not None


@dataclass(eq=False, repr=False)
class RpropClassifier(ClassNetwork, RpropNetwork):
    """A multilayer perceptron with cross-entropy loss, trained on all rows at once with Rprop.

    y is a column of classes, or a matrix of 0 and 1 with a column for each label.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
        The units of each hidden layer; `()` is none.
    activation : {"relu", "tanh", "logistic", "identity", "silu", "gelu", "softplus"}
    alpha : float or "auto"
        Weight decay: `alpha / 2` times the squared weights is added to the loss summed over the rows.
        "auto" chooses it by the loss on held-out rows.
    cv : int, splitter, list of splits or None
        Which rows those are, as in scikit-learn. None holds out a sixth, and on small data several in turn.
    variant : {"rprop+", "rprop-", "irprop+", "irprop-"}
        See `Rprop`.
    step_init : float
        Each weight's first step.
    max_iter : int
        The most epochs. An epoch is one pass over the rows and one step.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, watch their loss, and return the weights where it was lowest.
    validation_fraction : float
    n_iter_no_change : int or None
        Stop after this many epochs in which the watched loss has not fallen by the share `tol`. None never does.
    tol : float
    standardize : bool
        Fit `scaler_` to the inputs. Otherwise the first layer reads X as it is.
    precision : {"full", "bfloat16"}
        Of the products in training. "bfloat16" is faster for float32 rows on a CPU that has it.
    class_weight : dict, "balanced" or None
    warm_start : bool
        Let `fit` go on from the previous one, with its scaling and step sizes.
    n_jobs, random_state, verbose
        As in scikit-learn. `n_jobs` never changes the result.

    Attributes
    ----------
    coefs_, intercepts_ : lists of read-only float64 arrays
        By layer, as in scikit-learn. Two classes have one logistic output.
    classes_, scaler_
    alpha_ : float
        The decay that was used.
    loss_ : float
        The mean loss of the returned weights on the training rows, without the decay.
    n_iter_, best_iter_ : int
        The epochs run, and the one whose weights were returned.
    stop_reason_ : {"converged", "early_stopping", "max_iter"}
    history_ : structured array of shape (n_iter_,)
        `loss` and `validation_loss` after each epoch; the latter is NaN without validation rows.
    """

    _parameter_constraints = {**RpropNetwork._parameter_constraints, "class_weight": CLASS_WEIGHT}


@dataclass(eq=False, repr=False)
class RpropRegressor(NumberNetwork, RpropNetwork):
    """A multilayer perceptron for one or several numeric targets, trained on all rows at once with Rprop.

    Parameters and attributes are those of `RpropClassifier`, less the classes, with the losses of `MLPRegressor`.
    `loss_` and `history_` are in the units of y, summed over its columns and averaged over the rows.
    """

    _parameter_constraints = RpropNetwork._parameter_constraints | LOSS_PARAMETERS
