"""What both table networks share: the course of a fit, explanations, and their file."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from fastperc.data.checks import local_rows
from fastperc.data.inputs import require_fit, require_y, with_some_weight
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, Partition, read_only
from fastperc.encoding.files import plan_from_file, plan_to_file
from fastperc.encoding.reading import encode_rows, read_table
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.summary import Summary, summarize
from fastperc.kernels.rows import Block
from fastperc.network.estimators.base import NetworkEstimator, Targets, check_validation_pair
from fastperc.network.files import model_from_file, model_to_file
from fastperc.network.layers.layout import layout_for
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.network.training.checkpoint import adrift
from fastperc.network.training.splitting import Grouping, check_groups
from fastperc.network.training.task import Task
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import COUNT, ITERATIVE, one_of
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import check_feature_names_in
from fastperc.tables import recipe
from fastperc.tables.explanation import Explainer
from fastperc.tables.fields import Fields
from fastperc.tables.growing import Growth, in_units_of
from fastperc.tables.members import Trained, Training, member_folds
from fastperc.tables.planning import LookupPlanner


class HeldOut(NamedTuple):
    """The rows that any member held out, each with the mean of the outputs of those members."""

    rows: Partition
    outputs: np.ndarray
    grouping: Grouping

    @classmethod
    def of(cls, members: list[Trained], rows: Partition, grouping: Grouping) -> "HeldOut":
        picks, places, counts = np.unique(np.concatenate([each.picks for each in members]), False, True, True)
        outputs = np.concatenate([each.outputs for each in members])
        means = np.column_stack([np.bincount(places, column) / counts for column in outputs.T])
        groups = None if grouping.groups is None else grouping.groups[picks]
        return cls(rows.only(picks), means, grouping._replace(groups=groups))


class Earlier(NamedTuple):
    """What a warm start goes on from."""

    model: Model
    fields: Fields
    classes: np.ndarray | None


@dataclass(eq=False, repr=False)
class TableNetwork(BaseEstimator):
    """Subclasses say what y means, and what they make of the held-out rows."""

    overrides: Mapping | None = None
    _: KW_ONLY
    n_members: int | str = "auto"
    hidden_layer_sizes: Any = (64, 64)
    max_iter: int | str = "auto"
    cv: Any = None
    warm_start: bool = False
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool | int = False

    _parameter_constraints = {
        **ITERATIVE,
        "overrides": [Mapping, None],
        "n_members": [*COUNT, *one_of("auto")],
        "hidden_layer_sizes": ["array-like", *COUNT],
        "max_iter": [*COUNT, *one_of("auto")],
        "cv": NetworkEstimator._parameter_constraints["cv"],
        "warm_start": ["boolean"],
    }
    __metadata_request__fit = {"groups": True}

    if TYPE_CHECKING:

        def _learn_targets(self, rows: Any, earlier: Any, streaming: bool) -> Targets: ...
        def _review(self, targets: Targets) -> None: ...
        def _calibrate(self, held_out: HeldOut | None, training: Training) -> None: ...

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None, groups: Any = None
    ) -> Self:
        """Train on a raw table. Each member holds out other rows and stops by them, or all stop by `X_val` and `y_val`.

        Rows of one of the `groups`, such as a customer's, are held out together.
        """
        check_validation_pair(X_val, y_val)
        require_y(self, y)
        earlier = self._earlier()
        targets = self._read(X, y, sample_weight, earlier)
        rows = targets.rows
        training, grouping = self._training(targets, earlier), self._grouping(groups, rows)
        judges = targets.rows if X_val is None else targets.encode(local_rows(self._encode(X_val), y_val, None, 1))
        folds, is_held_out = self._folds(training, grouping, None if X_val is None else judges, earlier)
        starts = self._starts(training, len(folds), earlier)
        members = training.run(starts, folds, self.verbose)
        if self.cv is not None and X_val is None:  # splits in time order train on none of the latest rows
            members = training.on_all_rows(starts, members)
        self._keep(members)
        grouping = grouping if X_val is None else grouping._replace(groups=None)
        self._calibrate(HeldOut.of(members, judges, grouping) if is_held_out else None, training)
        self._explainer = Explainer.fit(self._model, rows, self._fields.columns, self.n_features_in_)
        self._review(targets)
        return self

    def _earlier(self) -> Earlier | None:
        if not (self.warm_start and "_model" in vars(self)):
            self._seed = draw_seed(self.random_state)
            self.__dict__.pop("classes_", None)
            return None
        return Earlier(self._model, self._fields, vars(self).get("classes_"))

    def _read(self, X: Any, y: Any, sample_weight: Any, earlier: Earlier | None) -> Any:
        """Plan the columns. Returns the `Targets`, whose rows hold the inputs of the lookups."""
        table = read_table(self, X, reset=not earlier).keeping()
        rows = with_some_weight(local_rows(np.empty((table.n_rows, 0)), y, sample_weight, self.n_jobs), sample_weight)
        rows = rows.with_targets(rows.y, rows.weight / rows.weight.max()) if rows.weight.size else rows  # for float32
        targets: Any = self._learn_targets(rows, None, False)
        choices = table.by_position(self.overrides, "overrides")
        self._set_plans(LookupPlanner(targets.rows).plan_table(table, choices, self.plans_ if earlier else None))
        if not self._fields.all:
            raise ValueError(f"No column of X gives an input (n_samples={table.n_rows}):\n{self.summary()}")
        inputs = self._fields.encode(table)
        return targets._replace(rows=Partition(inputs, targets.rows.y, targets.rows.weight, self.n_jobs))

    def _set_plans(self, plans: list) -> None:
        self.plans_, self._fields = plans, Fields(plans)
        self.record_encoder_ = RecordEncoder.of(self, plans, (0, 1), np.float32, self._fields.order.tolist())

    def _training(self, targets: Any, earlier: Earlier | None) -> Training:
        fields, loss, n_outputs = self._fields, targets.loss, targets.biases.size
        layers, dtype = recipe.layers_for(fields, self.hidden_layer_sizes), np.dtype(np.float32)
        units = np.zeros(n_outputs), np.ones(n_outputs)
        if targets.scaler:
            units = loss.units(*targets.scaler.seen.mean_and_variance(), dtype)
        if earlier:
            old = earlier.model
            sizes = (old.layout.n_outputs, n_outputs) if loss.link != "softmax" else (0, 0)
            if (old.layout.layers[1:], old.loss.link, sizes[0]) != (layers[1:], loss.link, sizes[1]):
                raise ValueError("Training cannot go on with other layer sizes, another kind of y or another link.")
            if targets.scaler:
                before, varies = (old.rescaling.mean, old.rescaling.spread), targets.scaler.scale > 0
                units = tuple(
                    np.where(varies & adrift(before[0], 1 / before[1], units[0], 1 / units[1]), units, before)
                )
        layout = layout_for(layers, fields.order.shape, n_outputs, dtype, False, False, "tiles", False)
        model = Model(layout, Rescaling(fields.scaler, *units), loss, layout.zeros()[None])
        task = Task(model, [model.prepared(targets.rows)], None, self._seed, self.n_jobs, targets.biases)
        shares = recipe.knot_shares(targets.rows.X, fields.layer.n_curves)
        most_epochs = np.inf if isinstance(self.max_iter, str) else self.max_iter
        return Training(replace(task, n_rows_seen=1, is_drawn=False) if earlier else task, fields, shares, most_epochs)

    def _grouping(self, groups: Any, rows: Partition) -> Grouping:
        return Grouping(None if groups is None else check_groups(groups, rows), np.ones(rows.n_columns), self._seed)

    def _folds(self, training: Training, grouping: Grouping, judges: Any, earlier: Earlier | None) -> tuple[list, bool]:
        """One for each member, and whether they hold rows out. Too few rows have to judge themselves."""
        rows: Any = training.task.sides[0]
        wanted = len(earlier.model.members) if earlier else None if isinstance(self.n_members, str) else self.n_members
        if judges is None and (folds := member_folds(rows, self.cv, grouping, wanted)):
            return folds, True
        fold = [rows, rows if judges is None else training.task.model.prepared(judges)]
        return [fold] * (wanted or recipe.N_MEMBERS), judges is not None

    def _starts(self, training: Training, n_members: int, earlier: Earlier | None) -> list[np.ndarray]:
        first_curves = recipe.starting_curves(self._fields, training.shares)
        starts = [training.random_start(number, first_curves) for number in range(n_members)]
        if earlier:
            classes = None if earlier.classes is None else (earlier.classes, vars(self)["classes_"])
            growth = Growth(earlier.fields, self._fields, classes)
            for old, new in zip(earlier.model.members, starts, strict=False):
                growth.copy(earlier.model.layout.views(old), training.task.model.layout.views(new))
            if earlier.classes is None:
                return in_units_of(training.task, starts, earlier.model.rescaling)
        return starts

    def _keep(self, members: list[Trained]) -> None:
        first = members[0].model
        if not all(np.isfinite(each.outputs).all() for each in members):
            raise ValueError("The loss overflowed: rescale y or the weights if they are extreme.")
        self._model = Model.of(first.layout, first.rescaling, first.loss, [each.model.arrays for each in members])
        self.n_iter_ = max(each.n_epochs for each in members)

    def _encode(self, X: Any) -> np.ndarray:
        return encode_rows(self, X, self._fields.encode)

    def _predict(self, X: Any, task: Callable[..., np.ndarray], *args: Any) -> Any:
        """`task(model, block, *args)` for all rows."""
        require_fit(self)
        model, inputs = self._model, self._encode(X)
        if len(inputs) == 1:
            return task(model, Block(read_only(inputs), NO_ROWS, NO_WEIGHT), *args)
        effort = model.layout.effort / 3 * len(model.members)
        return Partition(inputs, n_jobs=self.n_jobs).stack(partial(task, model), *args, effort=effort)

    def explain(self, X: Any) -> np.ndarray:
        """(rows, columns): what each column adds to a row's output, with a last axis if there are several outputs.

        A row's sum plus `baseline_` is its prediction, the logarithm of a positive mean, or for classes the log-odds.
        """
        require_fit(self)
        parts = self._predict(X, self._explainer.explain, self._fields.columns)
        return parts[..., 0] if parts.shape[2] == 1 else parts

    @property
    def baseline_(self) -> Any:
        return self._explainer.baseline[0] if self._explainer.baseline.size == 1 else self._explainer.baseline.copy()

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._explainer.importances.copy()

    @property
    def n_members_(self) -> int:
        return len(self._model.members)

    def summary(self) -> Summary:
        """For each column: its name, how it is looked up, how many values that gives the network, and a note."""
        require_fit(self)
        rows = map(summarize, check_feature_names_in(self), self.plans_)
        counts = np.bincount(self._fields.columns.astype(np.intp), minlength=self.n_features_in_).tolist()
        return Summary(row._replace(inputs=count) for row, count in zip(rows, counts, strict=True))

    def _to_file(self) -> dict[str, Any]:
        explainer = {f"explainer.{name}": array for name, array in vars(self._explainer).items()}
        report = {"n_iter": self.n_iter_, "held_out_score": vars(self)["held_out_score_"], "seed": self._seed}
        return {"plans": list(map(plan_to_file, self.plans_))} | model_to_file(self._model) | explainer | report

    def _from_file(self, saved: Saved) -> None:
        self._set_plans(list(map(plan_from_file, saved.value("plans", list))))
        self._model = model = model_from_file(saved, self._fields.order.size)
        n_columns, n_outputs = self.n_features_in_, model.layout.n_outputs
        if model.layout.layers[:1] != (self._fields.layer,) or len(self.plans_) != n_columns:
            raise ValueError("the plans do not fit the columns and the layers")
        shapes = (len(model.members), self._fields.columns.size), (n_columns, n_outputs), (n_outputs,), (n_columns,)
        named = zip(Explainer.__dataclass_fields__, shapes, strict=True)
        self._explainer = Explainer(*(saved.array(f"explainer.{name}", shape) for name, shape in named))
        self.n_iter_, self._seed = saved.count("n_iter"), saved.count("seed")
        self.held_out_score_ = saved.value("held_out_score", float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags
