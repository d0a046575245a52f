"""What all plots share: their Axes, their colours, and showing users' text as it is."""

from typing import Any

from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

INK = "#222222"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def class_colours(n_classes: int) -> list[Any]:
    if n_classes <= 20:
        return [colormaps["tab10" if n_classes <= 10 else "tab20"](number) for number in range(n_classes)]
    return [colormaps["turbo"](number / (n_classes - 1)) for number in range(n_classes)]


def legend(ax: Axes, entries: list[tuple[Any, Any]]) -> None:
    """For (artist, label) pairs. Labels may start with an underscore or hold dollar signs."""
    box = ax.legend(
        [artist for artist, _ in entries], [""] * len(entries), loc="best", fontsize="small", framealpha=0.9
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(label), **AS_TEXT)


def final_step(model: Any) -> Any:
    """The estimator at the end of any pipelines and searches."""
    if isinstance(model, Pipeline):
        return final_step(model[-1])
    return final_step(model.best_estimator_) if hasattr(model, "best_estimator_") else model
