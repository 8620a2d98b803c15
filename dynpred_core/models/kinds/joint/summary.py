"""A joint model's parameters in the user's units."""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.wording import number
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.terms import (
    Term,
    Trend,
    baseline_terms,
    covariate_terms,
    random_effect_terms,
)
from dynpred_core.models.kinds.joint.structure import Structure, noise_sd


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
            name, label = f"{marker.term} deviation", f"{marker.term_label}, off its trend"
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
            own = blocks["paths"][:, k, j] * marker.scale * unit
            mean = own @ zero + (0 if j else marker.centre)
            terms.append(Term(part, name, mean, "effect" if j else "plain", label.capitalize()))
            terms += [
                Term(
                    part,
                    f"{name} × {design.terms[at]}" if j else design.terms[at],
                    effect / design.scales[at],
                    "effect",
                    f"{design.term_labels[at]}, on the {label}",
                )
                for at, effect in zip(columns, own.T[1:], strict=True)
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
