"""A batch of patients beside the training data, so that a broken export never gets risks.

`docs/methods/transport.md` states the rules.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, check_cohort
from dynpred_core.cohort.units import convert
from dynpred_core.cohort.wording import counted, number
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.profile import InputProfile, Profile, quantiles_of, shares_of
from dynpred_core.models.predict.inputs import Input, Role, inputs_of

Accepted = bool | str | Collection[str]  # True for every fault, or the predictors' names

ABSENT, RESCALED, SHIFTED = "absent", "another scale", "shifted"
COLUMNS = ["predictor", "label", "finding", "training", "here", "stops", "message"]

NEARLY_NOBODY = 0.25  # of the share that training would lead one to expect
BY_CHANCE = 0.01
SUREST = 0.8  # no record is counted on more than this, so one patient's gap never stops a run
# For a model that was saved without a profile, the least that is expected.
ASSUMED: dict[Role, float] = {"covariate": 0.5, "marker": 0.5, "events": 0.2}
OTHER_UNIT, FAR_OTHER_UNIT = 1.7, 5.0  # ratios of medians; pounds are 2.2 times kilograms
ENOUGH = 20  # patients, to speak of a distribution
NOTABLE_SHARE, NOTABLE_SHIFT = 0.15, 0.4  # the shift is in interquartile ranges


class UnlikeTraining(DataError):
    """`faults` has a sentence for each predictor that stopped the run, by name."""

    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return self.worded(f"pass accept={list(self.faults)}")

    def worded(self, how: str) -> str:
        return (
            f"{' '.join(self.faults.values())} The risks would be wrong. Correct the files or, if "
            f"they are right, {how}."
        )


def compare_batch(model: AnyModel, cohort: Cohort, landmark: float | None = None) -> pd.DataFrame:
    """One row for each thing that the model reads, by default as of each one's last contact."""
    check_cohort(cohort)
    at_entry = model.about.markers_at_entry
    return comparison(model.design, model.training.profile, at_entry, cohort, landmark)


def comparison(
    design: Design,
    profile: Profile | None,
    at_entry: bool,
    cohort: Cohort,
    landmark: float | None = None,
) -> pd.DataFrame:
    today = cohort.time if landmark is None else np.minimum(cohort.time, landmark)
    followed = (today - cohort.follow_up.entry) * convert(1.0, cohort.time_unit, design.time_unit)
    columns = {each.name: each for each in (*design.covariates, *design.markers, *design.varying)}
    rows = []
    for each in inputs_of(design, cohort, today, at_entry):
        trained = profile.inputs.get(each.key) if profile else None
        if profile and trained:
            reached = np.searchsorted(profile.durations, np.maximum(followed, 0), "right") - 1
            expected = np.array(trained.known)[reached]
        else:
            followed_on = (followed > 0) & any(s.label == each.name for s in design.events)
            expected = ASSUMED[each.role] * (followed_on | (each.role != "events"))
        column = None if each.role == "events" else columns[each.name]
        rows.append(_Comparison(each, column, trained, expected).row())
    return pd.DataFrame(rows if len(cohort) else [], columns=COLUMNS).astype({"stops": bool})


def check_batch(
    model: AnyModel, cohort: Cohort, accept: Accepted = False, landmark: float | None = None
) -> pd.DataFrame:
    """The comparison's rows that have a finding. A fault that is not accepted is an error."""
    return findings(compare_batch(model, cohort, landmark), accept)


def findings(table: pd.DataFrame, accept: Accepted) -> pd.DataFrame:
    accepted = np.array([is_accepted(name, accept) for name in table["predictor"]], dtype=bool)
    faults = table[table["stops"] & ~accepted]
    if len(faults):
        raise UnlikeTraining(dict(zip(faults["predictor"], faults["message"], strict=True)))
    return table[table["finding"] != ""].reset_index(drop=True)


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Several models' comparisons, with the gravest finding on each predictor."""
    rows = [row for table in tables for row in table.to_dict("records")]
    rows.sort(key=lambda row: (not row["stops"], not row["finding"]))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"stops": bool})
    return table.drop_duplicates("predictor", ignore_index=True)


def is_accepted(name: str, accept: Accepted) -> bool:
    if isinstance(accept, bool):
        return accept
    return name == accept if isinstance(accept, str) else name in accept


@dataclass(frozen=True, eq=False)
class _Comparison:
    here: Input
    column: Column | None  # None for events
    trained: InputProfile | None
    expected: Floats  # (n,) each patient's chance of having a record, had they been in training

    def row(self) -> tuple[str, str, str, str, str, bool, str]:
        here, count = self.here, len(self.expected)
        have = int(np.isfinite(here.known_from).sum())
        share, usual = have / max(count, 1), self.expected.sum() / max(count, 1)
        noise = 1 / np.sqrt(max(count, 1))
        if share < NEARLY_NOBODY * usual:
            finding, stops = ABSENT, bool(bdtr(have, count, min(usual, SUREST)) < BY_CHANCE)
        elif stops := self._rescaled():
            finding = RESCALED
        else:
            uneven = bool(self.trained) and abs(share - usual) > max(NOTABLE_SHARE, noise)
            finding = SHIFTED if uneven or self._shifted() else ""
        ours = self._in_words(quantiles_of(here), shares_of(here), share)
        if trained := self.trained:
            theirs = self._in_words(trained.quantiles, trained.shares, usual)
        else:
            theirs = self.column.range_in_words() if self.column else "not recorded"
        name = f"'{here.name}'"
        message = f"{name} differs from training: here {ours}; there {theirs}."
        if finding == RESCALED:
            message = (
                f"{name} seems to be in another unit or coding: here {ours}; in training {theirs}."
            )
        elif finding == ABSENT:
            message = self._absence(have, usual)
        return here.name, here.label, finding, theirs, ours, stops, message * bool(finding)

    def _absence(self, have: int, usual: float) -> str:
        here, count = self.here, len(self.expected)
        patients = counted(count, "patient")
        if here.role != "events":
            trained = f", but was known for {usual:.0%} in training" * bool(self.trained)
            return f"'{here.name}' has no value for {count - have:,} of {patients}{trained}."
        trained = f", where training suggests {usual:.0%} would" * bool(self.trained)
        return (
            f"{have:,} of {patients} have any '{here.name}' on record{trained}: the table of "
            "events seems to be missing or incomplete."
        )

    def _rescaled(self) -> bool:
        column, values = self.column, self.here.values[~np.isnan(self.here.values)]
        if column is None or column.levels or not len(values):
            return False
        usual = self.trained.quantiles if self.trained else ()
        low, high = (usual[0], usual[-1]) if usual else (column.lowest, column.highest)
        middle, median = usual[2] if usual else column.middle, float(np.median(values))
        if column.highest - column.lowest == 1 and {low, high, middle} <= {0, 1, 2}:
            strays = column.outside(values)  # as when 0 and 1 become 1 and 2
            return bool(strays.sum() >= max(3, 0.1 * len(values)))
        if usual and len(values) >= ENOUGH and middle > 0:
            ratios = np.quantile(values, [0.5, 0.75]) / usual[2:4]
            if ratios.min() >= FAR_OTHER_UNIT and median > usual[3]:
                return True
            if 0 < ratios.min() <= ratios.max() <= 1 / FAR_OTHER_UNIT:
                return True
        inside = int(((low <= values) & (values <= high)).sum())
        if low <= median <= high or bdtr(inside, len(values), SUREST) >= BY_CHANCE:
            return False
        if low > 0:
            return not 1 / OTHER_UNIT < median / middle < OTHER_UNIT
        return not column.lowest <= median <= column.highest

    def _shifted(self) -> bool:
        trained, values = self.trained, self.here.values[~np.isnan(self.here.values)]
        if trained is None or len(values) < ENOUGH:
            return False
        noise = 1 / np.sqrt(len(values))
        if trained.shares:
            shares = shares_of(self.here)
            gaps = [abs(shares.get(level, 0) - share) for level, share in trained.shares.items()]
            return bool(max(gaps) > max(NOTABLE_SHARE, noise))
        if not (usual := trained.quantiles):
            return False
        spread = usual[3] - usual[1] or usual[4] - usual[0]
        return bool(abs(np.median(values) - usual[2]) > spread * max(NOTABLE_SHIFT, 2 * noise))

    def _in_words(self, usual: tuple[float, ...], shares: dict[str, float], known: float) -> str:
        if self.here.role == "events":
            return f"{known:.0%} had one"
        parts = [f"{level} ({share:.0%})" for level, share in list(shares.items())[:6]]
        if usual:
            parts = ["median {1} (quartiles {0} to {2})".format(*map(number, usual[1:4]))]
        return ", ".join([*parts, *[f"{known:.0%} known"] * bool(known < 0.995 or not parts)])
