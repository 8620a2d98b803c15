"""The run-up to death: a last stretch in which events crowd together.

Such events would pass for lifelong frailty. So the fit cuts each dead patient's gaps short by that
stretch. Given the frailty and the time of death, that only leaves some data out: where the model is
true, it biases nothing.
"""

import numpy as np

from dynpred_core.cohort.units import duration
from dynpred_core.models.design.encoding import Design, Sample

LENGTHS = 0.1 / 2.0 ** np.arange(5)[::-1]  # that are tried, as shares of the longest follow-up
CLEAR, FADED = 3.5, 0.5  # the excess of events in a stretch, in standard errors


def run_up_of(sample: Sample) -> float:
    """0 unless the crowding is clear; else the first length before which it has faded."""
    lengths = LENGTHS * sample.design.longest
    if max(_excess(sample, 0, length) for length in lengths[:-1]) < CLEAR:
        return 0.0
    faded = (length for length in lengths if _excess(sample, length, 3 * length) < FADED)
    return float(next(faded, lengths[-1]))


def _excess(sample: Sample, near: float, far: float) -> float:
    """Of the events from `far` to `near` before death, over each patient's own earlier rate."""
    (events,), follow_up = sample.histories.events, sample.follow_up
    before, span = follow_up.exit[events.owner] - events.time, follow_up.duration[events.owner]
    counted = follow_up.had_event[events.owner] & (near < before) & (before < span)
    weights, before, span = sample.weights[events.owner][counted], before[counted], span[counted]
    chance = np.minimum((far - near) / (span - near), 1)
    return float(weights @ ((before <= far) - chance) / np.sqrt(weights @ (chance - chance**2) + 1))


def run_up_note(length: float, design: Design) -> tuple[str, ...]:
    note = (
        f"Repeat events crowd together shortly before {design.outcome}. So that they do not pass "
        f"for lasting frailty, the last {duration(length * design.time_scale, design.time_unit)} "
        "before it are left out of their model, and simulated counts omit that crowding."
    )
    return (note,) if length else ()
