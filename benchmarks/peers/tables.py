"""Boosted trees under their defaults, on one thread, for frames whose text columns have the category dtype."""

import numpy as np
from sklearn.base import is_classifier


def with_categories(frame):
    """Under plain names. A missing category is one of its own, since CatBoost takes none."""
    texts = frame.select_dtypes(exclude=["number", "bool"]).fillna("").astype(str).astype("category")
    return frame.assign(**texts).set_axis([f"x{number}" for number in range(frame.shape[1])], axis="columns")


def lightgbm(is_classes, seed=0, **parameters):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if is_classes else LGBMRegressor)(n_jobs=1, random_state=seed, verbose=-1, **parameters)


def catboost(is_classes, seed=0):
    from catboost import CatBoostClassifier, CatBoostRegressor

    class WithCategories(CatBoostClassifier if is_classes else CatBoostRegressor):
        def fit(self, X, y):
            return super().fit(X, y, cat_features=list(X.select_dtypes("category")))

    return WithCategories(thread_count=1, random_seed=seed, verbose=False, allow_writing_files=False)


def lightgbm_answers(job):
    """Its own model. Explanations are its TreeSHAP, and an interval is two more models for the quantiles."""
    X, y, asked = job.X[:2000], job.y[:2000], job.asked
    if job.call == "predict_interval":
        ends = [lightgbm(False, objective="quantile", alpha=level).fit(X, y) for level in (0.05, 0.95)]
        return lambda: np.column_stack([end.predict(asked) for end in ends])
    model = lightgbm(is_classifier(job.model)).fit(X, y)
    if job.call == "explain":
        return lambda: model.predict(asked, pred_contrib=True)
    return (lambda: np.log(model.predict_proba(asked))) if job.call == "predict_log_proba" else job.asking(model)


def lightgbm_row(job):
    """Its booster on a row whose categories are numbered already, which is its fastest call."""
    booster = lightgbm(is_classifier(job.model)).fit(job.X[:2000], job.y[:2000]).booster_
    row = job.asked.apply(lambda column: column.cat.codes if column.dtype == "category" else column).to_numpy(float)
    return lambda: booster.predict(row, num_threads=1)
