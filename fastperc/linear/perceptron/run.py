"""One run of the rule: when it stops, why, and which weights it keeps."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastperc.data.rows import Partition, Rows
from fastperc.kernels.rows import Block
from fastperc.linear.base import block_winners
from fastperc.linear.perceptron.epochs import Epochs
from fastperc.linear.perceptron.state import PerceptronState, Planes, Prepared
from fastperc.linear.separability.solver import decide_if_cheap
from fastperc.runtime.progress import Progress

PROGRESS = 0.99  # an epoch makes progress if it has under this share of the fewest updates so far
HOPEFUL = 0.2  # a rate of mistakes under which a joint model that stalls may yet converge
PAIR_ROWS = 4096  # among which two classes are looked for that overlap


class Settings(NamedTuple):
    max_iter: int
    patience: tuple[int, int]  # in epochs; the second holds once a stall has led to no proof
    selection: int
    n_shards: int | str
    keep: str


class Outcome(NamedTuple):
    pocket: Planes | None  # None where the state's weights are kept
    averaged: bool
    stop_reason: str
    converged: bool
    known_separable: bool
    updates: list[int]  # by epoch
    epoch_picks: int


# It yields the most epochs that may run before it is told their updates, and last the outcome.
Course = Generator[int | Outcome, list[int], None]


def _block_errors(block: Block, planes: Planes, positive: int) -> float:
    winners = block_winners(block, *planes)
    wrong = winners != (block.y == positive if len(planes[1]) == 1 else block.y)
    return float(block.weight[wrong].sum() if block.weight.size else np.count_nonzero(wrong))


def _most_confused(winners: np.ndarray, labels: np.ndarray) -> tuple[int, int]:
    """Two classes among the `labels`; one class twice if no mistake is between such."""
    counts = np.bincount(labels, minlength=winners.max() + 1)
    is_confused = (winners != labels) & (counts[winners] > 0)
    codes = (np.minimum(winners, labels) * counts.size + np.maximum(winners, labels))[is_confused]
    pairs, n_rows = np.unique(codes, return_counts=True)
    return divmod(int(pairs[n_rows.argmax()]) if pairs.size else 0, counts.size)


@dataclass
class MachineFit:
    """Trains one machine of `state` in place."""

    rows: Rows  # as given, which errors are counted on
    prepared: Prepared
    state: PerceptronState
    machine: int
    settings: Settings

    def __post_init__(self) -> None:
        self.positive = self.state.positive(self.machine)

    def errors(self, planes: Planes) -> float:
        """The weight of the training rows that `predict` would get wrong."""
        return self.rows.sum(_block_errors, planes, self.positive, effort=len(planes[1]))

    def planes(self, averaged: bool) -> Planes:
        return self.state.planes(averaged, self.machine)

    def separates(self, averaged: bool) -> bool:
        rows, planes = self.rows, self.planes(averaged)
        if isinstance(rows, Partition):
            start, last = 0, min(rows.n_rows, rows.block_rows(len(planes[1])))
            while start < last:  # a wrong row usually turns up among the first few
                stop = min(last, 64 + 4 * start)
                if _block_errors(rows.block(start, stop), planes, self.positive):
                    return False
                start = stop
            if last == rows.n_rows:
                return True
        return not self.errors(planes)

    def prove(self, n_epochs: int) -> bool | None:
        """Whether the rows are separable, where that is cheap to find out.

        A joint model asks about the two classes that it confuses most, which can only prove that they are not.
        """
        rows, moments, _ = self.prepared
        if not isinstance(rows, Partition):
            return None
        (coef, intercept), positive = self.planes(averaged=True), self.positive
        work_done = n_epochs * rows.n_entries
        if not self.state.joint:
            return decide_if_cheap(rows, positive, moments, (coef, intercept), work_done)
        some = rows.only(rows.spread_picks(PAIR_ROWS / rows.n_active()))
        one, other = pair = _most_confused(block_winners(some.block(0, some.n_rows), coef, intercept), some.y)
        if one == other:
            return None
        both = some.with_targets(some.y, some.weights() * np.isin(some.y, pair))
        guess = coef[[one]] - coef[[other]], intercept[[one]] - intercept[[other]]
        return False if decide_if_cheap(both, one, moments, guess, work_done) is False else None

    def train(self, progress: Progress, pocket: Planes | None) -> Outcome:
        epochs = Epochs(self.prepared, self.state, self.machine, self.settings.selection, self.settings.n_shards)
        course = self.course(progress, pocket, epochs.expect_convergence)
        wanted = next(course)
        while not isinstance(wanted, Outcome):
            wanted = course.send(epochs.run(wanted))
        return wanted

    def course(self, progress: Progress, pocket: Planes | None, on_proof: Callable[[], None]) -> Course:
        """`pocket` is what an earlier fit kept. `on_proof` is called if the rows turn out to be separable."""
        (max_iter, (patience, longer), _, _, keep), n_picks = self.settings, self.prepared.rows.n_active()
        pocket_errors = self.errors(pocket) if pocket and keep == "pocket" else np.inf
        updates: list[int] = []
        fewest, deadline = np.inf, patience  # the run stalls at epoch `deadline` unless it makes progress
        separable = None
        stop_reason = ""
        while not stop_reason:
            most = 1 if keep == "pocket" else min(max_iter, deadline) - len(updates)
            latest = yield most
            for epoch, count in enumerate(latest, len(updates) + 1):
                if count < PROGRESS * fewest:
                    fewest, deadline = count, max(deadline, epoch + patience)
            updates += latest
            progress.advance(len(latest), latest[-1] / n_picks)

            if keep == "pocket":
                planes = self.planes(averaged=False)
                if (errors := self.errors(planes)) < pocket_errors:
                    pocket, pocket_errors = planes, errors

            # An epoch without updates may have been lucky picks, so all rows are checked.
            worth_checking = latest[-1] == 0 or len(updates) in (max_iter, deadline)
            if worth_checking and self.separates(averaged=False):
                stop_reason = "converged"
            elif len(updates) == deadline:
                separable = self.prove(len(updates)) if patience < longer or not self.state.joint else None
                stop_reason = {True: "", False: "not_separable", None: "stalled"}[separable]
                if separable:
                    deadline = max_iter + 1
                    on_proof()
                elif separable is None and patience < longer and fewest < HOPEFUL * n_picks:
                    stop_reason, deadline, patience = "", deadline + longer - patience, longer
            if not stop_reason and len(updates) == max_iter:
                stop_reason = "max_iter"

        converged = stop_reason == "converged"
        averaged = keep == "average" or (keep == "auto" and not converged)
        if keep == "pocket":
            converged = pocket_errors == 0
        elif averaged:
            converged = separable is not False and self.separates(averaged)
        kept = pocket if keep == "pocket" else None
        yield Outcome(kept, averaged, stop_reason, bool(converged), bool(separable), updates, n_picks)
