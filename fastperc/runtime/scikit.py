"""All that fastperc uses of scikit-learn's private names. Look here first when a new release of it breaks a test."""

from functools import lru_cache
from typing import Any

from sklearn.utils._metadata_requests import SIMPLE_METHODS
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_parameter_constraints
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in
from sklearn.utils.validation import _check_method_params as check_method_params
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "HasMethods",
    "Interval",
    "StrOptions",
    "check_feature_names_in",
    "check_method_params",
    "check_parameters",
    "metadata_requests",
    "num_samples",
    "transform_output",
]

_SCALARS = frozenset([bool, int, float, str, type(None)])


def check_parameters(estimator: Any) -> None:
    """scikit-learn's check, which is slow, so a scalar or a tuple of sizes that has passed is not checked again."""
    kind, attributes = estimator.__class__, vars(estimator)
    for name in kind._parameter_constraints:
        if name in attributes:
            value = attributes[name]
            is_plain = type(value) in _SCALARS or (type(value) is tuple and all(type(size) is int for size in value))
            (_check_plain if is_plain else _check_parameter)(kind, name, value)


def _check_parameter(kind: Any, name: str, value: Any) -> None:
    validate_parameter_constraints(kind._parameter_constraints, {name: value}, kind.__name__)


_check_plain = lru_cache(1024, typed=True)(_check_parameter)


def transform_output(estimator: Any) -> str | None:
    """What `set_output` was told."""
    return vars(estimator).get("_sklearn_output_config", {}).get("transform")


def metadata_requests(estimator: Any) -> dict[str, dict[str, Any]]:
    """By method, what `set_<method>_request` was told."""
    request = vars(estimator).get("_metadata_request")
    by_method = {method: getattr(request, method).requests for method in SIMPLE_METHODS if request is not None}
    told = {
        method: {name: alias for name, alias in requests.items() if alias is not None}
        for method, requests in by_method.items()
    }
    return {method: requests for method, requests in told.items() if requests}
