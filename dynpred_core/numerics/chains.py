"""Checks on Markov chains: split R-hat and effective sample size, both on normalised ranks.

They follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16:667-718.
Draws have axes (chains, steps, quantities).
"""

import numpy as np
from scipy.special import ndtri

from dynpred_core.arrays import Floats


def r_hat(draws: Floats) -> Floats:
    """Near 1 if the halves of all chains agree in both location and spread."""
    folded = np.abs(draws - np.median(draws, axis=(0, 1)))
    ratios = []
    for halves in map(_ranked_halves, (draws, folded)):
        within, total = _variances(halves)
        ratios.append(np.divide(total, within, out=np.full_like(total, np.inf), where=within > 0))
    return np.asarray(np.sqrt(np.maximum(*ratios)))


def effective_size(draws: Floats) -> Floats:
    """How many independent draws would say as much, by Geyer's initial monotone sequence."""
    halves = _ranked_halves(draws)
    chains, steps, _ = halves.shape
    within, total = _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(1, keepdims=True), 2 * steps, axis=1)
    covariances = (
        np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, : steps - steps % 2].mean(0) / steps
    )
    lost = np.divide(within - covariances, total, out=np.zeros_like(covariances), where=total > 0)
    pairs = 2 - lost[::2] - lost[1::2]
    memory = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(0) - 1
    return np.asarray(chains * steps / np.maximum(memory, 1))


def _ranked_halves(draws: Floats) -> Floats:
    from scipy.stats import rankdata  # slow to import

    chains, steps, size = draws.shape
    kept = draws[:, steps % 2 :].reshape(-1, size)
    scores = ndtri((rankdata(kept, axis=0) - 0.375) / (len(kept) + 0.25))
    return np.asarray(scores.reshape(2 * chains, steps // 2, size))


def _variances(halves: Floats) -> tuple[Floats, Floats]:
    """The variance within a chain, and an estimate of the whole that adds their disagreement."""
    within = halves.var(1, ddof=1).mean(0) * (np.ptp(halves, axis=1).max(0) > 0)
    return within, halves.var(1).mean(0) + halves.mean(1).var(0, ddof=1)
