"""A network for each fold, stopped where the others' held-out loss is lowest. The model is their mean."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from costfit.columns.encoding import Encoding, Summaries
from costfit.columns.sample import Sample
from costfit.learners.curve_points import grids_of
from costfit.learners.mixing import mean_over_folds, row_losses
from costfit.learners.network.effects import scorers_of
from costfit.learners.network.inputs import NetworkInputs
from costfit.learners.network.layers import Layers, output
from costfit.learners.network.training import Networks, ScaledLoss, Schedule
from costfit.learners.protocol import Description, Source, Tuned, Tuning
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.limits import check_memory
from costfit.support.progress import Progress
from costfit.support.threads import spread, thread_count, workers
from costfit.support.wording import percent, short

# These defaults did well across the tables of benchmarks/public_tables.py.
UNITS = 64
RATE = 0.02
DROPOUT = 0.15
FEWEST_STEPS, MOST_STEPS = 200, 10_000
STEPS_BY_ROOT = 4.5  # times the square root of the number of rows
LOOKS = 16  # at the held-out loss
NO_PROGRESS = 0.003  # of the held-out loss, or of its fall so far if that is less

MOST_NETWORKS = 10  # with more folds, a network leaves out several
FIRST_WEIGHTS = 100_000  # a wide table gets fewer units, which bounds the size of model.json
MOST_STACKED = 5  # networks in one array; more would not stay in the processor's cache
MOST_JUDGED = 10_000  # rows of a fold, at each look


class NetworkLearner(Struct, frozen=True):
    """None leaves a setting to its default."""

    seed: int = 0
    dropout: float | None = None
    rate: float | None = None
    steps: int | None = None
    batch_size: int | None = None
    name: str = "network"

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # Starting weights are drawn by a column's place, so the table's order must not set it.
        summaries = dict(sorted(source.summaries().items()))
        with workers():  # a sum that BLAS splits among threads is rounded otherwise
            return source.inspect(partial(self._tune, summaries, loss, progress))

    def describe(self, tuned: Tuned, folds: str) -> Description:
        own = tuned.settings
        tuning = (
            f"Each was trained by Muon and Adam on batches of about {own['batch_size']:g} rows, with a rate "
            f"that decays from {short(own['rate'])}. A ridge penalty and a dropout of "
            f"{percent(own['dropout'])} faded with the training loss. The held-out loss in {folds} was "
            f"lowest after {own['steps']:g} steps, and each was stopped where that of the others was lowest."
        )
        columns = (
            "Numbers were scaled and cut into ramps at their quantiles, and common levels had indicators."
        )
        model = f"the mean of {own['networks']:g} neural networks, each of two hidden layers,"
        return Description(model, tuning=tuning, columns=columns)

    def _schedule(self, rows: int, fewest: int) -> Schedule:
        """No network has under `fewest` of the rows to train on."""
        batch_size = self.batch_size or int(np.clip(rows // 100, 256, 512))
        steps = self.steps or int(np.clip(STEPS_BY_ROOT * math.sqrt(rows), FEWEST_STEPS, MOST_STEPS))
        dropout = DROPOUT if self.dropout is None else self.dropout
        return Schedule(steps, min(batch_size, fewest), self.rate or RATE, dropout)

    def _tune(self, summaries: Summaries, loss: Loss, progress: Progress, sample: Sample) -> Tuned:
        assert sample.fold is not None
        inputs, folds = NetworkInputs.learn(Encoding.learn(summaries), sample), int(sample.fold.max()) + 1
        width, count = len(inputs.means), min(folds, MOST_NETWORKS)
        schedule = self._schedule(len(sample), len(sample) - int(np.bincount(sample.fold % count).max()))
        check_memory(4 * len(sample) * width, "Fitting a network", "Try --model trees, or fewer rows.")
        x = inputs.matrix(sample.features, np.float32)
        sizes = [int(np.clip(FIRST_WEIGHTS // width, 8, UNITS)), UNITS, sample.classes or 1]
        cases = float(sample.cases.sum()) * (1 - 1 / count)
        splits = [_Split(sample, loss, sample.fold % count == number) for number in range(count)]
        runs, stacks = [], min(max(thread_count(), math.ceil(count / MOST_STACKED)), count)
        for numbers in np.array_split(np.arange(count), stacks):
            rngs = [np.random.default_rng([self.seed, number]) for number in numbers]
            networks = Networks(inputs.widths, sizes, schedule, cases, rngs)
            runs.append(_Run(networks, x, [splits[number] for number in numbers]))
        tuning, best = _stop_early(runs, schedule.steps, progress)
        grids = grids_of(inputs.encoding, summaries)
        *members, scorer = scorers_of(best, [each.scaled for each in splits], inputs, grids, sample)
        settings = asdict(schedule) | {"steps": int(tuning.chosen), "networks": count}
        refits = [members[fold % count] for fold in range(folds)]
        return Tuned(scorer, refits, tuning, settings, extra_parameters=None)


class _Split:
    """The rows that one network trains on, and those that it is judged on."""

    def __init__(self, sample: Sample, loss: Loss, held: Mask) -> None:
        self._loss, self.rows, others = loss, np.flatnonzero(~held), np.flatnonzero(held)
        self.scaled = ScaledLoss(loss, sample, self.rows)
        # As many training rows are judged as held-out ones, which Cox's loss needs to be comparable.
        count, rng = min(len(others), len(self.rows), MOST_JUDGED), np.random.default_rng(0)
        judged = [rng.permutation(self.rows)[:count], rng.permutation(others)[:MOST_JUDGED]]
        self._judged = [(each, sample.take(each)) for each in judged]
        self.weights = [loss.row_weights(own.loss_y, own.weight).sum() for _, own in self._judged]

    def losses(self, layers: Layers, x: Floats) -> list[float]:
        """The summed training and held-out loss."""
        return [
            row_losses(self._loss, own, self.scaled.scores(output(layers, x[rows]))).sum()
            for rows, own in self._judged
        ]


class _Run:
    """The networks that one thread trains."""

    def __init__(self, networks: Networks, x: Floats, splits: Sequence[_Split]) -> None:
        self._networks, self._x, self.splits = networks, x, splits
        self._batches = networks.batches([each.rows for each in splits])
        self._first_losses: dict[int, float] = {}

    def advance(self, steps: int) -> list[tuple[Layers, list[float]]]:
        """Each network's averaged layers after more steps, and their losses."""
        for batches in islice(self._batches, steps):
            self._networks.step(self._x, batches, self._slopes)
        stacked = self._networks.layers(self._networks.average.copy())
        found: list[tuple[Layers, list[float]]] = []
        for k, split in enumerate(self.splits):
            layers = [(weights[k], biases[k]) for weights, biases in stacked]
            losses = split.losses(layers, self._x)
            if 0 <= losses[0] < (first := self._first_losses.setdefault(k, losses[0])):
                self._networks.unexplained[k] = losses[0] / first
            found.append((layers, losses))
        return found

    def _slopes(self, batches: Ints, outputs: Floats) -> Floats:
        own = zip(self.splits, batches, outputs, strict=True)
        return np.array([split.scaled.slope(rows, each) for split, rows, each in own])


def _stop_early(runs: list[_Run], most: int, progress: Progress) -> tuple[Tuning, list[Layers]]:
    """Train all in step, until the held-out loss has long been level."""
    # Looks are closer at first, where a weak signal is soon learned.
    looks = np.unique(np.linspace(0, 1, LOOKS) ** 1.7 * most // 1).astype(int)
    weights = np.array([split.weights for run in runs for split in run.splits])
    history: list[tuple[list[float], ...]] = []
    lowest = np.full(len(weights), np.inf)
    best: dict[int, Layers] = {}
    for done, more in zip(looks.tolist(), np.diff(looks, prepend=0).tolist(), strict=True):
        layers, sums = zip(*chain(*spread(partial(_Run.advance, steps=more), runs)), strict=True)
        if not np.isfinite(sums).all() and history:  # a rate that was too high
            break
        history.append(sums)
        # No fold has a say in where its own network stops, so that validation can judge that network on it.
        others = (1 - np.eye(len(weights))) @ np.array(sums)[:, 1]
        best |= {k: own for k, own in enumerate(layers) if others[k] < lowest[k] or not done}
        lowest = np.fmin(lowest, others)
        progress(done, most)
        total = np.sum(history, axis=1)[:, 1]
        least = total.min()
        levelled = looks[np.argmax(total <= least + NO_PROGRESS * min(abs(least), total[0] - least))]
        if done > 1.5 * levelled + most / 6:
            break
    training = np.sum(history, axis=1)[:, 0] / weights[:, 0].sum()
    held_out, error = mean_over_folds(np.array(history)[:, :, 1] / weights[:, 1], weights[:, 1])
    tried = looks[: len(history)].astype(float)
    chosen = int(tried[held_out.argmin()])
    return Tuning("steps", tried, training, held_out, error, chosen), list(best.values())
