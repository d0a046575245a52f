"""Choosing how many hidden layers and units a network needs."""

import warnings
from dataclasses import KW_ONLY, dataclass
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import rankdata
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fastperc.data.checks import check_weight
from fastperc.data.inputs import require_y
from fastperc.data.targets import check_classes
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import COUNT, N_JOBS, NATURAL
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import HasMethods, check_method_params, num_samples
from fastperc.runtime.threads import run_tasks

SIZES = "hidden_layer_sizes"
HOPELESS = 3  # standard errors behind the leader


class _Metadata(NamedTuple):
    """The keyword arguments of the estimator's `fit`, of the scorer and of the splitter."""

    fit: dict[str, Any]
    score: dict[str, Any]
    split: dict[str, Any]


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _candidates(max_layers: int, max_units: int) -> list[tuple[int, ...]]:
    widths = sorted({min(2**power, max_units) for power in range(1, int(max_units).bit_length() + 1)})
    return [(), *((units,) * depth for depth, units in product(range(1, max_layers + 1), widths))]


def _network_of(estimator: Any) -> tuple[Any, str]:
    """The network, which ends any pipeline, and the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return estimator, ""
    name, last = estimator.steps[-1]
    network, prefix = _network_of(last)
    return network, f"{name}__{prefix}"


def _with_parameters(estimator: Any, name: str, value: Any, only_unset: bool = False) -> Any:
    """`estimator`, with every parameter called `name` set, at any depth."""
    keys = [
        key
        for key, now in estimator.get_params().items()
        if key.split("__")[-1] == name and not (only_unset and now is not None)
    ]
    return estimator.set_params(**dict.fromkeys(keys, value))


def _some(X: Any, y: Any, params: dict[str, Any], rows: np.ndarray) -> tuple[Any, Any, dict[str, Any]]:
    return _safe_indexing(X, rows), _safe_indexing(y, rows), check_method_params(X, params, rows)


def _for_splitters(y: Any) -> Any:
    """Labels that scikit-learn does not know, such as date objects, become the numbers of their classes."""
    labels = np.asarray(y)
    is_foreign = labels.dtype.kind == "T" or (labels.dtype.kind == "O" and set(map(type, labels.flat)) != {str})
    if labels.ndim != 1 or not is_foreign:
        return y
    check_classes(labels)
    return np.unique(labels, return_inverse=True)[1]


def _settle_decay(template: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
    """Where `alpha="auto"` searches for a penalty, let one fit make that choice for all candidates."""
    network = _network_of(template)[0]
    settings = network.get_params()
    if settings.get("alpha") == "auto" and settings.get("solver", "rprop") in ("rprop", "lbfgs"):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pilot = _network_of(clone(template).fit(X, y, **fit_params))[0]
        network.set_params(alpha=pilot.alpha_)


def _standard_error(scores: np.ndarray, overlap: float = 0) -> np.ndarray:
    """Of the mean of each row, over the folds that it ran.

    Folds share training rows, so their scores agree more than fresh samples would. The corrected resampled estimate
    makes up for that with `overlap`, the ratio of test rows to training rows.
    """
    n_folds = np.isfinite(scores).sum(axis=1)
    return np.nanstd(scores, axis=1) * np.sqrt((1 + n_folds * overlap) / np.maximum(n_folds - 1, 1))


@dataclass(eq=False, repr=False)
class TopologySearch(MetaEstimatorMixin, BaseEstimator):
    """Cross-validates networks from no hidden layer upward, and picks the smallest that is as good as the best.

    Candidates have 1 to `max_layers` hidden layers of equal width, 2, 4, 8 and so on up to `max_units`. They run fold
    by fold, one to a core, and from the second fold on those far behind the leader drop out. Of the finishers, the one
    with the fewest weights within one standard error of the best is refitted on all rows.

    Parameters
    ----------
    estimator : an Rprop network or an MLP, or a pipeline that ends in one
        If Rprop or L-BFGS is to choose its `alpha`, one fit does that for all candidates.
    max_layers, max_units : int
    cv : int, splitter or iterable of splits
        A number means shuffled folds, stratified for a classifier.
    scoring : str, callable or None
    n_jobs, random_state, verbose
        `random_state` seeds the folds, and any step that has no seed of its own.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_index_
        Of the network that was picked.
    cv_results_ : dict of arrays with an entry for each candidate
        `params`, `n_weights`, `n_folds`, `mean_test_score`, `std_test_score`, `sem_test_score`, `rank_test_score` and
        `split<k>_test_score`, which is NaN after a candidate has dropped out.
    """

    estimator: Any
    _: KW_ONLY
    max_layers: int = 2
    max_units: int = 64
    cv: Any = 5
    scoring: Any = None
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    # The search passes these on and has no requests of its own.
    __metadata_request__fit = {"sample_weight": UNUSED, "groups": UNUSED}
    __metadata_request__score = {"sample_weight": UNUSED}

    _parameter_constraints = {
        "estimator": [HasMethods(["fit"])],
        "max_layers": NATURAL,
        "max_units": COUNT,
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Search, then refit.

        `sample_weight` counts in training and in the scores, `groups` goes to the splitter and the network, and
        `params` to the estimator's `fit`. With metadata routing on, each goes where it was requested.
        """
        network, prefix = _network_of(self.estimator)
        if not hasattr(network, "get_params") or SIZES not in network.get_params():
            raise ValueError(f"estimator must be a network with {SIZES}, or a pipeline that ends in one.")
        require_y(self, y)
        X, y, groups = indexable(X, y, groups)
        weight = None if sample_weight is None else check_weight(sample_weight, num_samples(X))
        metadata = self._route(_given(sample_weight=weight), _given(groups=groups), params)
        strata = _for_splitters(y) if is_classifier(network) else y
        type_of_target(strata, "y", raise_unknown=True)  # or scoring would fail, obscurely and after the first fit
        seed = draw_seed(self.random_state)
        template = _with_parameters(clone(self.estimator), "random_state", seed, only_unset=True)
        _settle_decay(template, X, y, metadata.fit)
        choices = [{prefix + SIZES: sizes} for sizes in _candidates(self.max_layers, self.max_units)]
        models = [clone(template).set_params(**choice) for choice in choices]

        splitter = check_cv(self.cv, strata, classifier=is_classifier(template))
        if self.cv is None or isinstance(self.cv, Integral):
            splitter = type(splitter)(splitter.n_splits, shuffle=True, random_state=seed)  # tables often come sorted
        splits = list(splitter.split(X, strata, **metadata.split))
        if not splits:
            raise ValueError("cv gives no splits. A generator gives them only once: pass a list or a splitter.")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            scores, n_weights = self._race(models, X, y, metadata, splits)

        n_folds, means = np.isfinite(scores).sum(axis=1), np.nanmean(scores, axis=1)
        errors = _standard_error(scores, overlap=sum(len(test) / len(train) for train, test in splits) / len(splits))
        finished = np.where(n_folds == scores.shape[1], means, -np.inf)
        good = np.flatnonzero(finished >= finished.max() - errors[finished.argmax()])
        self.best_index_ = int(good[n_weights[good].argmin()])
        self.best_params_, self.best_score_ = choices[self.best_index_], float(means[self.best_index_])
        self.cv_results_ = {
            "params": choices,
            "n_weights": n_weights,
            "n_folds": n_folds,
            "mean_test_score": means,
            "std_test_score": np.nanstd(scores, axis=1),
            "sem_test_score": errors,
            "rank_test_score": rankdata(-finished, method="min"),
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        }
        self.best_estimator_ = models[self.best_index_].fit(X, y, **metadata.fit)
        return self

    def _route(self, weighting: dict[str, Any], grouping: dict[str, Any], params: dict[str, Any]) -> _Metadata:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **weighting, **grouping, **params)
            return _Metadata(routed.estimator.fit, routed.scorer.score, routed.splitter.split)
        network, prefix = _network_of(self.estimator)
        passed_on = weighting | (grouping if has_fit_parameter(network, "groups") else {})
        return _Metadata({prefix + name: value for name, value in passed_on.items()} | params, weighting, grouping)

    def _race(
        self, models: list[Any], X: Any, y: Any, metadata: _Metadata, splits: list[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """(candidates, folds) scores, and each candidate's count of weights."""
        config, scorer = get_config(), check_scoring(self.estimator, self.scoring)
        scores, n_weights = np.full((len(models), len(splits)), np.nan), np.zeros(len(models), int)
        running = np.arange(len(models))[::-1]  # the slowest first, so that no core ends up waiting for one

        def run_fold(fold: int, candidates: np.ndarray) -> None:
            X_train, y_train, fit_params = _some(X, y, metadata.fit, splits[fold][0])
            X_test, y_test, score_params = _some(X, y, metadata.score, splits[fold][1])

            def run(number: int) -> None:
                candidate = candidates[number]
                with config_context(**config):  # each thread has a configuration of its own
                    model = _with_parameters(clone(models[candidate]), "n_jobs", 1).fit(X_train, y_train, **fit_params)
                    scores[candidate, fold] = scorer(model, X_test, y_test, **score_params)
                n_weights[candidate] = sum(each.n_parameters for each in _network_of(model)[0]._model.layout.weighted)

            run_tasks(run, len(candidates), self.n_jobs)

        with Progress(self.verbose, len(splits), "best score", unit="fold") as progress:
            for fold in range(len(splits)):
                run_fold(fold, running)
                so_far = scores[running, : fold + 1]
                if not np.isfinite(so_far).all():
                    raise ValueError(f"The score of fold {fold} is not finite: use fewer folds or another scoring.")
                means, errors = so_far.mean(axis=1), _standard_error(so_far)
                progress.advance(1, means.max())
                if fold:  # a few folds tell little about one candidate's error, so those of all are pooled
                    running = running[means >= means.max() - HOPELESS * np.sqrt(np.mean(errors**2))]
        return scores, n_weights

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def predict(self, X: Any) -> np.ndarray:
        """Predict with the network that was picked."""
        return self._best().predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Its probability of each of `classes_`."""
        return self._best().predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Its score by `scoring`, which also gets `sample_weight` and `params`."""
        params |= _given(sample_weight=sample_weight)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params).scorer.score
        return check_scoring(self._best(), self.scoring)(self._best(), X, y, **params)

    def get_metadata_routing(self) -> MetadataRouter:
        """As in `GridSearchCV`."""
        scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=self)
            .add(estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
            .add(scorer=check_scoring(self.estimator, self.scoring), method_mapping=scoring)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    @property
    def classes_(self) -> np.ndarray:
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self._best().feature_names_in_

    def _to_file(self) -> dict[str, Any]:
        best = {"best_index": self.best_index_, "best_params": self.best_params_, "best_score": self.best_score_}
        return best | {"best_estimator": self.best_estimator_, "cv_results": self.cv_results_}

    def _from_file(self, saved: Saved) -> None:
        self.best_estimator_ = saved.value("best_estimator", BaseEstimator)
        self.cv_results_ = saved.value("cv_results", dict)
        self.best_index_, self.best_score_ = saved.count("best_index"), saved.value("best_score", float)
        self.best_params_ = saved.value("best_params", dict)
        if self.cv_results_["params"][self.best_index_] != self.best_params_:
            raise ValueError("best_params is not in cv_results")

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)
