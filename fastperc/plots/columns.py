"""What a table network makes of its columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastperc.encoding.columns import Numbers
from fastperc.encoding.reading import read_table, single_record
from fastperc.plots.canvas import AS_TEXT, INK, axes, class_colours, final_step
from fastperc.runtime.scikit import check_feature_names_in

MOST_BARS = 20


def _parts(model: Any, X: Any, output: Any) -> tuple[np.ndarray, float]:
    """(rows, columns) and the baseline, for a class by its label or a target by its number; None is the last."""
    parts, choices = model.explain(X), list(getattr(model, "classes_", range(np.size(model.baseline_))))
    if output is not None and output not in choices:
        raise ValueError(f"output must be one of {choices}, not {output!r}.")
    number = len(choices) - 1 if output is None else choices.index(output)
    if parts.ndim == 3:
        return parts[..., number], model.baseline_[number]
    sign = 1 if number == len(choices) - 1 else -1
    return sign * parts, sign * model.baseline_


def _bars(ax: Axes, names: Any, sizes: np.ndarray) -> Axes:
    """The largest first. Those that do not fit share a last bar."""
    order = np.argsort(-abs(sizes), kind="stable")
    shown, rest = (order, order[:0]) if order.size <= MOST_BARS else np.split(order, [MOST_BARS - 1])
    labels = [str(names[place])[:60] for place in shown] + [f"{rest.size} others"] * bool(rest.size)
    widths = np.append(sizes[shown], [sizes[rest].sum()] * bool(rest.size))
    ax.barh(range(len(labels)), widths, color=[class_colours(2)[int(width < 0)] for width in widths])
    ax.set_yticks(range(len(labels)), labels, **AS_TEXT)
    ax.invert_yaxis()
    return ax


def importances(model: Any, ax: Axes | None = None) -> Axes:
    """A table network's `feature_importances_`."""
    model, ax = final_step(model), axes(ax)
    ax.set_xlabel("share of the effect on the predictions")
    return _bars(ax, check_feature_names_in(model), model.feature_importances_)


def explanation(model: Any, row: Any, output: Any = None, ax: Axes | None = None) -> Axes:
    """What each column adds to a table network's output for one dict or a frame of one row.

    `output` is a class or the number of a target, and by default the last.
    """
    model = final_step(model)
    (parts, baseline), names = _parts(model, row, output), check_feature_names_in(model)
    if len(parts) != 1:
        raise ValueError(f"An explanation is of one row, not {len(parts)}.")
    record = single_record(row, model.record_encoder_)
    cells = model.record_encoder_.cells(np.asarray(row, object)[0] if record is None else record)
    shown = [f"{cell:.4g}" if isinstance(cell, float) else cell for cell in cells]
    ax = _bars(axes(ax), [f"{name} = {cell}" for name, cell in zip(names, shown, strict=True)], parts[0])
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_xlabel(f"from the mean output, {baseline:.4g}, to this row's, {baseline + parts.sum():.4g}")
    return ax


def effect(model: Any, X: Any, column: str | int, output: Any = None, ax: Axes | None = None) -> Axes:
    """What one column adds to a table network's output, against its value, for each row of X that has one.

    `output` is a class or the number of a target, and by default the last.
    """
    model, ax = final_step(model), axes(ax)
    table = read_table(model, X, model.record_encoder_.unread, reset=False)
    (position,) = table.by_position({column: None}, "column")
    parts, cells = _parts(model, X, output)[0][:, position], model.plans_[position].read(table.column(position))
    if isinstance(cells, Numbers):
        places = cells.present()
        places = (places * 1e6).astype("datetime64[us]") if cells.unit.endswith("dates") else places
        ax.scatter(places, parts[~cells.missing()], s=6, alpha=0.4, linewidths=0)
    else:
        shown = np.argsort(-cells.counts, kind="stable")[:MOST_BARS]
        ax.boxplot([parts[cells.codes == level] for level in shown], positions=range(shown.size))
        labels = [str(cells.levels[level])[:30] for level in shown]
        ax.set_xticks(range(shown.size), labels, rotation=45, ha="right", **AS_TEXT)
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.set_xlabel(table.names[position], **AS_TEXT)
    ax.set_ylabel("added to the output")
    return ax
