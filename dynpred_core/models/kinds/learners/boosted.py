"""Boosted trees on the whole history, averaged over halves of the patients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.folds import resample_randoms
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.summaries import CLOCKS, WIDEST_SCORE
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.kinds.learners.calibration import Calibration
from dynpred_core.models.kinds.learners.frame import Frame, strongest
from dynpred_core.models.kinds.learners.model import Learner
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.rows import LandmarkRows, alike_and_folds
from dynpred_core.models.options import About, Options
from dynpred_core.numerics.poisson import Counts
from dynpred_core.numerics.trees import Rates, Trees
from dynpred_core.progress import Progress, between

# The pieces end at quantiles of the waits for an event in the window, then at multiples of it.
QUANTILES, MULTIPLES = np.array([0.15, 0.5]), np.array([1, 2.5])
# The patients are halved this many times over. Bit b of a patient's fold says which half.
HALVINGS = 3
FEW_FITS = 1.31  # Student's t over z at 97.5%: the scatter of six fits is itself uncertain
RIDGE = 8.0  # events, which hold a leaf to no effect
FEWEST_CASES = 5  # of a cause in each half, to grow trees
# Each pair of fits sees about this many pieces of rows, over the number of features.
CELLS_BY_FEATURES, FEWEST_CELLS, MOST_CELLS = 1_000_000, 10_000, 60_000
CELLS_AN_EVENT = 30  # and no more than this, since they would add little
EVENT_SHARE = 0.4  # of those, at most
MOST_EXTRA_FEATURES = 80  # beyond each predictor's main one
SLOPE_SD = 0.3  # of its calibration: trees that stop early are too timid


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Boosted(Learner[LearnerOptions]):
    """For each cause, its parameters are the shares of each half's trees."""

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
        first, folds = alike_and_folds(sample, 2**HALVINGS, options.seed)
        # Identical patients become one, so that a patient entered twice is one of weight 2.
        own = first[rows.patient] == rows.patient
        multiple = (np.bincount(first, sample.weights, len(sample)) / sample.weights)[rows.patient]
        cells = _Cells(frame, scores[own], rows.landmark[own], rows.patient[own])
        random, trees, calibrations = np.random.default_rng(options.seed), [], []
        for done, each in enumerate(counts):
            each = Counts(each.events[own], each.expected[own]).weighted(multiple[own, None])
            stage = between(progress, done / len(counts), (done + 1) / len(counts), "Growing trees")
            trees.append(tuple(_grow(cells, each, folds, random, stage)))
            calibrations.append(_calibration(trees[-1], cells, each, folds, random))
        return cls(
            options=options,
            design=sample.design,
            parameters=np.full(len(trees) * 2 * HALVINGS, 0.5 / HALVINGS),
            frame=frame,
            calibrations=tuple(calibrations),
            influence={},
            trees=tuple(trees),
        ).described(rows, scores)

    def raw_ratios(
        self, scores: Floats, landmark: Floats, pieces: int, parameters: Floats
    ) -> Floats:
        row, piece = np.divmod(np.arange(len(scores) * pieces), pieces)
        x = _inputs(self.frame, scores, landmark, row, piece)
        ratios = np.zeros((len(self.trees), len(parameters), len(x)))
        for cause, shares in enumerate(self._by_cause(parameters).swapaxes(0, 1)):
            for trees, share in zip(self.trees[cause], shares.T, strict=True):
                if share.any():
                    ratios[cause] += np.outer(share, trees.log_ratio(x))
        return ratios.reshape(*ratios.shape[:2], len(scores), pieces)

    def refitter(self, sample: Sample) -> Refit:
        """No tree is grown again: fits to halves scatter about their mean as whole fits would."""
        order, shape = sample.cohort.content_order, (len(self.trees), 2 * HALVINGS)

        def refit(weights: Floats) -> Floats:
            randoms = resample_randoms(order, weights, sample.weights, self.about.kind)
            drawn = np.array([random.standard_normal(shape) for random in randoms])
            change = (drawn - drawn.mean(-1, keepdims=True)) * FEW_FITS / np.sqrt(2 * HALVINGS - 1)
            return np.asarray(self.parameters + change.reshape(len(weights), -1))

        return refit

    def held_out(self, sample: Sample) -> tuple[Ints, Floats]:
        """Each fold is predicted by the halves that it is not in."""
        unseen = ~np.array(list(_halves(np.arange(2**HALVINGS)))).T
        folds = alike_and_folds(sample, 2**HALVINGS, self.options.seed)[1]
        return folds, np.tile(unseen / HALVINGS, len(self.trees))

    def _by_cause(self, parameters: Floats) -> Floats:
        return parameters.reshape(len(parameters), len(self.trees), -1)


@dataclass(frozen=True, eq=False)
class _Cells:
    """The pieces of the landmark rows, of which each fit draws a sample."""

    frame: Frame
    scores: Floats
    landmark: Floats
    patient: Ints

    def draw(self, counts: Counts, random: np.random.Generator) -> tuple[Rates, Ints, Ints]:
        """Weighted to stand for all, with their rows and pieces. Events are the likeliest drawn."""
        size = np.clip(CELLS_BY_FEATURES / (self.scores.shape[1] + 2), FEWEST_CELLS, MOST_CELLS)
        events, expected = counts.events, counts.expected
        size = min(size, CELLS_AN_EVENT * (events.sum() + 20))
        by_event = EVENT_SHARE * events / max(events.sum(), 1e-300)
        by_exposure = (1 - EVENT_SHARE) * expected / expected.sum()
        chance = np.minimum(size * np.maximum(by_event, by_exposure), 1) * (expected > 1e-12)
        row, piece = np.nonzero(random.random(chance.shape) < chance)
        x, kept = _inputs(self.frame, self.scores, self.landmark, row, piece), chance[row, piece]
        return Rates(x, events[row, piece] / kept, expected[row, piece] / kept), row, piece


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
    known, progress = scores[row], frame.positions(landmark)["clock"][row, piece]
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
            drawn, row, _ = cells.draw(counts, random)
            patient = cells.patient[row]
        inside = half[patient]
        cases = (len(np.unique(patient[side & (drawn.events > 0)])) for side in (inside, ~inside))
        if min(cases) < FEWEST_CASES:
            yield Trees.flat(drawn.take(inside))
        else:
            seed = int(random.integers(2**31))
            yield Trees.grow(drawn.take(inside), drawn.take(~inside), RIDGE, seed)


def _calibration(
    trees: tuple[Trees, ...],
    cells: _Cells,
    counts: Counts,
    folds: Ints,
    random: np.random.Generator,
) -> Calibration:
    drawn, row, piece = cells.draw(counts, random)
    held_out = np.zeros(len(row))
    for each, half in zip(trees, _halves(folds[cells.patient[row]]), strict=True):
        held_out[~half] += each.log_ratio(drawn.x[~half]) / HALVINGS
    waves = Calibration.waves(cells.frame, cells.landmark)[:, row, piece]
    return Calibration.fit(held_out, waves, Counts(drawn.events, drawn.expected), SLOPE_SD)
