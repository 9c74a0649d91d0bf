"""A network for each fold, stopped where the others' held-out loss is lowest. The model is their mean."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice

import numpy as np

from costfit.columns.encoding import Encoding, Summaries
from costfit.columns.sample import Sample
from costfit.learners.curve_points import grids_of
from costfit.learners.mixing import mean_over_folds, row_losses
from costfit.learners.network.effects import scorers_of
from costfit.learners.network.inputs import NetworkInputs
from costfit.learners.network.layers import Layers, output
from costfit.learners.network.training import Network, ScaledLoss, Schedule
from costfit.learners.protocol import Description, Source, Tuned, Tuning
from costfit.losses import Loss
from costfit.support.arrays import Floats, Mask
from costfit.support.limits import check_memory
from costfit.support.progress import Progress
from costfit.support.threads import spread, workers
from costfit.support.wording import percent, short

# These defaults did well across the tables of benchmarks/public_tables.py.
UNITS = 64
RATE = 0.02
DROPOUT = 0.15
FEWEST_STEPS, MOST_STEPS = 200, 10_000
STEPS_BY_ROOT = 4.5  # times the square root of the number of rows
LOOKS = 20  # at the held-out loss

MOST_NETWORKS = 10  # with more folds, a network leaves out several
FIRST_WEIGHTS = 100_000  # a wide table gets fewer units, which bounds the size of model.json
MOST_JUDGED = 10_000  # rows of a fold, at each look


@dataclass(frozen=True)
class NetworkLearner:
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

    def _schedule(self, rows: int) -> Schedule:
        batch_size = self.batch_size or int(np.clip(rows // 100, 256, 512))
        steps = self.steps or int(np.clip(STEPS_BY_ROOT * math.sqrt(rows), FEWEST_STEPS, MOST_STEPS))
        dropout = DROPOUT if self.dropout is None else self.dropout
        return Schedule(steps, min(batch_size, rows), self.rate or RATE, dropout)

    def _tune(self, summaries: Summaries, loss: Loss, progress: Progress, sample: Sample) -> Tuned:
        assert sample.fold is not None
        inputs, folds = NetworkInputs.learn(Encoding.learn(summaries), sample), int(sample.fold.max()) + 1
        width, count, schedule = len(inputs.means), min(folds, MOST_NETWORKS), self._schedule(len(sample))
        check_memory(4 * len(sample) * width, "Fitting a network", "Try --model trees, or fewer rows.")
        x = inputs.matrix(sample.features, np.float32)
        sizes = [int(np.clip(FIRST_WEIGHTS // width, 8, UNITS)), UNITS, sample.classes or 1]
        cases = float(sample.cases.sum()) * (1 - 1 / count)
        runs = [
            _Run(
                Network(inputs.widths, sizes, schedule, cases, np.random.default_rng([self.seed, number])),
                x,
                sample,
                loss,
                sample.fold % count == number,
            )
            for number in range(count)
        ]
        tuning, best = _stop_early(runs, schedule.steps, progress)
        grids = grids_of(inputs.encoding, summaries)
        *members, scorer = scorers_of(best, [run.scaled for run in runs], inputs, grids, sample)
        settings = asdict(schedule) | {"steps": int(tuning.chosen), "networks": count}
        refits = [members[fold % count] for fold in range(folds)]
        return Tuned(scorer, refits, tuning, settings, extra_parameters=None)


class _Run:
    """A network that trains on some rows, and is judged on the others."""

    def __init__(self, network: Network, x: Floats, sample: Sample, loss: Loss, held: Mask) -> None:
        self.network, self._x, self._loss = network, x, loss
        rows, others = np.flatnonzero(~held), np.flatnonzero(held)
        self.scaled, self._batches = ScaledLoss(loss, sample, rows), network.batches(rows)
        # As many training rows are judged as held-out ones, which Cox's loss needs to be comparable.
        count, rng = min(len(others), len(rows), MOST_JUDGED), np.random.default_rng(0)
        judged = [rng.permutation(rows)[:count], rng.permutation(others)[:MOST_JUDGED]]
        self._judged = [(each, sample.take(each)) for each in judged]
        self.weights = [loss.row_weights(own.loss_y, own.weight).sum() for _, own in self._judged]
        self._first_loss = 0.0

    def advance(self, steps: int) -> tuple[Layers, list[float]]:
        """The averaged layers after more steps, and their summed training and held-out loss."""
        for batch in islice(self._batches, steps):
            self.network.step(self._x, batch, self.scaled.slope)
        layers = self.network.layers(self.network.average.copy())
        sums = [
            row_losses(self._loss, own, self.scaled.scores(output(layers, self._x[rows]))).sum()
            for rows, own in self._judged
        ]
        self._first_loss = self._first_loss or float(sums[0])
        if 0 <= sums[0] < self._first_loss:
            self.network.unexplained = float(sums[0]) / self._first_loss
        return layers, sums


def _stop_early(runs: list[_Run], most: int, progress: Progress) -> tuple[Tuning, list[Layers]]:
    """Train all in step, until the best held-out loss lies far behind."""
    # Looks are closer at first, where a weak signal is soon learned.
    looks = np.unique(np.linspace(0, 1, LOOKS) ** 1.7 * most // 1).astype(int)
    weights = np.array([run.weights for run in runs])
    history: list[tuple[list[float], ...]] = []
    lowest, best = np.full(len(runs), np.inf), {}
    for done, more in zip(looks.tolist(), np.diff(looks, prepend=0).tolist(), strict=True):
        layers, sums = zip(*spread(partial(_Run.advance, steps=more), runs), strict=True)
        if not np.isfinite(sums).all() and history:  # a rate that was too high
            break
        history.append(sums)
        # No fold has a say in where its own network stops, so that validation can judge that network on it.
        others = (1 - np.eye(len(runs))) @ np.array(sums)[:, 1]
        best |= {k: own for k, own in enumerate(layers) if others[k] < lowest[k] or not done}
        lowest = np.fmin(lowest, others)
        chosen = int(looks[np.sum(history, axis=1)[:, 1].argmin()])
        progress(done, most)
        if done > 1.5 * chosen + most / 6:
            break
    training = np.sum(history, axis=1)[:, 0] / weights[:, 0].sum()
    held_out, error = mean_over_folds(np.array(history)[:, :, 1] / weights[:, 1], weights[:, 1])
    tried = looks[: len(history)].astype(float)
    return Tuning("steps", tried, training, held_out, error, chosen), list(best.values())
