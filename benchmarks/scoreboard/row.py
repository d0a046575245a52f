"""What a row is, and how it is measured.

Whatever cannot run here raises `NotImplementedError`, which asv takes for a skip: a call that this version of fastperc
lacks, data that is missing, or a peer that cannot take the input.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import fastperc
from benchmarks.measuring import race, timed
from benchmarks.scoreboard.inputs import Data

FITS = "fit", "fit_transform"
FIRST_ROWS = 2000  # what a model learns from before it predicts, or before a stream is timed
STREAM_CALLS = 50


class Model:
    """One of our estimators, by name. `note` tells it from others of that name."""

    def __init__(self, name, note="", /, *, encoded=False, **parameters):
        self.name, self.note, self.encoded, self.parameters = name, note, encoded, parameters

    def build(self, job):
        if not hasattr(fastperc, self.name):
            raise NotImplementedError(f"this version has no {self.name}")
        kind = getattr(fastperc, self.name)
        parameters = {key: it.build(job) if hasattr(it, "build") else it for key, it in self.parameters.items()}
        if not set(parameters) <= set(inspect.signature(kind).parameters):
            raise NotImplementedError(f"this version's {self.name} lacks a parameter")
        model = job.configured(kind(**parameters))
        if not hasattr(model, job.call) or (sparse.issparse(job.X) and not get_tags(model).input_tags.sparse):
            raise NotImplementedError(f"this version's {self.name} lacks the call or the input")
        return make_pipeline(fastperc.TableEncoder(), model) if self.encoded else model

    def prepare(self, job):
        return job.asking(job.model) if job.predicts else job.run_by(self.build(job))


@dataclass(frozen=True)
class Entrant:
    """Anything that does a job. `prepare(job)` is not timed, and returns the call that is."""

    name: str
    prepare: Callable[["Job"], Callable[[], Any]]
    note: str = ""


def peer(estimator, name=None):
    """An entrant from an estimator, or from a function of the job that returns one. It learns its own weights."""

    def prepare(job):
        return job.run_by(job.configured(estimator(job) if callable(estimator) else clone(estimator)))

    return Entrant(name or " ".join(repr(estimator).split()).removesuffix("()"), prepare)


@dataclass
class Job:
    """A row's call on one split of its data."""

    row: "Row"
    seed: int = 0
    n_jobs: int = 1
    most_rows: int | None = None

    def __post_init__(self):
        self.call, self.batch = self.row.call, self.row.data.batch
        self.X, self.X_test, self.y, self.y_test = (part[: self.most_rows] for part in self.row.data.load(self.seed))
        self.predicts = self.call not in (*FITS, "partial_fit")

    def configured(self, estimator):
        """With this job's seed and threads. scikit-learn's own estimators keep to one thread by default."""
        settings = {"random_state": self.seed}
        if not type(estimator).__module__.startswith("sklearn"):
            settings["n_jobs"] = self.n_jobs
        names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
        return estimator.set_params(**{name: settings[last] for name, last in names.items() if last in settings})

    @cached_property
    def model(self):
        """Ours, fitted. Peers that predict copy its weights."""
        return self.row.model.build(self).fit(self.X[:FIRST_ROWS], self.y[:FIRST_ROWS])

    @cached_property
    def asked(self):
        """The rows to predict."""
        return self.X if self.batch is None else self.X[: self.batch]

    @cached_property
    def stream(self):
        """(X, y) for each call of `partial_fit`."""
        starts = range(min(FIRST_ROWS, len(self.y) // 2), len(self.y), self.batch)[:STREAM_CALLS]
        return [(self.X[start : start + self.batch], self.y[start : start + self.batch]) for start in starts]

    @property
    def before_stream(self):
        stop = min(FIRST_ROWS, len(self.y) // 2)
        return self.X[:stop], self.y[:stop]

    def asking(self, fitted):
        method = getattr(fitted, self.call)
        X = fitted.transform(self.asked) if self.call == "inverse_transform" else self.asked
        arguments = {"score": (X, self.y[: self.batch]), "distance_map": ()}.get(self.call, (X,))
        return lambda: method(*arguments)

    def run_by(self, estimator):
        """The job as a call without arguments, for an estimator that is not fitted yet."""
        if self.predicts:
            return self.asking(estimator.fit(self.X[:FIRST_ROWS], self.y[:FIRST_ROWS]))
        if self.call in FITS:
            return lambda: getattr(estimator, self.call)(self.X, self.y)
        estimator.partial_fit(*self.before_stream, **{"classes": np.unique(self.y)} if is_classifier(estimator) else {})
        return lambda: [estimator.partial_fit(X, y) for X, y in self.stream][-1]


@dataclass(frozen=True)
class Topic:
    """Rows whose mean the report states, with the method."""

    title: str
    method: str


@dataclass(frozen=True)
class Row:
    model: Model | Entrant
    call: str
    data: Data
    peers: list = field(default_factory=list)
    check: Any = None  # see `checks`
    limit: Callable[[Job], float] | None = None  # see `limits`
    topic: Topic | None = None
    quick: bool = True

    @property
    def name(self):
        call = self.model.name if self.call == "call" else f"{self.model.name}.{self.call}"
        return ", ".join(filter(None, [call, self.model.note])) + f": {self.data.name}"

    def prepare(self, **settings):
        """Our side alone, as a call without arguments."""
        return self.model.prepare(Job(self, **settings))

    def entrants(self, job):
        """The calls by name, ours first, of all that can run here."""
        calls = {"fastperc": self.model.prepare(job)}
        for other in self.peers:
            with suppress(ModuleNotFoundError, NotImplementedError):
                calls[other.name] = other.prepare(job)
        return calls

    def _measure_once(self, job, budget):
        calls = self.entrants(job)
        first, answers = zip(*map(timed, calls.values()), strict=True)
        # Judged now: a stream's model goes on learning, for as many turns as it gets.
        marks = self.check.marks(answers, job) if self.check else [np.nan] * len(calls)
        best = race(*calls.values(), budget=budget, first=[None, *first[1:]])
        n_calls = len(job.stream) if self.call == "partial_fit" else 1
        limit = self.limit(job) if self.limit else np.nan
        return {name: (best[n] / n_calls, marks[n], limit / best[n]) for n, name in enumerate(calls)}

    def measure(self, budget):
        """By entrant, ours first: the seconds of a call, the mark of its answer, and its share of the limit."""
        n_seeds = self.data.n_seeds
        runs = [self._measure_once(Job(self, seed), budget / n_seeds) for seed in range(n_seeds)]
        return {name: np.mean([run[name] for run in runs], axis=0).tolist() for name in runs[0]}


def cross(models, calls, inputs, peers, check, *, slow=(), **more):
    """A row for each model, call and input. The quick mode leaves out the inputs in `slow`."""
    return [
        Row(model, call, data, peers, check, quick=data not in slow, **more)
        for model in (models if isinstance(models, list) else [models])
        for call in calls.split()
        for data in (*inputs, *slow)
    ]
