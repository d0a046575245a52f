"""`_to_file` and `_from_file` for the steps of scikit-learn that a file can hold, through their public attributes."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from fastperc.runtime.saved import FLOATS, Saved

_STATISTICS = "mean", "var", "scale"  # None where the scaler was told to do without


def _scaler_to_file(scaler: Any) -> dict[str, Any]:
    return {name: getattr(scaler, f"{name}_") for name in (*_STATISTICS, "n_samples_seen")}


def _scaler_from_file(scaler: Any, saved: Saved) -> None:
    for name in _STATISTICS:
        values = saved.value(name, np.ndarray | None)  # NaN for a column that was always missing
        if values is not None and values.shape != (scaler.n_features_in_,):
            raise ValueError(f"{name} should have an entry for each of {scaler.n_features_in_} columns")
        setattr(scaler, f"{name}_", values)
    scaler.n_samples_seen_ = saved.value("n_samples_seen", int | float | np.number | np.ndarray)


def _idf_to_file(step: Any) -> dict[str, Any]:
    return {"idf": step.idf_} if getattr(step, "use_idf", False) else {}


def _idf_from_file(step: Any, saved: Saved) -> None:
    if getattr(step, "use_idf", False):
        n_terms = len(step.vocabulary_) if isinstance(step, TfidfVectorizer) else step.n_features_in_
        step.idf_ = saved.array("idf", (n_terms,), FLOATS)


def _vocabulary_to_file(vectorizer: Any) -> dict[str, Any]:
    return {"terms": vectorizer.get_feature_names_out().tolist(), **_idf_to_file(vectorizer)}


def _vocabulary_from_file(vectorizer: Any, saved: Saved) -> None:
    # A fit on an empty text is the public way to set up a vectoriser's inner parts.
    given = vectorizer.get_params()
    vectorizer.set_params(vocabulary=saved.value("terms", list), input="content", lowercase=False, stop_words=None)
    vectorizer.fit([""])
    _idf_from_file(vectorizer, saved)
    vectorizer.set_params(**given).fixed_vocabulary_ = given["vocabulary"] is not None


STEPS: dict[type, tuple[Any, Any]] = {
    StandardScaler: (_scaler_to_file, _scaler_from_file),
    CountVectorizer: (_vocabulary_to_file, _vocabulary_from_file),
    TfidfVectorizer: (_vocabulary_to_file, _vocabulary_from_file),
    TfidfTransformer: (_idf_to_file, _idf_from_file),
    HashingVectorizer: (lambda _: {}, lambda *_: None),
}
