"""Taking an estimator apart into plain values, and building it from them."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

import fastperc
from fastperc.persistence.scikit_steps import STEPS
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import check_parameters, metadata_requests, transform_output

_CLASSES = [getattr(fastperc, name) for name in fastperc.__all__ if name[0].isupper()]
_OURS = [kind for kind in _CLASSES if hasattr(kind, "_to_file")]
ESTIMATORS = {kind.__name__: kind for kind in (*_OURS, *STEPS, Pipeline)}


class Description(NamedTuple):
    parameters: dict[str, Any]
    fitted: dict[str, Any]  # empty before a fit
    output: dict[str, Any]  # the arguments of `set_output`
    requests: dict[str, Any]  # by method, the arguments of `set_<method>_request`


def _file_methods(kind: Any) -> tuple[Any, Any]:
    return STEPS.get(kind) or (kind._to_file, kind._from_file)


def describe(model: Any) -> Description:
    attributes, fitted = vars(model), {}
    if any(name.endswith("_") and not name.startswith("_") for name in attributes):
        fitted = {name[:-1]: attributes[name] for name in ("n_features_in_", "feature_names_in_") if name in attributes}
        fitted |= {"origin": model._origin} if "_origin" in attributes else {}
        fitted |= _file_methods(type(model))[0](model)
    output = {"transform": container} if (container := transform_output(model)) else {}
    return Description(model.get_params(deep=False), fitted, output, metadata_requests(model))


def build(name: str, description: Description) -> Any:
    model = ESTIMATORS[name](**description.parameters)
    check_parameters(model)
    if isinstance(model, Pipeline) and model.memory is not None:
        raise ValueError("a Pipeline must have memory=None, since its cache holds pickles")
    if description.fitted:
        _restore(model, Saved(description.fitted))
    if description.output:
        model.set_output(**description.output)
    with config_context(enable_metadata_routing=True):
        for method, requests in description.requests.items():
            getattr(model, f"set_{method}_request")(**requests)
    return model


def _restore(model: Any, saved: Saved) -> None:
    if "n_features_in" in saved:
        model.n_features_in_ = saved.count("n_features_in")
    if "feature_names_in" in saved:
        model.feature_names_in_ = saved.array("feature_names_in", (model.n_features_in_,), np.object_)
    if "origin" in saved:
        model._origin = saved.count("origin")
    _file_methods(type(model))[1](model, saved)
    if saved.unread:
        raise ValueError(f"{type(model).__name__} has no entries {sorted(saved.unread)}")
