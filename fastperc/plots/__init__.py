"""Pictures of fitted models, with the `plots` extra. Each takes an Axes as `ax`, or makes one, and returns it."""

from fastperc.plots.columns import effect, explanation, importances
from fastperc.plots.curves import learning_curves, topology_scores
from fastperc.plots.filters import filters
from fastperc.plots.maps import distance_map, label_map
from fastperc.plots.plane import animate_learning, decision_boundary, hulls

__all__ = [
    "animate_learning",
    "decision_boundary",
    "distance_map",
    "effect",
    "explanation",
    "filters",
    "hulls",
    "importances",
    "label_map",
    "learning_curves",
    "topology_scores",
]
