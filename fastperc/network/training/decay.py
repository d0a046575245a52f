"""Choosing the weight decay: train briefly on some rows while the decay falls stage by stage, and watch the others."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit

from fastperc.data.rows import Partition, Rows
from fastperc.data.targets import class_totals
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.layers.base import slope_at_zero
from fastperc.network.model import Model
from fastperc.network.training.checkpoint import starting_model
from fastperc.network.training.folds import draw_sample
from fastperc.network.training.task import Outcome, Solver, Task, summed_loss
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import run_tasks

SAMPLE_ROWS, SAMPLE_SHARE, SAMPLE_ENTRIES = 3000, 0.2, 1 << 21  # at least those rows; more only within these entries
FEWEST_ROWS = 30  # distinct ones; fewer say nothing about each other, as the four of XOR show
FEWEST_GRIDS = 100  # for trials on images or series
FEWEST_OF_CLASS = 10  # the rows from which a class is worth learning
SLIGHT = 2e-5  # a decay on the mean loss, for data whose pattern takes long to find
STRONGEST = 3  # times the size of a derivative that is all noise: under such a decay, only plain signals move a weight
RATIO, CLEAN = 3, 12  # by which the decay falls at each stage, and the stage of data that needs none
FRESH = 0.3  # of the starting weights, added after each stage so that units which the decay has silenced can return
LEVEL, SOLVED = 0.99, 0.02  # held-out loss, as a share of the best so far, and of the first
TOLERANCE = 0.02  # of the whole fall in the logarithm of that loss: what a stronger decay may cost
EASING = 0.7  # the final fit has more rows than a fold and runs longer, so it bears a weaker decay
MOST_ATTEMPTS, RETREAT = 3, 4  # at the final fit, and by which the decay falls from one to the next
RAREST = 0.003  # a share of the rows; a label that is rarer gets no more of a say
FEW_ERRORS = 0.02  # a share of the held-out rows, below which their count says little
DECISIVE = 0.1  # a difference in the logarithm of the held-out loss
THREAD_WORK = 1 << 21  # in a fold's stage; less is mostly Python, which threads cannot share


class Trust(NamedTuple):
    """How far the stages of one kind of solver can be believed."""

    last_stage: int  # unless nothing has been learned by then
    worse: float  # than the best stage by this factor ends the search
    jitter: float  # adds to the tolerance
    fading: float  # of `FRESH` at each stage
    caution: float  # on noisy data the decay is raised by this, since a whole fit overfits more than a trial shows


ON_ALL_ROWS = Trust(CLEAN, 1.03, 0.0, 1.0, 1.0)
# Noisy steps blur the loss, are slow to shed what is added, and restrain the weights as a weak decay would.
IN_BATCHES = Trust(4, 1.06, 0.015, 0.6, 1.5)


def _noise(rows: Rows) -> float:
    """How a derivative that is all noise grows with the rows and their weights."""
    return float(np.sqrt(sum(rows.each(lambda part: np.square(part.weight, dtype=float).sum() or part.n_active()))))


def _depth(model: Model) -> int:
    return max(1, len(model.layout.weighted) - 1)


def _blind(model: Model, biases: np.ndarray) -> np.ndarray:
    """The parameters of a network that has nothing but these output biases."""
    blind = model.with_parameters(model.layout.zeros())
    blind.arrays[1][-1][:] = biases
    return blind.parameters


def _badness(loss: float, errors: float) -> float:
    """A few confident mistakes can rule the loss, and would buy calm probabilities at the price of accuracy."""
    badness = max(loss, 1e-300) * np.sqrt(errors + FEW_ERRORS)
    return badness if badness < np.inf else 1e300


class _Judge:
    """Measures losses with an equal say for each target, whatever its unit, and for each label, however rare."""

    def __init__(self, model: Model, biases: np.ndarray) -> None:
        self.model, self.says = model, np.ones(biases.size)
        if model.loss.name == "bernoulli" and biases.size > 1:
            shares = expit(biases).clip(RAREST, 1 - RAREST)
            self.says = 1 / (entr(shares) + entr(1 - shares))

    def loss(self, rows: Rows, parameters: np.ndarray) -> float:
        return float(summed_loss(rows, self.model.with_parameters(parameters))[0] @ self.says / rows.total_weight())

    def own_loss(self, rows: Rows, outcome: Outcome) -> float:
        """On the rows that were fitted. Where there is one loss, that takes no pass."""
        if self.says.size > 1 and self.model.loss.name != "softmax":
            return self.loss(rows, outcome.best)
        return outcome.loss / self.model.rescaling.loss_units(self.model.loss)[0]

    def verdict(self, rows: Partition, outcome: Outcome) -> tuple[float, float]:
        """The loss and the share of errors on held-out rows."""
        errors = 0.0
        if rows.y.ndim == 1:
            winners = rows.stack(self.model.with_parameters(outcome.best).winners, True)
            errors = rows.weight @ (winners != rows.y) / rows.total_weight()
        return self.loss(rows, outcome.best), errors


class _Fold:
    """A network that goes on from stage to stage."""

    def __init__(self, task: Task, solver: Solver, sides: list[Partition], judge: _Judge) -> None:
        (self.fitted, self.held_out), self.start, self.judge = sides, task.model, judge
        self.task, self.solver = replace(task, sides=[self.fitted]), solver.for_trials(self.fitted.n_rows)
        self.trust = IN_BATCHES if self.solver.batch_share(self.fitted) < 1 else ON_ALL_ROWS
        self.fresh = FRESH ** (1 / _depth(self.start))  # a signal passes through all layers
        self.least_badness, self.gains = np.inf, dict[float, float]()

    def _train(self, solver: Solver, task: Task, alpha: float) -> Outcome:
        return solver.train(replace(task, alpha=alpha * solver.batch_share(self.fitted)), Progress(False, 0, ""))

    def advance(self, alpha: float) -> tuple[float, ...]:
        """Train a stage. Returns the loss on its rows, and the verdict on the held-out ones."""
        outcome, n_weights = self._train(self.solver, self.task, alpha), self.start.layout.n_weights
        parameters = aligned_copy(outcome.best)
        parameters[:n_weights] += self.fresh * self.start.parameters[:n_weights]
        self.task = replace(
            self.task, model=self.start.with_parameters(parameters), n_rows_seen=self.task.n_rows_seen + 1
        )
        self.fresh *= self.trust.fading
        verdict = self.judge.verdict(self.held_out, outcome)
        self.least_badness = min(self.least_badness, _badness(*verdict))
        return self.judge.own_loss(self.fitted, outcome), *verdict

    def gain_of_patience(self, solver: Solver, decay: float) -> float:
        """The logarithm of how much better than any stage a long fit does, at this decay on the mean loss."""
        if decay not in self.gains:
            task, alpha = replace(self.task, model=self.start), decay * self.fitted.total_weight()
            outcome = self._train(solver.for_long_trial(self.fitted.n_rows), task, alpha)
            self.gains[decay] = np.log(self.least_badness / _badness(*self.judge.verdict(self.held_out, outcome)))
        return self.gains[decay]


def _luck(errors: float, folds: list[_Fold]) -> float:
    """How far chance moves the logarithm of a stage's badness: by a standard error, which several folds even out."""
    return np.sqrt(errors / folds[0].held_out.n_rows) / (errors + FEW_ERRORS) / 2 if len(folds) == 1 else 0.0


def _patience_pays(folds: list[_Fold], solver: Solver, needed: float) -> bool:
    """Whether the mean gain is above `needed`, on as many folds as it takes to tell."""
    lead = 0.0
    for fold in folds:
        lead += fold.gain_of_patience(solver, SLIGHT) - needed
        if abs(lead) > DECISIVE:
            break
    return lead > 0


def _patient_decay(fold: _Fold, solver: Solver) -> float:
    """For a pattern that is slow to learn: the slight decay, unless a stronger one clearly spares a long fit noise."""
    best = SLIGHT
    for decay in SLIGHT * np.array([10, 100, 1000]):
        lead = fold.gain_of_patience(solver, decay) - fold.gain_of_patience(solver, best)
        if lead < -DECISIVE:
            break
        best = decay if lead > DECISIVE / 2 else best
    return best


def _path(folds: list[_Fold], strongest: float, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of how badly each stage does on the held-out rows, and the mean of what `advance` returned.

    It ends once that clearly rises, or stays level.
    """
    trust, stages, n_level = folds[0].trust, [], 0
    curve: list[float] = []

    def advance(alpha: float) -> np.ndarray:
        return np.mean(run_tasks(lambda fold: folds[fold].advance(alpha), len(folds), n_jobs), axis=0)

    for stage in range(CLEAN):
        stages.append(advance(strongest / RATIO**stage))
        own_loss, badness, best = stages[-1][0], _badness(*stages[-1][1:]), min(curve, default=np.inf)
        curve.append(badness)
        has_learned = own_loss < 0.9 * stages[0][0]  # before that, a level loss may only mean too strong a decay
        n_level = n_level + 1 if has_learned and badness > LEVEL * best else 0
        is_done = n_level == 2 or badness < SOLVED * curve[0] or (has_learned and stage >= trust.last_stage)
        if is_done or badness > trust.worse * best:
            break
    return np.log(curve), np.array(stages)


def _best_stage(curve: np.ndarray, jitter: float) -> float:
    """Between stages: at the bottom of the curve, or where it first comes within the tolerance of that."""
    lowest = int(curve.argmin())
    goal = curve[lowest] + TOLERANCE * (curve[0] - curve[lowest]) + jitter
    if not (first := int(np.argmax(curve <= goal))):
        return 0.0
    crossing = first - (goal - curve[first]) / (curve[first - 1] - curve[first])
    if lowest + 1 == curve.size:
        return crossing
    before, here, after = curve[lowest - 1 : lowest + 2]
    return min(crossing, lowest + (before - after) / (2 * (before - 2 * here + after)))


class Choice(NamedTuple):
    alpha: float
    cleanness: float  # of the data: from 0 for mere noise to 5 and more; infinite if its pattern is slow to learn
    expected_loss: float = np.inf  # a whole fit that ends above this has missed what the trials saw


def _choose(task: Task, solver: Solver, biases: np.ndarray, n_classes: int, judge: _Judge) -> Choice:
    rows, model, layout = task.sides[0], task.model, task.model.layout
    softness = min(map(slope_at_zero, layout.layers), default=1)  # logistic units need larger weights for one effect
    size = max(SAMPLE_ROWS, min(SAMPLE_SHARE * rows.n_active(), SAMPLE_ENTRIES / layout.row_entries))
    slight = Choice(SLIGHT * rows.total_weight() * solver.batch_share(rows), CLEAN)
    if layout.is_spatial and rows.n_active() < FEWEST_GRIDS:
        return slight
    sample = draw_sample(rows, model.rescaling, n_classes, int(size))
    if sample.n_distinct < FEWEST_ROWS:
        alpha = min(rows.mean_weight(), rows.total_weight() / 100) * softness**3 / 10 ** (_depth(model) - 1)
        return Choice(alpha * solver.batch_share(rows), CLEAN)

    start, n_rows = starting_model(layout, model.rescaling, model.loss, biases, task.seed), sample.n_telling
    sides = sample.folds(*((5, 5) if n_rows < 400 else (3, 3) if n_rows < 1500 else (4, 1)))
    trial = Task(start, [], 0.0, task.seed, task.n_jobs if len(sides) == 1 else 1)
    folds = [_Fold(trial, solver, fold, judge) for fold in sides]
    noise = _noise(sides[0][0])
    strongest, trust = STRONGEST * noise * softness * sample.spread(model), folds[0].trust
    work = sides[0][0].n_entries * layout.effort * folds[0].solver.max_iter
    curve, losses = _path(folds, strongest, task.n_jobs if work > THREAD_WORK else 1)
    luck = _luck(losses[:, 2].min(), folds) / sample.rarity  # most rows of a rare class are missed at every stage
    stage, least_loss = _best_stage(curve, trust.jitter + luck), losses[:, 1].min()

    # On noisy data the decay must grow with the noise of all rows, and on clean data more rows need less of it.
    blind = _blind(model, biases)
    blind_loss = max(float(np.mean([judge.loss(fold.held_out, blind) for fold in folds])), 1e-300)
    unexplained = least_loss / blind_loss
    noisiness = float(np.clip(np.nan_to_num(2 * unexplained - 0.5), 0, 1))
    overfits = losses[-1, 0] / losses[0, 0] < 0.93 * losses[-1, 1] / losses[0, 1]
    # Brief trials may miss what a whole fit finds, above all in images and series, and then ask for a silencing decay.
    if layout.is_spatial:
        if unexplained < 0.4 or _patience_pays(folds, solver, -DECISIVE / 2):
            return slight
    elif unexplained > (0.9 if overfits else 0.6) and _patience_pays(folds, solver, DECISIVE):
        return Choice(slight.alpha * _patient_decay(folds[0], solver) / SLIGHT, np.inf, 0.9 * least_loss)
    growth = (_noise(rows) / noise) ** (1.5 * noisiness - 0.5)
    # Deep networks too are slow to overfit, and so is any network on the few rows of a rare class.
    caution = (trust.caution * (1.6 if _depth(model) > 1 else 1) * sample.rarity**0.5) ** noisiness
    alpha = strongest / RATIO**stage * EASING * growth * caution
    # A rare class or label is too small a part of the loss to show in the trials, yet must outweigh the decay.
    if biases.size > 1 and model.loss.name in ("softmax", "bernoulli"):
        totals = class_totals(rows, n_classes) if n_classes else expit(-abs(biases)) * rows.total_weight()
        alpha = float(min([alpha, *totals[totals >= FEWEST_OF_CLASS * rows.mean_weight()]]))
    expected_loss = (blind_loss + least_loss) / 2 if unexplained < 0.9 else np.inf
    if 0.9 <= unexplained < 1:  # so faint a signal promises no more than a network that is not constant
        expected_loss = judge.loss(rows, blind) * (1 - 1 / rows.n_active())
    elif curve.argmin() >= CLEAN - 2 and unexplained < 0.9:  # no noise ever showed
        expected_loss = SOLVED * blind_loss
    cleanness = stage + 1.3 * (1 - noisiness)
    if n_classes and unexplained < SOLVED:  # more epochs would only make right answers surer
        cleanness = min(cleanness, 2.0)
    return Choice(alpha * solver.batch_share(rows), cleanness, expected_loss)


def grounds_of_choice(task: Task, solver: Solver) -> int:
    """A checksum, never 0, of what a choice rests on beside the moments of the rows: their targets and the batch."""
    rows = task.sides[0]
    sums = rows.each(lambda part: zlib.crc32(np.ascontiguousarray(part.y).data))
    return zlib.crc32(np.array([*sums, solver.batch_share(rows)]).data) + 1


def train_with_chosen_decay(
    task: Task, solver: Solver, biases: np.ndarray, n_classes: int, train: Callable[[Task, Solver], Outcome]
) -> tuple[float, Outcome]:
    """The `alpha` that was chosen, and what `train` made of it. `biases` are those of a model that has not seen X."""
    judge = _Judge(task.model, biases)
    alpha, cleanness, expected_loss = _choose(task, solver, biases, n_classes, judge)
    rows, model, attempts = task.sides[0], task.model, []
    # Just past its best strength the decay silences a deep network altogether, and few units can settle too soon.
    for attempt in range(MOST_ATTEMPTS):
        if attempt and not task.optimiser:
            model = starting_model(model.layout, model.rescaling, model.loss, biases, task.seed + attempt)
        tried = replace(task, model=model, alpha=alpha / RETREAT**attempt)
        outcome = train(tried, solver.for_data(cleanness + attempt, max(rows.each(Rows.n_active))))
        attempts.append((loss := judge.own_loss(rows, outcome), tried.alpha, outcome))
        is_cut_short = outcome.stop_reason == "max_iter" and len(outcome.history) < 100
        if is_cut_short or loss <= expected_loss:
            break
    return min(attempts, key=lambda each: each[0])[1:]
