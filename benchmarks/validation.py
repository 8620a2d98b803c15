"""The speed of scoring and of cross-validation, and the memory that scoring takes."""

from benchmarks.timing import against_peer, row  # isort: skip

import tracemalloc

import numpy as np

import dynpred_core as dp
from tests import reference


def exponential_patients(n, seed):
    """Time, status, predictor and true 3-year risk, as riskRegression was timed."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    event, censoring = random.exponential(10 / np.exp(x)), random.uniform(0, 12, n)
    return np.minimum(event, censoring), (event <= censoring) * 1, x, -np.expm1(-0.3 * np.exp(x))


def scoring(n):
    time, status, _, risk = exponential_patients(n, seed=1)

    def work():
        found = dp.score(time, status, risk, 3)
        return found.auc, found.auc_se, found.brier, found.brier_se, found.null_brier_se, found.ipa

    return work


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    job = "AUC and Brier with SEs, 100,000 rows"
    against_peer(job, scoring(100_000), "riskRegression", 1.0, 15, repeats=5)
    small, large = (peak_megabytes(scoring(n)) for n in (100_000, 1_000_000))
    verdict = "met" if large < 11 * small else "**missed**"
    memory = f"{small:.0f} / {large:.0f} MB"
    row("Its peak memory, 100,000 / 1,000,000 rows", memory, "", "", "linear", verdict)

    cohort = reference.pbc2()
    models = {"Joint": dp.Spec("joint", markers=["serBilir", "albumin"])}
    against_peer(
        "5-fold validation, two-marker joint model",
        lambda: dp.validate(models, cohort, [2, 4, 6], 3),
        "JMbayes2",
        100,
        40,
        repeats=2,
    )


if __name__ == "__main__":
    main()
