"""Folds and resamples of patients, dealt in content order (see `Cohort.content_order`)."""

import zlib

import numpy as np

from dynpred_core.arrays import Floats, Ints

FOLDS = 8  # in which a model is tested on its own training patients


def deal_folds(order: Ints, count: int, seed: int) -> Ints:
    """(n,) a fold for each patient. Neighbours in `order` part, which balances the outcomes."""
    hands = np.tile(np.arange(count), (-(-len(order) // count), 1))
    folds = np.empty(len(order), dtype=np.int64)
    folds[order] = np.random.default_rng(seed).permuted(hands, axis=1).ravel()[: len(order)]
    return folds


def resample_weights(order: Ints, weights: Floats, seed: int, replicates: range) -> Floats:
    """(R, n) bootstrap weights. Each replicate has its own random stream, whoever runs it.

    Whole weights count patients, who are resampled one by one. Other weights travel with
    their patient.
    """
    whole = bool((weights % 1 == 0).all())
    units = weights[order] if whole else np.ones(len(order))
    counts = np.empty((len(replicates), len(order)))
    for row, replicate in enumerate(replicates):
        random = np.random.default_rng([seed, replicate])
        counts[row, order] = random.multinomial(round(units.sum()), units / units.sum())
    return counts if whole else counts * weights


def resample_randoms(
    order: Ints, weights: Floats, usual: Floats, purpose: str
) -> list[np.random.Generator]:
    """A random stream for each resample (R, n), seeded by who was drawn more than `usual`."""
    drawn = (weights > usual * (1 + 1e-9))[:, order]
    return [np.random.default_rng(zlib.crc32(purpose.encode() + row.tobytes())) for row in drawn]
