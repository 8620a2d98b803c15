"""A joint model's parameters in the user's units."""

from itertools import combinations

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.terms import Term, Trend, baseline_terms, covariate_terms
from dynpred_core.models.kinds.joint.structure import Structure, noise_sd
from dynpred_core.numerics.mixed import covariance_root

RANDOM_EFFECTS = "random effects"


def hazard_terms(structure: Structure, design: Design, parameters: Floats) -> list[Term]:
    blocks, terms = structure.layout.split(parameters), []
    names = _covariate_names(design, structure.hazard_columns)
    zero = -(design.centres / design.scales)[structure.hazard_columns]
    baselines = structure.by_cause(blocks["baselines"])
    for k, cause in enumerate(design.causes.values()):
        terms += covariate_terms(cause, blocks["effects"][:, k], design, names)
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
                terms.append(Term(cause, name, effect / spread, "hazard", label, spread))
        terms += baseline_terms(cause, structure.baselines[k], baselines[k], offset, design)
    return terms


def marker_terms(structure: Structure, design: Design, parameters: Floats) -> list[Term]:
    blocks, terms = structure.layout.split(parameters), []
    columns = structure.path_columns
    zero = structure.path_terms(-design.centres / design.scales)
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
        noise = noise_sd(blocks["noise"][:, k]) * marker.scale
        terms.append(Term(part, "residual sd", noise, "positive", "Measurement noise (sd)"))
    return terms


def random_effect_terms(structure: Structure, design: Design, parameters: Floats) -> list[Term]:
    root = covariance_root(structure.layout.split(parameters)["spread"])
    sds = np.linalg.norm(root, axis=-1)
    correlations = root @ root.mT / (sds[:, None] * sds[..., None])
    effects = [
        (f"{marker.term} {name}", marker.scale * unit)
        for marker in design.markers
        for name, _, unit in _coefficients(structure, design)
    ]
    return [
        Term(RANDOM_EFFECTS, f"sd({name})", sd * unit, "positive")
        for (name, unit), sd in zip(effects, sds.T, strict=True)
    ] + [
        Term(
            RANDOM_EFFECTS,
            f"cor({effects[i][0]}, {effects[j][0]})",
            correlations[:, i, j],
            "correlation",
        )
        for i, j in combinations(range(len(effects)), 2)
    ]


def mean_paths(structure: Structure, design: Design, parameters: Floats, end: float) -> list[Trend]:
    """Each marker's course in the average patient, had nobody left through an event."""
    time = np.linspace(0, end, 41)
    blocks = structure.layout.split(parameters)
    paths = blocks["paths"][..., 0] @ structure.trajectory.basis(time).T
    paths += structure.excess(blocks["drift"], time).mT
    return [
        Trend(
            f"Typical course of {marker.label}, had nobody had the event",
            marker.label,
            time,
            path * marker.scale + marker.centre,
            "exp" if marker.logged else "identity",
        )
        for marker, path in zip(design.markers, paths.swapaxes(0, 1), strict=True)
    ]


def _coefficients(structure: Structure, design: Design) -> list[tuple[str, str, float]]:
    """The name, label and unit of each of a path's coefficients."""
    level = ("intercept", "value at time 0", 1.0)
    if not structure.trajectory.curved:
        return [level, ("time", f"change {_per_time(design)}", 1 / design.time_scale)]
    knots = structure.trajectory.knots[1:] * design.time_scale
    return [level] + [
        (f"spline {j}", f"change by {knot:.3g} {design.time_unit}", 1.0)
        for j, knot in enumerate(knots, start=1)
    ]


def _per_time(design: Design) -> str:
    return f"per {design.time_unit.removesuffix('s')}"


def _covariate_names(design: Design, columns: Ints) -> list[str]:
    return [each.name for each in design.covariates if design.positions([each.name])[0] in columns]
