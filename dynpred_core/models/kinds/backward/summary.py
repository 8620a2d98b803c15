"""The backward model's parameters in the user's units."""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.terms import (
    Term,
    Trend,
    covariate_terms,
    random_effect_terms,
)
from dynpred_core.models.kinds.backward.markers import MarkerModel
from dynpred_core.models.kinds.backward.outcomes import FirstStage


def outcome_terms(outcomes: FirstStage, parameters: Floats, design: Design) -> list[Term]:
    logits, *timing = outcomes.split(parameters)
    first, *others = design.causes.values()
    terms = outcomes.event_time.terms(np.hstack(timing), design)
    for cause, logit in zip(others, logits.swapaxes(0, 1), strict=True):
        part, pace = f"{cause} rather than {first}", outcomes.pace * design.time_scale
        terms += [
            Term(part, "intercept", logit[:, 0] + logit[:, 2:] @ design.zero),
            Term(part, "T", logit[:, 1] / pace, "effect", f"Event time ({design.time_unit})", pace),
            *covariate_terms(part, logit[:, 2:], design, scale="effect"),
        ]
    return terms


def marker_terms(markers: MarkerModel, parameters: Floats) -> list[Term]:
    parts = markers.blocks.split(parameters)
    terms = [term for k in range(len(markers.levels)) for term in _one_marker(markers, parts, k)]
    if markers.bounded:
        decay = markers.decay(parts) * markers.design.time_scale
        held = ", held fixed" * markers.humped
        label = f"κ in g(T) = exp(−T/κ){held} ({markers.design.time_unit})"
        terms.append(Term("event time", "kappa", decay, "positive", label))
    return terms + _random_effects(markers, parts)


def marker_trends(markers: MarkerModel, parameters: Floats, end: float) -> list[Trend]:
    """How far each marker stands, at entry, from that of a patient whose event is far off."""
    parts, times = markers.blocks.split(parameters), np.linspace(markers.design.start, end, 41)
    features = markers.features(markers.nearness(parts, times[None]))[:, :, 0]
    differences = parts["shift"] @ (features - features[:, -1:]).mT
    return [
        Trend(
            f"{marker.term_label} at entry, by time of the event",
            "Difference from the longest survivors" + (" (latent score)" * bool(marker.levels)),
            times,
            unit * differences[:, 2 * k],
        )
        for k, (marker, unit) in enumerate(
            zip(markers.design.markers, _units(markers), strict=True)
        )
    ]


def _units(markers: MarkerModel) -> Floats:
    """(M,) one standardised unit of each marker. A latent score has no other scale."""
    return np.array([1.0 if each.levels else each.scale for each in markers.design.markers])


def _one_marker(markers: MarkerModel, parts: dict[str, Floats], k: int) -> list[Term]:
    design, marker, unit = markers.design, markers.design.markers[k], _units(markers)[k]
    part, pace = marker.term, markers.pace * design.time_scale
    path, effects = unit * parts["path"][:, k], unit * parts["covariates"][:, k]
    shift = unit * parts["shift"][:, 2 * k : 2 * k + 2]
    level, slope = _by_event(markers, parts, shift)
    level[..., 0] += path[:, :2]
    level[:, 0, 0] += (not marker.levels) * marker.centre
    level[:, 0, 0] += effects @ design.zero
    varying = []
    for column, effect in zip(design.varying, path[:, 2:].T, strict=True):
        level[:, 0, 0] -= effect * column.centre / column.scale
        value = effect / column.scale
        varying.append(Term(part, column.name, value, "effect", column.label, column.scale))
    g, terms = "g(T)" if markers.bounded else "T", []
    for group, cause in enumerate(["", *list(design.causes.values())[1 : markers.groups]]):
        prefix = f"{cause} × " if group else ""
        terms += [
            Term(part, cause or "intercept", level[:, 0, group], "effect" if group else "plain"),
            Term(part, f"{prefix}time", level[:, 1, group] / pace, "effect"),
            Term(part, f"{prefix}{g}", slope[:, 0, group], "effect"),
            Term(part, f"{prefix}time × {g}", slope[:, 1, group] / pace, "effect"),
        ]
    if markers.humped:
        terms += [
            Term(part, "hump(T)", shift[:, 0, -1], "effect"),
            Term(part, "time × hump(T)", shift[:, 1, -1] / pace, "effect"),
        ]
    terms += markers.drift.terms(k, unit * parts["drift"], design)
    terms += covariate_terms(part, effects, design, scale="effect") + varying
    if not marker.levels:
        sd = unit * np.exp(markers.log_noise(parts)[:, k])
        return terms + markers.serial.terms(k, sd, design)
    cuts = zip(marker.levels[2:], markers.cuts_of(parts, k).T[1:], strict=True)
    return terms + [Term(part, f"cut below {name}", cut, "positive") for name, cut in cuts]


def _by_event(
    markers: MarkerModel, parts: dict[str, Floats], shift: Floats
) -> tuple[Floats, Floats]:
    """One marker's Γ (R, 2, F) as levels and slopes (R, 2, groups) in exp(-T/κ), or in T."""
    groups = markers.groups
    level = np.pad(shift[..., 1:groups], ((0, 0), (0, 0), (1, 0)))
    slope = np.concatenate([shift[..., :1], shift[..., groups : 2 * groups - 1]], axis=-1)
    if not markers.bounded:
        return level, slope / (markers.pace * markers.design.time_scale)
    fall = -np.expm1(-1 / markers.decay(parts))[:, None, None]
    return level - slope * (1 - fall) / fall, slope / fall


def _random_effects(markers: MarkerModel, parts: dict[str, Floats]) -> list[Term]:
    per_time = 1 / (markers.pace * markers.design.time_scale)
    effects = [
        (f"{marker.term} {name}", unit * per)
        for marker, unit in zip(markers.design.markers, _units(markers), strict=True)
        for name, per in (("intercept", 1.0), ("time", per_time))
    ]
    return random_effect_terms(parts["spread"], effects)
