"""The copula model of the event time and the markers' latest values."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from dynpred_core.arrays import Z95, Floats
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.selection import shrinkage_note, strongest
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.inference.terms import Term, Trend, delta_method, perturbed
from dynpred_core.models.kinds.copula.dependence import FAMILIES, ONE_SIDED, Dependence
from dynpred_core.models.kinds.copula.fitting import TwoStageFit
from dynpred_core.models.kinds.copula.options import CopulaOptions
from dynpred_core.models.kinds.copula.structure import Structure, Visits
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import ParametricModel
from dynpred_core.progress import Progress

TREND_POINTS = 41


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MarkerCopula(ParametricModel[CopulaOptions]):
    about: ClassVar[About] = About(
        kind="copula",
        title="Rank among similar patients (copula)",
        short_title="Copula",
        description="Ranks the latest marker values among similar patients, and ties that rank "
        "to the time left. Quick, and predicts from any time.",
        markers="required",
        ordinal_markers=False,
        default_markers=4,
    )
    options_type: ClassVar[type[Options]] = CopulaOptions

    structure: Structure
    dependence: Dependence

    @classmethod
    def estimate(cls, sample: Sample, options: CopulaOptions, progress: Progress) -> Self:
        sample, notes = _within_family(sample, options)
        visits = Visits.of(sample)
        structure = Structure.learn(sample, visits, options)
        fit = TwoStageFit(structure, sample, visits, options, progress)
        progress(0.8, "Finding standard errors")
        model = cls(
            options=options,
            design=sample.design,
            parameters=fit.parameters,
            covariance=fit.covariance(sample.variance_weights),
            log_likelihood=fit.log_likelihood,
            structure=structure,
            dependence=fit.dependence,
        )
        usual_visit = np.average(visits.time, weights=sample.weights[visits.owner])
        caveat = (
            f"The copula adds {fit.gain:.1f} to the log-likelihood. That treats a patient's visits "
            "as independent, so AIC flatters larger models; the standard errors allow for it."
        )
        return replace(
            model,
            notes=(
                *notes,
                *shrinkage_note(structure.event.ridge),
                *model._findings(float(usual_visit)),
                caveat,
            ),
        )

    def refitter(self, sample: Sample) -> Refit:
        return TwoStageFit(self.structure, sample, Visits.of(sample), self.options).refit

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        structure, x, landmark = self.structure, histories.covariates, histories.landmark
        parts = structure.split(parameters)
        by_marker = zip(structure.markers, parts.markers, histories.markers, strict=True)
        scores = np.stack(
            [each.latest_score(fitted, known, x) for each, fitted, known in by_marker], -1
        )
        observed = np.column_stack([known.counts > 0 for known in histories.markers])
        start = landmark
        # The t copula links opposite tails too: outliving a dire value would foretell a long life.
        if self.options.since_visit == "survived" and self.options.family != "t":
            start = np.max([known.last(known.time, -1) for known in histories.markers], axis=0)
        predictors = structure.association.matrix(start, x) @ parts.association.mT
        effects, baseline = np.split(parts.event, [x.shape[1]], axis=1)
        moments = np.column_stack([np.maximum(start, histories.entry), landmark, times])
        cumulative = structure.event.cumulative(baseline, moments)
        hazard = (cumulative[..., 1:] - cumulative[..., :1]) * (moments[:, 1:] > moments[:, :1])
        hazard *= np.exp(np.minimum(effects @ x.T, 100))[..., None]
        given = self.dependence.given(scores, observed, parts.correlations)
        so_far, ahead = np.split(given.survival(hazard, predictors), [1], axis=-1)
        # Where the chance of having come this far underflows, none of it is left later on.
        left = np.divide(ahead, so_far, out=np.zeros_like(ahead), where=so_far > 0)
        return np.asarray((1 - left) * (hazard[..., 1:] > hazard[..., :1]))[..., None]

    def coarsened(self) -> Self:
        event = self.structure.event.coarsened(self.design.time_scale)
        return replace(self, structure=replace(self.structure, event=event))

    def terms(self, parameters: Floats) -> list[Term]:
        structure, design = self.structure, self.design
        parts = structure.split(parameters)
        terms = structure.event.terms(parts.event, design)
        for at, marker in enumerate(design.markers):
            terms += structure.association.terms(
                f"{marker.term} association",
                parts.association[:, at],
                design,
                # For the one-sided families zero is not independence, so it is not tested.
                intercept="plain" if self.options.family in ONE_SIDED else "effect",
            )
        for at, marker in enumerate(design.markers):
            terms += structure.markers[at].terms(marker, parts.markers[at], design)
        pairs = zip(combinations(design.markers, 2), parts.correlations.T, strict=True)
        return terms + [
            Term("marker correlation", f"{one.term}, {other.term}", value, "plain")
            for (one, other), value in pairs
        ]

    def trends(self, parameters: Floats) -> list[Trend]:
        knots = self.structure.association.knots
        time = np.linspace(knots[0], knots[-1], TREND_POINTS)
        correlations = np.clip(self._correlations(parameters, time), -1 + 1e-12, 1 - 1e-12)
        return [
            Trend(
                f"{marker.term_label}: association with the time to {self.design.outcome}",
                "Correlation",
                time,
                np.arctanh(correlations[..., at]),
                np.tanh,
            )
            for at, marker in enumerate(self.design.markers)
        ]

    def marker_fit(self, histories: Histories) -> dict[int, tuple[Floats, Floats, Floats]]:
        """The model has no path of a patient's own: both paths are the mean given covariates."""
        fits, parts = {}, self.structure.split(self.parameters[None])
        for at, records in enumerate(histories.markers):
            x, margin = histories.covariates[records.owner], self.structure.markers[at]
            (mean,), (sd,) = margin.moments(parts.markers[at], records.time, x)
            fits[at] = (mean, mean, (records.value - mean) / sd)
        return fits

    def _correlations(self, parameters: Floats, time: Floats) -> Floats:
        """(R, T, M) of each marker with the event time, at average covariates."""
        parts, count = self.structure.split(parameters), len(self.design.markers)
        matrix = self.structure.association.matrix(
            time, np.zeros((len(time), len(self.design.terms)))
        )
        given = self.dependence.given(
            np.empty((0, count)), np.empty((0, count), dtype=bool), parts.correlations
        )
        return given.correlation(matrix @ parts.association.mT)

    def _findings(self, time: float) -> list[str]:
        leading = perturbed(self.parameters[: len(self.covariance)])
        found = delta_method(self._correlations(leading, np.array([time]))[:, 0], self.covariance)
        when = duration(float(f"{time * self.design.time_scale:.2g}"), self.design.time_unit)
        findings = []
        for marker, value, se in zip(self.design.markers, *found, strict=True):
            higher = (
                f"Higher {marker.label} goes with {'an earlier' if value < 0 else 'a later'} time"
            )
            link = (
                higher
                if abs(value) > Z95 * se
                else f"{marker.label} has no clear link with the time"
            )
            findings.append(f"{link} to {self.design.outcome} (correlation {value:.2f} at {when}).")
        return findings


def _within_family(sample: Sample, options: CopulaOptions) -> tuple[Sample, list[str]]:
    """Only the Gaussian family joins several markers; the others keep the strongest default."""
    design = sample.design
    if options.family == "gaussian" or len(design.markers) == 1:
        return sample, []
    limit = f"The {FAMILIES[options.family].name} copula takes one marker"
    if options.markers is not None:
        raise DataError(f'{limit}. Choose one, or use family="gaussian".')
    kept = strongest(sample, len(design.terms), 1, ())
    return sample.narrow(kept), [f"{limit}, so it uses only the strongest: {kept.markers[0].term}."]
