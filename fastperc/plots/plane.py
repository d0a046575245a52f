"""Pictures of data with two columns."""

from typing import Any

import narwhals as nw
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy.spatial import ConvexHull
from sklearn.utils import check_X_y

from fastperc import kernels
from fastperc.linear.base import LinearClassifier
from fastperc.linear.separability.solver import check_separability
from fastperc.plots.canvas import AS_TEXT, INK, axes, class_colours, final_step, legend

GRID = 300
STRAIGHT = 1e-3  # of the range of the scores: less than can be seen, and more than float32 rounds away


class _Scene:
    """The rows on an Axes, coloured by class."""

    def __init__(self, X: Any, y: Any, ax: Axes | None, classes: Any = ()) -> None:
        self.points, labels = check_X_y(X, y, dtype=np.float64, order="C")
        if self.points.shape[1] != 2:
            raise ValueError(f"This plot needs X with two columns, not {self.points.shape[1]}.")
        self.frame = nw.from_native(X) if nw.dependencies.is_into_dataframe(X) else None
        self.classes = np.union1d(classes, labels) if len(classes) else np.unique(labels)
        self.numbers, self.colours = np.searchsorted(self.classes, labels), class_colours(len(self.classes))
        self.ax = ax = axes(ax)
        self.entries: list[tuple[Any, Any]] = []
        for number, (label, colour) in enumerate(zip(self.classes, self.colours, strict=True)):
            rows = self.points[self.numbers == number]
            self.entries.append((self.mark(rows, s=24, color=colour, edgecolor="white", linewidth=0.5), label))
        names = ["column 0", "column 1"] if self.frame is None else self.frame.columns
        for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
            axis.set_label_text(str(name), **AS_TEXT)

        self.middle, spans = (self.points.min(axis=0) + self.points.max(axis=0)) / 2, np.ptp(self.points, axis=0)
        spans[spans == 0] = spans.max() or 1
        # Right angles look right only at equal scales, which would flatten columns of very different sizes.
        self.to_scale = spans.max() < 5 * spans.min()
        self.spans = 1.2 * (np.maximum(spans, 0.7 * spans.max()) if self.to_scale else spans)
        low, high = self.middle - self.spans / 2, self.middle + self.spans / 2
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal" if self.to_scale else "auto")
        if not self.to_scale:
            ax.set_box_aspect(1)

    def mark(self, points: np.ndarray, **style: Any) -> Any:
        return self.ax.scatter(points[..., 0], points[..., 1], zorder=3, **style)

    def ring(self, points: np.ndarray) -> Any:
        return self.mark(points, s=130, facecolor="none", edgecolor=INK)

    def unit_normal(self, coef: np.ndarray) -> np.ndarray:
        """The direction that looks perpendicular to the hyperplane; at equal scales, that of `coef` itself."""
        stretch = np.full(2, self.spans.max()) if self.to_scale else self.spans
        return stretch * (stretch * coef) / np.linalg.norm(stretch * coef)

    def foot(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        """The point of the hyperplane that looks nearest to the middle."""
        normal = self.unit_normal(coef)
        return self.middle - normal * (coef @ self.middle + intercept) / (coef @ normal)

    def line(self, coef: np.ndarray, intercept: float, **style: Any) -> Any:
        along = np.array([-coef[1], coef[0]])
        ends = self.foot(coef, intercept) + np.outer([-2, 2], along / np.linalg.norm(along / self.spans))
        return self.ax.plot(*ends.T, color=INK, **style)[0]

    def arrow(self, coef: np.ndarray, intercept: float) -> list[Any]:
        foot, normal = self.foot(coef, intercept), self.unit_normal(coef)
        shape = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0, "linewidth": 1.5}
        across, up = foot + 0.17 * normal
        return [
            self.ax.annotate("", tuple(foot + 0.14 * normal), tuple(foot), arrowprops=shape, zorder=4),
            self.ax.annotate("w", (across, up), ha="center", va="center", weight="bold", zorder=4),
        ]

    def as_given(self, points: np.ndarray) -> Any:
        """In the kind of table that the rows came in."""
        if self.frame is None:
            return points
        columns = dict(zip(self.frame.columns, points.T, strict=True))
        return nw.from_dict(columns, backend=self.frame.implementation).to_native()

    def regions(self, model: Any) -> None:
        across, up = np.meshgrid(*(np.linspace(*limits, GRID) for limits in (self.ax.get_xlim(), self.ax.get_ylim())))
        grid = self.as_given(np.column_stack([across.ravel(), up.ravel()]))
        numbers = np.searchsorted(self.classes, model.predict(grid)).reshape(GRID, GRID)
        shades = ListedColormap(self.colours)
        self.ax.pcolormesh(
            across, up, numbers, cmap=shades, vmin=-0.5, vmax=shades.N - 0.5, alpha=0.14, rasterized=True
        )


def _plane_of(model: Any, scene: _Scene) -> tuple[np.ndarray, float] | None:
    """The coef and the intercept of a linear model in the columns as drawn, unless steps before it bend its line."""
    if isinstance(model, LinearClassifier):
        return model.coef_[0], model.intercept_[0]
    # Within the rows' box only, since `TableEncoder` reins in what lies beyond.
    shares = np.stack(np.meshgrid(*[np.linspace(0, 1, 15)] * 2), axis=-1).reshape(-1, 2)
    low, spans = scene.points.min(axis=0), np.ptp(scene.points, axis=0)
    scores = model.decision_function(scene.as_given(low + shares * spans))
    design = np.column_stack([shares * (spans > 0), np.ones(len(shares))])
    plane = np.linalg.lstsq(design, scores)[0]
    if abs(design @ plane - scores).max() >= STRAIGHT * np.ptp(scores):
        return None
    coef = np.divide(plane[:2], spans, out=np.zeros(2), where=spans > 0)
    return coef, plane[2] - coef @ low


def decision_boundary(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The regions of any fitted classifier on two columns.

    A linear model of two classes also gets its hyperplane with the weight vector at right angles to it, and
    `MaxMarginClassifier` its margin. So does a pipeline that ends in one, unless its steps bend the line.
    """
    scene, last = _Scene(X, y, ax, model.classes_), final_step(model)
    scene.regions(model)
    is_one_plane = isinstance(last, LinearClassifier) and len(last.coef_) == 1 and last.coef_.any()
    if is_one_plane and (plane := _plane_of(model, scene)):
        _draw_plane(scene, *plane, last)
    legend(scene.ax, scene.entries)
    return scene.ax


def _draw_plane(scene: _Scene, coef: np.ndarray, intercept: float, model: LinearClassifier) -> None:
    scene.entries.append((scene.line(coef, intercept), "hyperplane"))
    scene.arrow(coef, intercept)
    if hasattr(model, "margin_"):
        edges = [scene.line(coef, intercept + side, linestyle="--", linewidth=1) for side in (-1, 1)]
        scene.entries.append((edges[0], f"margin {1 / np.linalg.norm(coef):.3g}"))


def hulls(X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The convex hulls of two classes, with a line between them or a point that lies in both."""
    verdict, scene = check_separability(X, y), _Scene(X, y, ax)
    for number, colour in enumerate(scene.colours):
        corners = np.unique(scene.points[scene.numbers == number], axis=0)
        if len(corners) > 2:  # joggling lets Qhull take points on one line
            corners = corners[ConvexHull((corners - scene.middle) / scene.spans, qhull_options="QJ").vertices]
        scene.ax.fill(*corners.T, facecolor=(*colour[:3], 0.18), edgecolor=colour)
    if verdict.coef is not None and verdict.intercept is not None:
        scene.entries.append((scene.line(verdict.coef, verdict.intercept), "separating line"))
    elif verdict.row_weights is not None and verdict.common_point is not None:
        rows = scene.ring(scene.points[verdict.row_weights > 0])
        point = scene.mark(verdict.common_point, s=130, marker="*", color=INK)
        scene.entries += [(rows, "conflicting rows"), (point, "common point")]
    scene.ax.set_title({True: "separable", False: "not separable", None: "undecided"}[verdict.separable])
    legend(scene.ax, scene.entries)
    return scene.ax


def _updates(
    points: np.ndarray, positive: np.ndarray, seed: int, most: int
) -> list[tuple[int, np.ndarray, float, int]]:
    """The row, coef, intercept and count of wrong rows after each update of the rule, on standardised points."""
    mean, spread = points.mean(axis=0), np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    rows, weights = (points - mean) / spread, np.random.default_rng(seed).normal(0, 0.01, 3)
    updates: list[tuple[int, np.ndarray, float, int]] = []
    if all(kernels.classify(rows, row, weights) == positive[row] for row in range(len(rows))):
        weights = -weights  # a start that is right already would leave nothing to show
    counter = 0
    while len(updates) < most and (not updates or updates[-1][-1]):
        row, counter = kernels.random_row(seed, counter, len(rows)), counter + 1
        if kernels.classify(rows, row, weights) != positive[row]:
            kernels.update(rows, row, weights, 1.0 if positive[row] else -1.0)
            n_wrong = sum(kernels.classify(rows, other, weights) != positive[other] for other in range(len(rows)))
            coef = weights[:2] / spread
            updates.append((row, coef, weights[2] - coef @ mean, n_wrong))
    return updates


def animate_learning(X: Any, y: Any, ax: Axes | None = None, *, max_updates: int = 60, random_state: int = 0) -> Axes:
    """The perceptron rule at work on two classes, an update a frame, with the row that caused it ringed.

    It shows up to `max_updates`, and `random_state` seeds the picks.
    The animation is `ax.animation`: show the figure, or call `ax.animation.save("learning.gif")`.
    """
    scene = _Scene(X, y, ax)
    if len(scene.classes) != 2:
        raise ValueError(f"The animation needs two classes, not {len(scene.classes)}.")
    legend(scene.ax, scene.entries)
    updates = _updates(scene.points, scene.numbers == 1, random_state, max_updates)
    drawn: list[Any] = []

    def draw(frame: int) -> list[Any]:
        while drawn:
            drawn.pop().remove()
        row, coef, intercept, n_wrong = updates[frame]
        drawn.append(scene.ring(scene.points[row]))
        if coef.any():
            drawn.extend([scene.line(coef, intercept), *scene.arrow(coef, intercept)])
        scene.ax.set_title(f"update {frame + 1}: {n_wrong} of {len(scene.points)} rows wrong")
        return drawn

    # Matplotlib stops an animation that nothing refers to.
    figure: Any = scene.ax.get_figure(root=True)
    vars(scene.ax)["animation"] = FuncAnimation(figure, draw, len(updates), interval=500, repeat_delay=2000)
    return scene.ax
