"""Constraints on the parameters that estimators share, in the form of scikit-learn's `_parameter_constraints`."""

from numbers import Integral, Real
from typing import Any

from fastperc.runtime.scikit import Interval, StrOptions


def one_of(*names: str) -> list[Any]:
    return [StrOptions(set(names))]


NATURAL = [Interval(Integral, 0, None, closed="left")]
COUNT = [Interval(Integral, 1, None, closed="left")]
POSITIVE = [Interval(Real, 0, None, closed="neither")]
NON_NEGATIVE = [Interval(Real, 0, None, closed="left")]
FRACTION = [Interval(Real, 0, 1, closed="neither")]
CLASS_WEIGHT = [dict, *one_of("balanced"), None]
N_JOBS = [*COUNT, Interval(Integral, None, -1, closed="right"), None]
ITERATIVE = {"max_iter": COUNT, "n_jobs": N_JOBS, "random_state": ["random_state"], "verbose": ["verbose"]}
