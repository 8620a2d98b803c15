"""What a joint model's fit chose and found, in words."""

import numpy as np
from scipy.special import chdtrc

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.joint.start import MOST_CURVED_MARKERS, TrajectoryForm
from dynpred_core.models.kinds.joint.structure import Structure
from dynpred_core.numerics.mixed import covariance_root

LEAST_REPEATED = 10  # patients with a marker at more than one time
# Patients' changes over the whole follow-up, in sds of the marker, that count as all alike.
LITTLE_SPREAD = 0.2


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
    for k, (marker, records, change, own) in enumerate(
        zip(design.markers, sample.histories.markers, changes, links, strict=True)
    ):
        if k in wandering:
            own = np.append(own, layout.places("deviations")[:, wandering.index(k)])
        repeated = records.last(records.time, 0) > records.first(records.time, 0)
        if sample.weights[repeated].sum() < LEAST_REPEATED:
            notes.append(
                f"Few patients have {marker.label} measured more than once, so the model can "
                "hardly tell real change from noise. Treat its paths and forecasts with care."
            )
        elif change < LITTLE_SPREAD and k not in wandering:
            notes.append(f"Patients hardly differ in how {marker.label} changes with time.")
        wald = parameters[own] @ np.linalg.solve(covariance[np.ix_(own, own)], parameters[own])
        if chdtrc(len(own), wald) > 0.05:
            notes.append(
                f"The data show no clear link between {marker.label} and "
                f"{design.outcome}, given the rest of the model."
            )
    return notes
