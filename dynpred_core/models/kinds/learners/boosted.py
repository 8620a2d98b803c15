"""Boosted trees on the whole history, averaged over halves of the patients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.folds import deal_folds, resample_randoms
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.summaries import CLOCKS, WIDEST_SCORE
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.kinds.learners.model import Frame, Learner, strongest
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.rows import LandmarkRows
from dynpred_core.models.options import About, Options
from dynpred_core.numerics.poisson import Counts, GroupPrior, PieceTerms, fit_poisson
from dynpred_core.numerics.trees import Rates, Trees
from dynpred_core.progress import Progress, between

# The pieces end at quantiles of the waits for an event in the window, then at multiples of it.
QUANTILES, MULTIPLES = np.array([0.15, 0.5]), np.array([1, 2.5])
# The patients are halved this many times over. Bit b of a patient's fold says which half.
HALVINGS = 3
RIDGE = 8.0  # events, which hold a leaf to no effect
FEWEST_CASES = 5  # of a cause in each half, to grow trees
# Each pair of fits sees about this many pieces of rows, over the number of features.
CELLS_BY_FEATURES, FEWEST_CELLS, MOST_CELLS = 1_000_000, 10_000, 60_000
EVENT_SHARE = 0.4  # of those, at most
MOST_EXTRA_FEATURES = 80  # beyond each predictor's main one
MOST_ALIKE = 4  # identical patients who stay together
SLOPE_SD = 0.3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Boosted(Learner[LearnerOptions]):
    """For each cause, its parameters are a level and then the share of each half's trees."""

    about: ClassVar[About] = About(
        kind="boosted",
        title="Boosted trees on the whole history",
        short_title="Boosted trees",
        description="Finds thresholds and combinations of predictors by itself. Best with "
        "thousands of patients.",
        markers="optional",
        events="optional",
        separates_causes=True,
        every_column=True,
    )
    options_type: ClassVar[type[Options]] = LearnerOptions

    trees: tuple[tuple[Trees, ...], ...]  # by cause, then half

    @classmethod
    def estimate(cls, sample: Sample, options: LearnerOptions, progress: Progress) -> Self:
        rows = LandmarkRows.of(sample, options)
        frame, scores = Frame.learn(rows, options, rows.cuts(QUANTILES, MULTIPLES))
        counts = rows.counts(frame.cuts, frame.reference)
        frame, scores = _narrowed(frame, scores, counts)
        first, folds = _twins_and_folds(sample, options.seed)
        # Identical patients become one, so that a patient entered twice is one of weight 2.
        own = first[rows.patient] == rows.patient
        multiple = (np.bincount(first, sample.weights, len(sample)) / sample.weights)[rows.patient]
        cells = _Cells(frame, scores[own], rows.landmark[own], rows.patient[own])
        random, trees, parameters = np.random.default_rng(options.seed), [], []
        for done, each in enumerate(counts):
            each = Counts(each.events[own], each.expected[own]).weighted(multiple[own, None])
            stage = between(progress, done / len(counts), (done + 1) / len(counts), "Growing trees")
            trees.append(tuple(_grow(cells, each, folds, random, stage)))
            parameters.append(_calibrated(trees[-1], cells, each, folds, random))
        return cls(
            options=options,
            design=sample.design,
            parameters=np.concatenate(parameters),
            frame=frame,
            influence={},
            trees=tuple(trees),
        ).described(rows, scores)

    def log_ratios(
        self, scores: Floats, landmark: Floats, pieces: int, parameters: Floats
    ) -> Floats:
        row, piece = np.divmod(np.arange(len(scores) * pieces), pieces)
        x = _inputs(self.frame, scores, landmark, row, piece)
        ratios = np.empty((len(self.trees), len(parameters), len(x)))
        for cause, own in enumerate(self._by_cause(parameters).swapaxes(0, 1)):
            ratios[cause] = own[:, :1]
            for trees, share in zip(self.trees[cause], own[:, 1:].T, strict=True):
                if share.any():
                    ratios[cause] += np.outer(share, trees.log_ratio(x))
        return ratios.reshape(*ratios.shape[:2], len(scores), pieces)

    def refitter(self, sample: Sample) -> Refit:
        """No tree is grown again: fits to halves scatter about their mean as whole fits would."""
        order, estimate = sample.cohort.content_order(), self._by_cause(self.parameters[None])
        shares = estimate[0, :, 1:]

        def refit(weights: Floats) -> Floats:
            randoms = resample_randoms(order, weights, sample.weights, self.about.kind)
            drawn = np.array([random.standard_normal(shares.shape) for random in randoms])
            drawn -= drawn.mean(-1, keepdims=True)
            change = np.pad(drawn / np.sqrt(2 * HALVINGS - 1), ((0, 0), (0, 0), (1, 0)))
            return np.asarray((estimate + change).reshape(len(weights), -1))

        return refit

    def held_out(self, sample: Sample) -> tuple[Ints, Floats]:
        """Each fold is predicted by the halves that it is not in."""
        unseen = ~np.array(list(_halves(np.arange(2**HALVINGS)))).T
        factors = np.pad(2.0 * unseen, ((0, 0), (1, 0)), constant_values=1)
        parameters = self._by_cause(self.parameters[None]) * factors[:, None]
        return _twins_and_folds(sample, self.options.seed)[1], parameters.reshape(len(unseen), -1)

    def _by_cause(self, parameters: Floats) -> Floats:
        return parameters.reshape(len(parameters), len(self.trees), -1)


@dataclass(frozen=True, eq=False)
class _Cells:
    """The pieces of the landmark rows, of which each fit draws a sample."""

    frame: Frame
    scores: Floats
    landmark: Floats
    patient: Ints

    def draw(self, counts: Counts, random: np.random.Generator) -> tuple[Rates, Ints]:
        """Weighted to stand for all, with each one's patient. Events are the likeliest drawn."""
        size = np.clip(CELLS_BY_FEATURES / (self.scores.shape[1] + 2), FEWEST_CELLS, MOST_CELLS)
        events, expected = counts.events, counts.expected
        by_event = EVENT_SHARE * events / max(events.sum(), 1e-300)
        by_exposure = (1 - EVENT_SHARE) * expected / expected.sum()
        chance = np.minimum(size * np.maximum(by_event, by_exposure), 1) * (expected > 1e-12)
        row, piece = np.nonzero(random.random(chance.shape) < chance)
        x, kept = _inputs(self.frame, self.scores, self.landmark, row, piece), chance[row, piece]
        return Rates(x, events[row, piece] / kept, expected[row, piece] / kept), self.patient[row]


def _narrowed(frame: Frame, scores: Floats, counts: list[Counts]) -> tuple[Frame, Floats]:
    """Without the faintest features, if there are very many. Each predictor keeps its main one."""
    x, summaries = np.nan_to_num(scores), frame.summaries
    squares = x**2 - (x**2).mean(0)
    strength = np.sum([each.score_statistics(z) for each in counts for z in (x, squares)], axis=0)
    main = summaries.positions("covariate", "value", "ever", *CLOCKS)
    others = np.setdiff1d(np.arange(x.shape[1]), main)
    kept = np.union1d(main, strongest(others, strength[others], MOST_EXTRA_FEATURES))
    features = tuple(summaries.features[at] for at in kept)
    return replace(frame, summaries=replace(summaries, features=features)), scores[:, kept]


def _inputs(frame: Frame, scores: Floats, landmark: Floats, row: Ints, piece: Ints) -> Floats:
    """What the trees split on: the features, the piece, and its place on the cohort's clock."""
    unknown = np.zeros(scores.shape[1])
    unknown[frame.summaries.positions("recency")] = WIDEST_SCORE  # never is longest ago
    known, progress = scores[row], frame.progress(landmark)[row, piece]
    filled = np.where(np.isnan(known), unknown, known)
    return np.column_stack([filled, piece - 2.0, 5 * (progress - 0.5)])


def _halves(folds: Ints) -> Iterator[Bools]:
    for bit in range(HALVINGS):
        yield folds >> bit & 1 == 0
        yield folds >> bit & 1 == 1


def _grow(
    cells: _Cells, counts: Counts, folds: Ints, random: np.random.Generator, progress: Progress
) -> Iterator[Trees]:
    """Trees for each half, stopped by the other."""
    for done, half in enumerate(_halves(folds)):
        progress(done / (2 * HALVINGS), "")
        if done % 2 == 0:
            drawn, patient = cells.draw(counts, random)
        inside = half[patient]
        cases = (len(np.unique(patient[side & (drawn.events > 0)])) for side in (inside, ~inside))
        if min(cases) < FEWEST_CASES:
            yield Trees.flat(drawn.take(inside))
        else:
            seed = int(random.integers(2**31))
            yield Trees.grow(drawn.take(inside), drawn.take(~inside), RIDGE, seed)


def _calibrated(
    trees: tuple[Trees, ...],
    cells: _Cells,
    counts: Counts,
    folds: Ints,
    random: np.random.Generator,
) -> Floats:
    """The level and shares that fit the patients whom each half has not seen.

    Trees that stop early are too timid, and more so once they are averaged.
    """
    drawn, patient = cells.draw(counts, random)
    held_out = np.zeros(len(patient))
    for each, half in zip(trees, _halves(folds), strict=True):
        held_out[~half[patient]] += each.log_ratio(drawn.x[~half[patient]]) / HALVINGS
    x = np.column_stack([np.ones(len(patient)), held_out])
    level, steeper = fit_poisson(
        PieceTerms(x, np.empty(0, dtype=int), np.empty((0, len(x), 1))),
        Counts(drawn.events[:, None], (drawn.expected * np.exp(held_out))[:, None]),
        GroupPrior(np.array([1, SLOPE_SD]), np.empty((2, 0)), np.empty(0)),
    ).coefficients
    return np.append(level, np.full(len(trees), max(1 + steeper, 0) / len(trees)))


def _twins_and_folds(sample: Sample, seed: int) -> tuple[Ints, Ints]:
    """(n,) the first of a few patients with the same data as each patient, and each one's fold."""
    order, histories, follow_up = sample.cohort.content_order(), sample.histories, sample.follow_up
    facts = [follow_up.entry, follow_up.exit, follow_up.cause, *histories.values.T]
    for records in (*histories.markers, *histories.events):
        facts += [records.counts, records.total(records.time), records.total(records.value)]
    table = np.nan_to_num(np.array(facts)[:, order], nan=np.inf, posinf=np.inf)
    place = np.arange(len(order))
    differs = np.append(True, (table[:, 1:] != table[:, :-1]).any(0))
    leads = (place - np.maximum.accumulate(place * differs)) % MOST_ALIKE == 0
    first, folds, group = np.empty_like(order), np.empty_like(order), np.cumsum(leads) - 1
    first[order] = order[leads][group]
    folds[order] = deal_folds(np.arange(leads.sum()), 2**HALVINGS, seed)[group]
    return first, folds
