"""An example of a task. As tasks/binomial/task.py, it adds `--loss binomial`, for successes out of trials."""

import numpy as np

from costfit.assess.calibrators import Offset
from costfit.columns.response import Companion, Response, ResponseReader
from costfit.errors import CostfitError
from costfit.losses import Logistic
from costfit.tasks.quantity.task import QuantityTask


class Successes(Response, frozen=True):
    """y is the share of a row's trials that succeeded."""

    trials: np.ndarray

    @property
    def weight_factor(self):
        return self.trials


class SuccessReader(ResponseReader):
    def read(self, table, target, y, companions):
        trials = companions["exposure"]
        if (faulty := (y < 0) | (y > trials)).any():
            place = table.place(table.find(target.name), faulty)
            raise CostfitError(f"{place}, but successes run from 0 to the trials. Correct it.")
        return Successes(y / np.where(trials > 0, trials, np.nan), trials)


class BinomialTask(QuantityTask):
    name, noun = "binomial", "successes out of trials"
    losses, keywords = ("binomial",), ("loss", "exposure")
    uncalibrated = Offset(link="logit")
    binning = None  # a cluster calibrates on a sample

    def reader(self):
        if self.settings.exposure is None:
            raise CostfitError("--loss binomial needs the number of trials. Give its column to --exposure.")
        return SuccessReader((Companion("exposure", self.settings.exposure, "the trials"),), quantity=True)

    def training_losses(self, source):
        return {"binomial": Logistic()}


TASK = BinomialTask
