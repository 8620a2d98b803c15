"""The bootstrap, for any model: a resample of patients is a vector of weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, chunks
from dynpred_core.cohort.folds import resample_weights
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.parallel import run_tasks
from dynpred_core.progress import Progress
from dynpred_core.settings import check_whole

REPLICATES_A_TASK = 25
LEAST_SHARE_THAT_WORKS = 0.7


def bootstrap_replicates(
    refitter: Callable[[Sample], Refit], sample: Sample, count: int, seed: int, progress: Progress
) -> Floats:
    """(R, P) the parameters of the replicates that could be fitted."""
    check_whole(count, "The number of replicates", 2)
    check_whole(seed, "The seed")
    limits.REPLICATES.check(count)
    resample = partial(resample_weights, sample.cohort.content_order, sample.frequency, seed)
    refit, sampling = refitter(sample), sample.weights / sample.frequency
    tasks = [
        partial(_refit, refit, resample, sampling, range(count)[part])
        for part in chunks(count, REPLICATES_A_TASK)
    ]
    replicates = np.vstack(list(run_tasks(tasks, progress, "Resampling patients")))
    worked = np.isfinite(replicates).all(axis=1)
    if worked.mean() < LEAST_SHARE_THAT_WORKS:
        raise FitError(
            f"{count - worked.sum()} of {count} resamples could not be fitted, so bands would "
            "mislead. The cohort has too few events for this model: use fewer columns."
        )
    return np.asarray(replicates[worked])


def _refit(
    refit: Refit, resample: Callable[[range], Floats], sampling: Floats, numbers: range
) -> Floats:
    return refit(resample(numbers) * sampling)
