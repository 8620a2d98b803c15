"""The validation report: the TRIPOD+AI items that software can fill in, and no patient rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynpred_core.charts import validation as charts
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import baseline_table, outcome_sentence
from dynpred_core.cohort.units import duration, rough_duration
from dynpred_core.errors import DynPredError
from dynpred_core.evaluation import ahead_wording, wording
from dynpred_core.evaluation.members import Member, validated_as, with_baseline
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.evaluation.splits import EXTERNAL
from dynpred_core.evaluation.verdict import verdict
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.options import About
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.reports.frame import render

PREDICTORS_DRAWN = 4


@dataclass(frozen=True)
class _Described:
    name: str
    about: About
    options: str
    model: AnyModel | None = None
    absence: str = ""  # why there is no fitted model to print


def validation_report(
    result: Validation, cohort: Cohort, models: Mapping[str, Member], featured: str | None = None
) -> str:
    """One HTML page. `cohort` and `models` are those that were given to `validate`.

    It leads with the verdict on `featured` (default: the most accurate). Each model is printed in
    full, so a `Spec` is first fitted to the whole cohort. To spare that, give the fitted model
    under the same name.
    """
    members, leading = with_baseline(models), verdict(result, featured)
    return render(
        "validation.html",
        result=result,
        verdict=leading,
        other_verdicts=[verdict(result, name) for name in result.kinds if name != leading.model],
        cohort=cohort,
        outcomes=outcome_sentence(cohort),
        patients=baseline_table(cohort),
        follow_up=rough_duration(float(np.median(cohort.follow_up.duration)), cohort.time_unit),
        models=[_describe(name, members.get(name), result, cohort) for name in result.kinds],
        scored=list(dict.fromkeys(result.calibration["landmark"])),
        measures={name: MEASURES[name] for name in dict.fromkeys(result.metrics["metric"])},
        coefficients=_coefficients,
        predictors_drawn=PREDICTORS_DRAWN,
        duration=lambda time: duration(time, result.time_unit),
        charts_of=charts,
        wording=wording,
        ahead=ahead_wording,
        external=EXTERNAL,
    )


def _describe(name: str, member: Member | None, result: Validation, cohort: Cohort) -> _Described:
    keys = (name, model_class(result.kinds[name]).about, result.options[name])
    if member is None or not validated_as(result, name, member):
        return _Described(*keys, absence="This model has been changed or removed since.")
    if not isinstance(member, Spec):
        return _Described(*keys, member)
    try:
        aimed = member.aimed_at(result.landmarks, result.window, result.cause)
        return _Described(*keys, aimed.fit(cohort))
    except DynPredError as error:
        return _Described(*keys, absence=f"It could not be fitted to the whole cohort. {error}")


def _coefficients(model: AnyModel) -> pd.DataFrame:
    rows = []
    for term in model.summary(details=True).to_dict("records"):
        with np.errstate(over="ignore"):
            ratio = {side: np.exp(term[side]) for side in ("estimate", "lower", "upper")}
        rows.append(
            (
                term["part"],
                term["label"],
                wording.with_interval(term, ".4g"),
                wording.with_interval(ratio, ".3g") if term["scale"] == "hazard" else "",
            )
        )
    return pd.DataFrame(rows, columns=["Part", "Term", "Estimate", "Hazard ratio"])
