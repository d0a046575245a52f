"""The linear models of format 2."""

from typing import Any


def _descent(_: Any, entries: dict[str, Any]) -> dict[str, Any]:
    """A stream held variances where it now holds sums of squares, and a count of changes after the gradients."""
    if "stream.table" not in entries:
        return entries
    table = entries["stream.table"][:, :4].copy()
    table[:-1, 2] *= table[:-1, 0]
    return entries | {"stream.table": table}


MIGRATIONS = {"GradientDescentClassifier": _descent}
