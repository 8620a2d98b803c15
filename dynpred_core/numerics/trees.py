"""Boosted Poisson trees: grown by scikit-learn, kept and evaluated as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, chunks

LEAVES = 6
RATE = 0.2
FEATURE_SHARE = 0.3
PATIENCE = 8  # rounds without a better held-out likelihood
MOST_ROUNDS = 300
LEAST_ROWS = 10
# Features are about standard normal. They are cut at multiples of STEP, and a split passes from
# one branch to the other over a stretch of RAMP, so that a prediction never jumps.
STEP, WIDEST, RAMP = 0.2, 3.0, 0.8
CELLS_A_BLOCK = 30_000


@dataclass(frozen=True, eq=False)
class Rates:
    """Rows to learn from: `events` against the number that a reference hazard expects."""

    x: Floats  # (N, p)
    events: Floats  # (N,)
    expected: Floats  # (N,) above zero

    def take(self, chosen: Bools) -> Self:
        return type(self)(self.x[chosen], self.events[chosen], self.expected[chosen])


@dataclass(frozen=True, eq=False)
class Trees:
    """T trees of S splits, whose sum is a log hazard ratio.

    A tree's nodes are its splits, each before its branches, and then its S + 1 leaves.
    """

    level: float
    feature: Ints  # (T, S)
    threshold: Floats  # (T, S)
    branches: Ints  # (T, S, 2) the nodes below and above the threshold
    leaves: Floats  # (T, S + 1)

    @classmethod
    def grow(cls, rows: Rates, held_out: Rates, ridge: float, seed: int) -> Self:
        """Add trees until they stop helping the held-out rows. `ridge` is in events a leaf."""
        from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import
        from threadpoolctl import threadpool_limits

        learner = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=RATE,
            max_iter=MOST_ROUNDS,
            max_leaf_nodes=LEAVES,
            min_samples_leaf=LEAST_ROWS,
            l2_regularization=ridge,
            max_features=FEATURE_SHARE,
            max_bins=round(2 * WIDEST / STEP) + 1,
            early_stopping=True,
            n_iter_no_change=PATIENCE,
            random_state=seed,
        )
        # More threads gain little on trees this small, and crawl on a busy machine.
        with threadpool_limits(1, "openmp"):
            learner.fit(
                _binned(rows.x),
                rows.events / rows.expected,
                rows.expected,
                X_val=_binned(held_out.x),
                y_val=held_out.events / held_out.expected,
                sample_weight_val=held_out.expected,
            )
        trees = [_arrays(tree.nodes) for (tree,) in learner._predictors]
        return cls(learner._baseline_prediction.item(), *map(np.array, zip(*trees, strict=True)))

    @classmethod
    def flat(cls, rows: Rates) -> Self:
        """No trees: one ratio for everyone."""
        level = float(np.log((rows.events.sum() + 0.5) / (rows.expected.sum() + 0.5)))
        none = np.empty((0, LEAVES - 1), dtype=np.int16)
        return cls(level, none, none * 1.0, np.stack([none, none], -1), np.empty((0, LEAVES)))

    def log_ratio(self, x: Floats) -> Floats:
        """(N,) for features (N, p)."""
        count, splits = self.feature.shape
        tree, total = np.arange(count), np.empty(len(x))
        for rows in chunks(len(x), CELLS_A_BLOCK // max(count, 1)):
            features = np.ascontiguousarray(x[rows].T) / RAMP
            nodes = np.empty((2 * splits + 1, count, features.shape[1]))
            nodes[splits:] = self.leaves.T[..., None]
            for split in reversed(range(splits)):
                share = features[self.feature[:, split]]
                share += 0.5 - self.threshold[:, split, None] / RAMP
                below, above = (nodes[side, tree] for side in self.branches[:, split].T)
                above -= below
                above *= share.clip(0, 1, out=share)
                np.add(below, above, out=nodes[split])
            total[rows] = nodes[0].sum(0)
        return self.level + total


def _binned(x: Floats) -> Floats:
    return np.asarray(np.rint(np.clip(x, -WIDEST, WIDEST) / STEP) * STEP)


def _arrays(nodes: Any) -> tuple[Ints, Floats, Ints, Floats]:
    """One of scikit-learn's trees, padded to the full size with splits that nothing reaches."""
    size, is_leaf = LEAVES - 1, nodes["is_leaf"].astype(bool)
    place = np.where(is_leaf, size + np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    splits, spare = nodes[~is_leaf], (0, LEAVES - is_leaf.sum())
    branches = place[np.column_stack([splits["left"], splits["right"]])]
    return (
        np.pad(splits["feature_idx"], spare).astype(np.int16),
        np.pad(splits["num_threshold"], spare),
        np.pad(branches, (spare, (0, 0)), constant_values=size).astype(np.int8),
        np.pad(nodes["value"][is_leaf], spare),
    )
