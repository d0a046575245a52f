"""A network's losses. Each names its kernel, says what the outputs mean, and takes targets to the units it wants."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network import losses as compiled

NO_SPREAD = 2.0**-63  # of a constant target: no prediction will show it
LOSSES: dict[str, type["Loss"]] = {}  # by their names in a file


@dataclass(frozen=True)
class Loss:
    """The answers here are those for numbers. An output stands for `link(output * spread + mean)`."""

    setting: float = 0.0
    name: ClassVar[str]
    score: ClassVar[str | None] = "r2"  # that early stopping watches; None is the loss itself
    compiled_as: ClassVar[tuple[Any]]  # in a tuple, since a kernel would bind like a method
    link: ClassVar[str] = "identity"  # one of `kernels.serving.packed.LINKS`
    is_robust: ClassVar[bool] = False  # whether far targets must not set the spread

    def __init_subclass__(cls, name: str = "", kernel: Any = None) -> None:
        if name:
            cls.name, cls.compiled_as, LOSSES[name] = name, (kernel,), cls

    @property
    def kernel(self) -> Any:
        return self.compiled_as[0]

    def check(self, y: np.ndarray) -> None:
        """Refuse targets that it cannot fit."""

    def units(self, mean: np.ndarray, variance: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """The `mean` and `spread` that suit targets with these moments."""
        return mean, np.where(variance > 0, np.sqrt(variance), NO_SPREAD)

    def prepared(self, y: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """The targets as its kernel takes them."""
        return (y - mean) / spread

    def settings(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Its kernel's, with a row for each output."""
        return np.full((mean.size, 1), self.setting, float)

    def factors(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """What turns the kernel's loss of each output into the units of y."""
        return spread**2


@dataclass(frozen=True)
class Squared(Loss, name="squared", kernel=compiled.SQUARED):
    """Half the squared error."""


@dataclass(frozen=True)
class Huber(Loss, name="huber", kernel=compiled.HUBER):
    """Squared error up to `setting` spreads, and linear beyond."""

    setting: float = 1.0
    is_robust: ClassVar[bool] = True
    score: ClassVar[None] = None


@dataclass(frozen=True)
class Quantile(Loss, name="quantile", kernel=compiled.QUANTILE):
    """The pinball loss."""

    setting: float = 0.5
    is_robust: ClassVar[bool] = True
    score: ClassVar[None] = None

    def factors(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return spread


@dataclass(frozen=True)
class Tweedie(Loss, name="tweedie", kernel=compiled.TWEEDIE):
    """Half the deviance, where the variance grows like the mean to the power `setting`. Outputs are logarithms."""

    setting: float = 1.5
    link: ClassVar[str] = "exp"

    def check(self, y: np.ndarray) -> None:
        if y.min() < 0:
            raise ValueError(f'y has negative values, which loss="{self.name}" cannot fit.')

    def units(self, mean: np.ndarray, variance: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        mean = mean + NO_SPREAD
        return np.log(mean), np.clip(np.sqrt(variance) / mean, 3 * np.sqrt(np.finfo(dtype).eps), 1)

    def prepared(self, y: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return (y + NO_SPREAD * (mean <= np.log(NO_SPREAD))) * np.exp(-mean)  # mere zeros so far are met

    def settings(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.column_stack([spread, np.full(mean.size, self.setting)])

    def factors(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.exp(mean * (2 - self.setting)) * spread**2


@dataclass(frozen=True)
class Poisson(Tweedie, name="poisson", kernel=compiled.POISSON):
    setting: float = 1.0


@dataclass(frozen=True)
class Gamma(Tweedie, name="gamma", kernel=compiled.GAMMA):
    setting: float = 2.0

    def check(self, y: np.ndarray) -> None:
        if y.min() <= 0:
            raise ValueError('y has values of 0 or less, which loss="gamma" cannot fit. "tweedie" takes zeros.')


@dataclass(frozen=True)
class ByFunction(Loss, name="function", kernel=compiled.by_function):
    """A user's function of one row. Training divides it by `setting`, the usual size of its derivatives."""

    setting: float = field(default=1.0, compare=False)
    function: Any = field(default=None, compare=False)  # None in a model that was loaded
    score: ClassVar[None] = None

    def prepared(self, y: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return y

    def settings(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        columns = np.broadcast_arrays(compiled.function_address(self.function), mean, spread, self.setting)
        return np.column_stack(columns)

    def factors(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.full(mean.size, self.setting)

    def sized_for(self, y: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> "ByFunction":
        """For a model that predicts the `mean` of the targets y."""
        compiled.function_address(self.function)
        derivatives = np.zeros(y.shape)
        for targets, own in zip(y, derivatives, strict=True):
            self.function(mean.copy(), targets.copy(), own)
        size = float(np.sqrt(np.mean(np.square(derivatives * spread))))
        return ByFunction(size if 0 < size < np.inf else 1.0, self.function)


@dataclass(frozen=True)
class UnsavedFunction:
    """Stands for a user's function among the parameters of a model that was loaded."""

    name: str

    def __call__(self, *_: Any) -> None:
        raise TypeError(f"A file holds no code, so {self.name} was not loaded.")


@dataclass(frozen=True)
class Softmax(Loss, name="softmax", kernel=compiled.softmax):
    """Cross-entropy, for classes that are numbered from 0."""

    link: ClassVar[str] = "softmax"
    score: ClassVar[str] = "accuracy"

    def prepared(self, y: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return y


@dataclass(frozen=True)
class Bernoulli(Softmax, name="bernoulli", kernel=compiled.BERNOULLI):
    """For two classes, with one output: the log-odds of the second."""


@dataclass(frozen=True)
class Labels(Softmax, name="labels", kernel=compiled.BERNOULLI):
    """For a column of 0 and 1 for each label."""

    link: ClassVar[str] = "logistic"


def loss_for(loss: Any, setting: float | None = None) -> Loss:
    """From a name or a function."""
    if callable(loss):
        if not hasattr(loss, "overloads"):
            raise TypeError(f"A loss function must be compiled with numba.njit, which {loss!r} is not.")
        return ByFunction(function=loss)
    if loss not in LOSSES.keys() - {"function"}:
        raise ValueError(f"loss must be an @njit function or one of {sorted(LOSSES.keys() - {'function'})}.")
    return LOSSES[loss]() if setting is None else LOSSES[loss](float(setting))
