"""What happens around every `fit`."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils import check_random_state

from fastperc.runtime.scikit import check_parameters

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Check the parameters, and put the estimator back as it was if `fit` fails or is interrupted.

    `fit` must rebind fitted attributes, never change their arrays in place.
    """

    @wraps(fit)
    def guarded(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        check_parameters(estimator)
        before = vars(estimator).copy()
        try:
            return fit(estimator, *args, **kwargs)
        except MemoryError as error:
            estimator.__dict__ = before
            raise ValueError(f"{type(estimator).__name__} is too large for the memory at this size: {error}") from error
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Method, guarded)


def draw_seed(random_state: Any) -> int:
    """The seed for a counter-based generator. An int is used as it is: seeding a `RandomState` is slow."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
