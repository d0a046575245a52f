"""The rules that turn gradients into steps. Each names the arrays of its state, and hands them to its kernel."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.optimisers import Adam, Momentum
from fastperc.kernels.network.rprop import RpropState
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.layers.layout import Layout
from fastperc.network.training.rprop import step_rule


@dataclass
class OptimiserState:
    name: str
    arrays: dict[str, np.ndarray]  # each laid out like the parameters
    n_steps: int = 0
    objective: float = np.inf  # before the latest step

    def copy(self) -> "OptimiserState":
        arrays = {name: aligned_copy(array) for name, array in self.arrays.items()}
        return OptimiserState(self.name, arrays, self.n_steps, self.objective)


@dataclass(frozen=True)
class Optimiser:
    name: ClassVar[str]  # this and the names of the arrays are part of the file format
    array_dtypes: ClassVar[dict[str, Any]] = {}  # None is that of the parameters

    def start(self, layout: Layout) -> OptimiserState:
        return OptimiserState(self.name, {name: layout.zeros(dtype) for name, dtype in self.array_dtypes.items()})

    def state_for(self, layout: Layout, earlier: OptimiserState | None) -> OptimiserState:
        """One to change: a copy of `earlier` if that is of this kind, and else a new one."""
        return earlier.copy() if earlier and earlier.name == self.name else self.start(layout)

    def for_kernels(self, state: OptimiserState) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class RpropOptimiser(Optimiser):
    variant: str = "rprop+"
    step_init: float = 0.01
    name, array_dtypes = "rprop", {"steps": None, "signs": np.int8}

    def start(self, layout: Layout) -> OptimiserState:
        state = super().start(layout)
        state.arrays["steps"].fill(self.step_init)  # the padding never moves, since its derivative is 0
        return state

    def for_kernels(self, state: OptimiserState) -> RpropState:
        return RpropState(**state.arrays, rule=step_rule(self.variant), latest=np.array([state.objective, 0]))


@dataclass(frozen=True)
class AdamOptimiser(Optimiser):
    beta_1: float
    beta_2: float
    epsilon: float
    name, array_dtypes = "adam", {"means": None, "squares": None}

    def for_kernels(self, state: OptimiserState) -> Adam:
        return Adam(**state.arrays, beta_1=float(self.beta_1), beta_2=float(self.beta_2), epsilon=float(self.epsilon))


@dataclass(frozen=True)
class SgdOptimiser(Optimiser):
    momentum: float
    nesterov: bool
    name, array_dtypes = "sgd", {"velocity": None}

    def for_kernels(self, state: OptimiserState) -> Momentum:
        return Momentum(**state.arrays, momentum=float(self.momentum), nesterov=bool(self.nesterov))


@dataclass(frozen=True)
class LbfgsOptimiser(Optimiser):
    """SciPy keeps its state, for one fit."""

    name = "lbfgs"


@dataclass(frozen=True)
class MarquardtOptimiser(Optimiser):
    name = "lm"


OPTIMISERS: dict[str, type[Optimiser]] = {
    kind.name: kind for kind in (RpropOptimiser, AdamOptimiser, SgdOptimiser, LbfgsOptimiser, MarquardtOptimiser)
}
