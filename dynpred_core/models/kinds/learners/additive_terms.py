"""The terms of the additive model, and the groups in which they are shrunk."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import chdtri

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.summaries import CLOCKS, WIDEST_SCORE, Feature
from dynpred_core.models.kinds.learners.frame import Frame, strongest
from dynpred_core.numerics.poisson import Counts, GroupPrior, PieceTerms

CURVED = ("covariate", "value", "average", "count", "recency", *CLOCKS)
MAIN = ("covariate", "level", "missing", "value", "ever", "count", "recency")
BENDS = 3  # terms of a curve, beside its straight line
# Where more features could have such terms, those with the largest score statistics do.
MOST_CURVED, MOST_TIMED, MOST_PAIRED = 60, 30, 14
BY_CHANCE = 0.1  # that any term is picked for a bend or a change with time that it lacks
# The functions of time: cosines in the time since the landmark, in the cohort's clock, and in
# the landmark.
MODIFIERS = (("lag", 1), ("lag", 2), ("clock", 1), ("clock", 2), ("clock", 3), ("landmark", 1))

# Prior sds before tuning, and how far tuning may move a group's log variance.
LINE_SD, CURVE_SD, TIME_SD, PAIR_SD, BASELINE_SD, LEVEL_SD = 0.15, 0.06, 0.04, 0.03, 0.3, 2.0
SORT_SPREAD, PREDICTOR_SPREAD = 1.5, 1.0
FEW_PREDICTORS = 25  # any more share the prior variance of this many


@dataclass(frozen=True, eq=False)
class AdditiveTerms:
    """Each array of positions is among the features."""

    curved: Ints
    timed: Ints
    pairs: Ints  # (·, 2)
    centres: Floats  # (M,) of the functions of time

    @classmethod
    def learn(cls, frame: Frame, scores: Floats, landmark: Floats, counts: list[Counts]) -> Self:
        summaries, features = frame.summaries, frame.summaries.features
        scores, modifiers = np.nan_to_num(scores), _modifiers(frame, landmark)
        expected = sum(each.expected for each in counts)
        centres = (modifiers * expected).sum((1, 2)) / np.sum(expected)

        def strength(x: Floats, time: Floats | float = 1.0) -> Floats:
            return np.asarray(sum(each.score_statistics(x, time) for each in counts))

        main = summaries.positions(*MAIN)
        straight = strength(scores[:, main])
        waves = modifiers - centres[:, None, None]
        timed = np.sum([strength(scores[:, main], each) for each in waves], axis=0)
        curved = np.array([at for at in summaries.positions(*CURVED) if features[at].many_valued])
        curved = curved.astype(int)
        bent = _clear(strength(_bends(scores[:, curved])[0]), len(counts))
        pairs = [
            (a, b)
            for a, b in combinations(strongest(main, straight, MOST_PAIRED), 2)
            if features[a].predictor != features[b].predictor
        ]
        # An old value may count for less.
        values = {features[at].predictor: at for at in summaries.positions("value")}
        pairs += [
            (values[features[at].predictor], at)
            for at in summaries.positions("staleness")
            if features[at].predictor in values
        ]
        return cls(
            strongest(curved, strength(scores[:, curved]) + bent, MOST_CURVED),
            strongest(main, straight + _clear(timed, len(MODIFIERS) * len(counts)), MOST_TIMED),
            np.array(pairs, dtype=int).reshape(-1, 2),
            centres,
        )

    def of(self, frame: Frame, scores: Floats, landmark: Floats, pieces: int) -> PieceTerms:
        scores = np.nan_to_num(scores)
        products = scores[:, self.pairs[:, 0]] * scores[:, self.pairs[:, 1]]
        x = np.hstack(
            [np.ones((len(scores), 1)), scores, *_bends(scores[:, self.curved]), products]
        )
        modifiers = _modifiers(frame, landmark)[..., :pieces] - self.centres[:, None, None]
        return PieceTerms(x, np.append(0, self.timed + 1), modifiers)

    def prior(self, features: tuple[Feature, ...]) -> GroupPrior:
        sds, groups = zip(*self._priors(features), strict=True)
        place = {group: at for at, group in enumerate(dict.fromkeys(sum(groups, ())))}
        membership = np.zeros((len(sds), len(place)))
        for term, its_groups in enumerate(groups):
            membership[term, [place[group] for group in its_groups]] = 1
        spread = [SORT_SPREAD if isinstance(group, str) else PREDICTOR_SPREAD for group in place]
        predictors = len({each.predictor for each in features} - {-1})
        narrowing = np.sqrt(FEW_PREDICTORS / max(predictors, FEW_PREDICTORS))
        sd = np.array(sds) * np.where(membership.any(1), narrowing, 1)
        return GroupPrior(sd, membership, np.array(spread))

    def _priors(
        self, features: tuple[Feature, ...]
    ) -> Iterator[tuple[float, tuple[Hashable, ...]]]:
        """Each term's sd and groups: its sort of term (text), and its predictor's terms."""
        yield LEVEL_SD, ()
        for each in features:
            clock = each.sort in CLOCKS
            yield (BASELINE_SD, ()) if clock else (LINE_SD, (each.sort, each.predictor))
        for _ in range(BENDS):
            for each in (features[at] for at in self.curved):
                groups = (f"curved {each.sort}", each.predictor, ("curve", each.predictor))
                yield (BASELINE_SD / 2, ()) if each.sort in CLOCKS else (CURVE_SD, groups)
        for a, b in self.pairs:
            yield PAIR_SD, ("ageing" if features[b].sort == "staleness" else "pair", (a, b))
        for time, _ in MODIFIERS:
            yield BASELINE_SD, ()
            for each in (features[at] for at in self.timed):
                yield TIME_SD, (f"by {time}", each.predictor, ("time", each.predictor))


def _clear(statistics: Floats, degrees: int) -> Floats:
    """The χ² that chance would not give among so many, and 0 for the others.

    Terms that were picked for their luck would all look real, and widen their common prior.
    """
    return statistics * (statistics > chdtri(degrees, BY_CHANCE / max(len(statistics), 1)))


def _modifiers(frame: Frame, landmark: Floats) -> Floats:
    """(M, n, J) each with a mean square of about 1 / its order²."""
    positions = frame.positions(landmark)
    return np.array([np.sqrt(2) * np.cos(np.pi * k * positions[time]) / k for time, k in MODIFIERS])


def _bends(scores: Floats) -> Floats:
    """(BENDS, ...) a smoothing spline's leading terms at these normal scores."""
    table = bend_table()
    position = (scores / WIDEST_SCORE + 1).clip(0, 2) * ((table.shape[1] - 1) / 2)
    below = np.minimum(position.astype(int), table.shape[1] - 2)
    return np.asarray(table[:, below] + np.diff(table)[:, below] * (position - below))


@cache
def bend_table() -> Floats:
    """Independent normal priors on these terms are a penalty on the squared second derivative.

    Sines are that penalty's eigenfunctions. Here they are cleared of their straight part, and
    rotated so that the leading terms hold most of what is left where patients' scores lie.
    """
    score, order = np.linspace(-WIDEST_SCORE, WIDEST_SCORE, 121), np.arange(1, 9)[:, None]
    sines = np.sin(np.pi * order * (score / WIDEST_SCORE + 1) / 2) / order**2
    density = np.exp(-(score**2) / 2) / np.exp(-(score**2) / 2).sum()
    sines -= (sines @ density)[:, None] + np.outer(sines @ (density * score), score) / (
        density @ score**2
    )
    rotation, sizes, _ = np.linalg.svd(sines * np.sqrt(density), full_matrices=False)
    table = rotation.T[:BENDS] @ sines / sizes[0]
    return np.asarray(table * np.sign(table[:, -1:]))  # saved coefficients need a fixed sign
