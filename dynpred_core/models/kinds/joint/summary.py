"""A joint model for people: its parameters in the user's units, and what it found in words."""

import numpy as np
from scipy.special import chdtrc

from dynpred_core.arrays import Floats
from dynpred_core.cohort.wording import number
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.terms import (
    Term,
    Trend,
    baseline_terms,
    covariate_terms,
    random_effect_terms,
)
from dynpred_core.models.kinds.joint.start import MOST_CURVED_MARKERS, TrajectoryForm
from dynpred_core.models.kinds.joint.structure import Structure, noise_sd
from dynpred_core.numerics.mixed import covariance_root

LEAST_REPEATED = 10  # patients with a marker at more than one time
# Patients' changes over the whole follow-up, in sds of the marker, that count as all alike.
LITTLE_SPREAD = 0.2


def hazard_terms(structure: Structure, design: Design, parameters: Floats) -> list[Term]:
    blocks, terms = structure.layout.split(parameters), []
    zero = design.zero[structure.hazard_columns]
    baselines = structure.by_cause(blocks["baselines"])
    for k, cause in enumerate(design.causes.values()):
        terms += covariate_terms(cause, blocks["effects"][:, k], design, structure.hazard_columns)
        offset = blocks["effects"][:, k] @ zero
        for link, effects in zip(
            structure.links, blocks["links"][:, k].swapaxes(0, 1), strict=True
        ):
            for marker, effect in zip(design.markers, effects.T, strict=True):
                name, label, spread = marker.term, marker.term_label, marker.scale
                if link == "slope":
                    name, spread = f"{name} slope", spread / design.time_scale
                    label = f"{label}, change {_per_time(design)}"
                else:
                    offset = offset - effect * marker.centre / marker.scale
                terms.append(
                    Term(
                        cause,
                        name,
                        effect / spread,
                        "hazard",
                        label,
                        spread,
                        spread if link == "value" else np.nan,
                    )
                )
        wandering = structure.trajectory.serial.markers
        for at, effect in zip(wandering, blocks["deviations"][:, k].T, strict=True):
            marker = design.markers[at]
            name, label = f"{marker.term} deviation", f"{marker.term_label} above its own trend"
            terms.append(Term(cause, name, effect / marker.scale, "hazard", label, marker.scale))
        terms += baseline_terms(cause, structure.baselines[k], baselines[k], offset, design)
    return terms


def marker_terms(structure: Structure, design: Design, parameters: Floats) -> list[Term]:
    blocks, terms = structure.layout.split(parameters), []
    columns = structure.path_columns
    zero = structure.path_terms(design.zero)
    for k, marker in enumerate(design.markers):
        part = marker.term
        for j, (name, label, unit) in enumerate(_coefficients(structure, design)):
            scaled = blocks["paths"][:, k, j] * marker.scale * unit
            mean = scaled @ zero + (0 if j else marker.centre)
            terms.append(Term(part, name, mean, "effect" if j else "plain", label.capitalize()))
            terms += [
                Term(
                    part,
                    f"{name} × {design.terms[at]}" if j else design.terms[at],
                    effect / design.scales[at],
                    "effect",
                    f"{design.term_labels[at]}, on the {label}",
                )
                for at, effect in zip(columns, scaled.T[1:], strict=True)
            ]
        terms += structure.trajectory.drift.terms(k, blocks["drift"] * marker.scale, design)
        sd = noise_sd(blocks["noise"][:, k]) * marker.scale
        terms += structure.trajectory.serial.terms(k, sd, design)
    return terms


def spread_terms(structure: Structure, design: Design, parameters: Floats) -> list[Term]:
    effects = [
        (f"{marker.term} {name}", marker.scale * unit)
        for marker in design.markers
        for name, _, unit in _coefficients(structure, design)
    ]
    return random_effect_terms(structure.layout.split(parameters)["spread"], effects)


def mean_paths(structure: Structure, design: Design, parameters: Floats, end: float) -> list[Trend]:
    """Each marker's course in the average patient, had nobody left through an event."""
    time = np.linspace(structure.start, end, 41)
    blocks = structure.layout.split(parameters)
    paths = blocks["paths"][..., 0] @ structure.trajectory.basis(time).T
    paths += structure.excess(blocks["drift"], time).mT
    return [
        Trend(
            f"Typical course of {marker.label}, had nobody had the event",
            marker.label,
            time,
            path,
            marker.expected,
        )
        for marker, path in zip(design.markers, paths.swapaxes(0, 1), strict=True)
    ]


def _coefficients(structure: Structure, design: Design) -> list[tuple[str, str, float]]:
    """The name, label and unit of each of a path's coefficients."""
    start = number(structure.start * design.time_scale)
    level = ("intercept", f"value at time {start}", 1.0)
    if not structure.trajectory.curved:
        span = float(np.ptp(structure.trajectory.knots)) * design.time_scale
        return [level, ("time", f"change {_per_time(design)}", 1 / span)]
    knots = structure.trajectory.knots[1:] * design.time_scale
    return [level] + [
        (f"spline {j}", f"change by {number(knot)} {design.time_unit}", 1.0)
        for j, knot in enumerate(knots, start=1)
    ]


def _per_time(design: Design) -> str:
    return f"per {design.time_unit.removesuffix('s')}"


def path_note(structure: Structure, form: TrajectoryForm) -> str:
    if structure.trajectory.curved:
        reason = ", which fit the visits better than straight lines" if form == "auto" else ""
        return f"Marker paths are curves{reason}."
    if form == "spline":
        return "Marker paths are straight lines: the visits fall at too few times for curves."
    if form == "auto" and structure.markers > MOST_CURVED_MARKERS:
        return f"Marker paths are straight lines, the default past {MOST_CURVED_MARKERS} markers."
    return "Marker paths are straight lines."


def marker_notes(
    structure: Structure, sample: Sample, parameters: Floats, covariance: Floats
) -> list[str]:
    layout, design = structure.layout, sample.design
    notes = structure.trajectory.drift.notes(parameters[layout.slices["drift"]], design)
    notes += structure.trajectory.serial.notes(design)
    spreads = np.linalg.norm(covariance_root(layout.split(parameters)["spread"]), axis=1)
    changes = spreads.reshape(structure.markers, -1)[:, 1:].max(1)
    links = layout.places("links").reshape(-1, structure.markers).T
    wandering = structure.trajectory.serial.markers
    for k, (marker, records, change, places) in enumerate(
        zip(design.markers, sample.histories.markers, changes, links, strict=True)
    ):
        if k in wandering:
            places = np.append(places, layout.places("deviations")[:, wandering.index(k)])
        repeated = records.last(records.time, 0) > records.first(records.time, 0)
        if sample.weights[repeated].sum() < LEAST_REPEATED:
            notes.append(
                f"Few patients have {marker.label} measured more than once, so the model can "
                "hardly tell real change from noise. Treat its paths and forecasts with care."
            )
        elif change < LITTLE_SPREAD and k not in wandering:
            notes.append(f"Patients hardly differ in how {marker.label} changes with time.")
        wald = parameters[places] @ np.linalg.solve(
            covariance[np.ix_(places, places)], parameters[places]
        )
        if chdtrc(len(places), wald) > 0.05:
            notes.append(
                f"The data show no clear link between {marker.label} and "
                f"{design.outcome}, given the rest of the model."
            )
    return notes
