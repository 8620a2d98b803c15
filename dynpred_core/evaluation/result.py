"""The result of a validation: plain tables, saved as they are in project files."""

from dataclasses import dataclass

import pandas as pd

from dynpred_core.cohort.causes import proviso
from dynpred_core.cohort.units import at_time, duration


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation:
    """Tables of measures have `estimate`, `lower` and `upper` (95%), `se` and `note`.

    A cell that is not estimable is NaN, and its note says why. Only `predictions` has patient rows.
    """

    landmarks: tuple[float, ...]
    window: float
    time_unit: str
    cause: int | None
    outcome: str  # "death or transplant"
    censored_causes: tuple[str, ...]  # those that counted as censoring
    kinds: dict[str, str]  # by model name, in the order given
    schemes: dict[str, str]  # by model name: "5-fold cross-validation"
    options: dict[str, str]  # by model name, in words
    baseline: str | None  # the name of the comparator that knows only what was known at entry
    labels: dict[str, str]  # for people, by column
    title: str  # of the cohort that was scored
    patients: int
    external: bool  # whether that was a `test` cohort
    simulated: bool
    age_clock: bool
    late_entry: bool
    weighted: bool  # by the cohort's sampling weights
    seed: int
    version: str
    notes: tuple[str, ...]
    test_repairs: tuple[str, ...]  # what was cleaned in the `test` cohort
    test_patients: pd.DataFrame  # its baseline table
    shifts: pd.DataFrame  # where the scored patients differ from those of training
    held_out_by: str  # the column of sites or periods, whose rows are in `by_subgroup`; or empty

    metrics: pd.DataFrame  # model, landmark, metric; at the window
    overall: pd.DataFrame  # model, metric, landmarks; the mean over the landmarks that all share
    differences: pd.DataFrame  # model, reference, landmark, metric; paired
    overall_differences: pd.DataFrame  # model, reference, metric, landmarks
    by_horizon: pd.DataFrame  # model, landmark, horizon (from the landmark), metric
    by_subgroup: pd.DataFrame  # model, landmark, covariate, level, patients, events, metric
    # model, predictor, label, group, landmark (NaN: pooled), patients, events, predicted, observed,
    # lower, upper (for all of a model's rows at once), wrong. Empty before format version 3.
    by_predictor: pd.DataFrame
    flow: pd.DataFrame  # by landmark: who was scored, and how their window ended
    calibration: pd.DataFrame  # model, landmark, group, patients, predicted, observed, lower, upper
    calibration_curve: pd.DataFrame  # model, landmark, predicted, observed, lower, upper
    histogram: pd.DataFrame  # model, landmark, low, high, share
    roc: pd.DataFrame  # model, landmark, threshold, sensitivity, specificity, their intervals
    net_benefit: pd.DataFrame  # model, landmark, threshold, net_benefit, lower, upper, treat_all
    coverage: pd.DataFrame  # model, marker, ordinal, band, values; of the forecast bands
    # model, marker, start and end (of the horizons), values, error, last_error, score, last_score,
    # covered; the estimate is the share of the last value's score that is saved.
    forecasts: pd.DataFrame
    states: pd.DataFrame  # model, landmark, state, metric; at the end of the window
    next_events: pd.DataFrame  # model, landmark, type, metric; within the window
    predictions: pd.DataFrame  # model, landmark, id, risk, fold; out of sample

    def __repr__(self) -> str:
        return f"<Validation of {', '.join(self.kinds)}: {self.question}>"

    def label(self, column: str) -> str:
        return self.labels.get(column, column)

    def at_time(self, time: float) -> str:
        return at_time(time, self.time_unit, self.age_clock)

    @property
    def question(self) -> str:
        """In words: death within 3 years."""
        window = duration(self.window, self.time_unit)
        return f"{self.outcome} within {window}{proviso(self.censored_causes)}"
