"""A joint model's parameters in the user's units."""

from itertools import combinations

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.encoding import Encoding
from dynpred_core.models.joint.structure import Structure, noise_sd
from dynpred_core.models.terms import Term, Trend, baseline_terms, covariate_terms
from dynpred_core.numerics.mixed import covariance_root

RANDOM_EFFECTS = "random effects"


def hazard_terms(structure: Structure, encoding: Encoding, parameters: Floats) -> list[Term]:
    blocks, terms = structure.layout.split(parameters), []
    names = _covariate_names(encoding, structure.hazard_columns)
    zero = -(encoding.centres / encoding.scales)[structure.hazard_columns]
    baselines = structure.by_cause(blocks["baselines"])
    for k, cause in enumerate(encoding.causes.values()):
        terms += covariate_terms(cause, blocks["effects"][:, k], encoding, names)
        offset = blocks["effects"][:, k] @ zero
        for link, effects in zip(
            structure.links, blocks["links"][:, k].swapaxes(0, 1), strict=True
        ):
            for marker, effect in zip(encoding.markers, effects.T, strict=True):
                name, label, spread = marker.term, marker.term_label, marker.scale
                if link == "slope":
                    name, spread = f"{name} slope", spread / encoding.time_scale
                    label = f"{label}, change {_per_time(encoding)}"
                else:
                    offset = offset - effect * marker.centre / marker.scale
                terms.append(Term(cause, name, effect / spread, "hazard", label, spread))
        terms += baseline_terms(cause, structure.baselines[k], baselines[k], offset, encoding)
    return terms


def marker_terms(structure: Structure, encoding: Encoding, parameters: Floats) -> list[Term]:
    blocks, terms = structure.layout.split(parameters), []
    columns = structure.path_columns
    zero = structure.path_terms(-encoding.centres / encoding.scales)
    for k, marker in enumerate(encoding.markers):
        part = marker.term
        for j, (name, label, unit) in enumerate(_coefficients(structure, encoding)):
            own = blocks["paths"][:, k, j] * marker.scale * unit
            mean = own @ zero + (0 if j else marker.centre)
            terms.append(Term(part, name, mean, "effect" if j else "plain", label.capitalize()))
            terms += [
                Term(
                    part,
                    f"{name} × {encoding.terms[at]}" if j else encoding.terms[at],
                    effect / encoding.scales[at],
                    "effect",
                    f"{encoding.term_labels[at]}, on the {label}",
                )
                for at, effect in zip(columns, own.T[1:], strict=True)
            ]
        terms += structure.trajectory.settling.terms(k, blocks["settling"] * marker.scale, encoding)
        noise = noise_sd(blocks["noise"][:, k]) * marker.scale
        terms.append(Term(part, "residual sd", noise, "positive", "Measurement noise (sd)"))
    return terms


def random_effect_terms(structure: Structure, encoding: Encoding, parameters: Floats) -> list[Term]:
    root = covariance_root(structure.layout.split(parameters)["spread"])
    sds = np.linalg.norm(root, axis=-1)
    correlations = root @ root.mT / (sds[:, None] * sds[..., None])
    effects = [
        (f"{marker.term} {name}", marker.scale * unit)
        for marker in encoding.markers
        for name, _, unit in _coefficients(structure, encoding)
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


def mean_paths(
    structure: Structure, encoding: Encoding, parameters: Floats, end: float
) -> list[Trend]:
    """Each marker's course in the average patient, had nobody left through an event."""
    time = np.linspace(0, end, 41)
    blocks = structure.layout.split(parameters)
    paths = blocks["paths"][..., 0] @ structure.trajectory.basis(time).T
    paths += structure.excess(blocks["settling"], time).mT
    return [
        Trend(
            f"Typical course of {marker.label}, had nobody had the event",
            marker.label,
            time,
            path * marker.scale + marker.centre,
            "exp" if marker.logged else "identity",
        )
        for marker, path in zip(encoding.markers, paths.swapaxes(0, 1), strict=True)
    ]


def _coefficients(structure: Structure, encoding: Encoding) -> list[tuple[str, str, float]]:
    """The name, label and unit of each of a path's coefficients."""
    level = ("intercept", "value at time 0", 1.0)
    if not structure.trajectory.curved:
        return [level, ("time", f"change {_per_time(encoding)}", 1 / encoding.time_scale)]
    knots = structure.trajectory.knots[1:] * encoding.time_scale
    return [level] + [
        (f"spline {j}", f"change by {knot:.3g} {encoding.time_unit}", 1.0)
        for j, knot in enumerate(knots, start=1)
    ]


def _per_time(encoding: Encoding) -> str:
    return f"per {encoding.time_unit.removesuffix('s')}"


def _covariate_names(encoding: Encoding, columns: Ints) -> list[str]:
    return [
        each.name for each in encoding.covariates if encoding.positions([each.name])[0] in columns
    ]
