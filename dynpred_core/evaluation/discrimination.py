"""Whether those who have the outcome were given the higher risks. By sorting, never by pairs."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, weighted_quantile
from dynpred_core.evaluation.estimates import Estimate, wilson
from dynpred_core.evaluation.outcomes import Outcomes

ROC_POINTS = 50


def auc(outcomes: Outcomes, risk: Floats) -> Estimate:
    """The share of case–control pairs in which the case has the higher risk. A tie counts half."""
    return _share_of_pairs(outcomes, *_case_control_pairs(outcomes, _ranks(risk)))


def concordance(outcomes: Outcomes, risk: Floats) -> Estimate:
    """As the AUC, with pairs of cases too: the earlier should have the higher risk."""
    lead, partners = _case_control_pairs(outcomes, _ranks(risk))
    case = outcomes.case
    when, weight = _ranks(outcomes.time[case]), outcomes.weight[case]
    lead[case] += _lead_in_time(when, _ranks(risk[case]), weight)
    partners[case] += weight.sum() - np.bincount(when, weight)[when]
    return _share_of_pairs(outcomes, lead, partners)


def roc_curve(outcomes: Outcomes, risk: Floats) -> pd.DataFrame:
    """Sensitivity and specificity of "risk at or above the threshold", each with its interval."""
    quantiles = weighted_quantile(risk, outcomes.share, np.arange(1, ROC_POINTS) / ROC_POINTS)
    # Rounded, so that no point of the curve is one patient's risk.
    thresholds = np.unique([0.0, *(float(f"{value:.2g}") for value in quantiles), np.inf])
    columns = {"threshold": thresholds}
    for name, group in (("sensitivity", outcomes.case), ("specificity", outcomes.control)):
        weight = outcomes.weight * group
        flagged = total_from(thresholds, risk, weight / weight.sum())
        columns[name] = np.clip(flagged if group is outcomes.case else 1 - flagged, 0, 1)
        trials = outcomes.effective_count(group)
        columns[f"{name}_lower"], columns[f"{name}_upper"] = wilson(columns[name], trials)
    return pd.DataFrame(columns)


def total_from(thresholds: Floats, risk: Floats, values: Floats) -> Floats:
    """For each rising threshold, the sum of `values` over those whose risk reaches it."""
    reached = np.searchsorted(thresholds, risk, side="right")
    return np.cumsum(np.bincount(reached, values, len(thresholds) + 1)[:0:-1], dtype=float)[::-1]


def _ranks(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _below_less_above(rank: Ints, weight: Floats) -> Floats:
    """(n,) the weight of lower ranks, less that of higher ones."""
    at = np.bincount(rank, weight)
    return np.asarray((2 * np.cumsum(at) - at - at.sum())[rank])


def _case_control_pairs(outcomes: Outcomes, rank: Ints) -> tuple[Floats, Floats]:
    """(n,) the weight of each row's partners: those in order less those reversed, and all."""
    case = outcomes.case
    cases, controls = outcomes.weight * case, outcomes.weight * outcomes.control
    lead = np.where(case, _below_less_above(rank, controls), -_below_less_above(rank, cases))
    return lead, np.where(case, controls.sum(), cases.sum())


def _lead_in_time(when: Ints, rank: Ints, weight: Floats) -> Floats:
    """(n,) the sum over j of weight[j] × sign(when[j] − when[i]) × sign(rank[i] − rank[j]).

    A merge sort on `when`: each pass joins neighbouring blocks, and counts the pairs between them.
    """
    lead, order = np.zeros(len(when)), np.arange(len(when))
    for bit in range(int(when.max()).bit_length()):
        block, later = when >> (bit + 1), (when >> bit) & 1 == 1
        key = block * len(when) + rank
        order = order[np.argsort(key[order], kind="stable")]
        place = np.empty_like(order)
        place[order] = np.cumsum(np.diff(key[order], prepend=key[order[0]]) > 0)
        for side, sign in ((later, 1), (~later, -1)):
            theirs = weight * side
            within_block = _below_less_above(place, theirs) - _below_less_above(block, theirs)
            lead += sign * ~side * within_block
    return lead


def _share_of_pairs(outcomes: Outcomes, lead: Floats, partners: Floats) -> Estimate:
    """Each pair appears twice, once under each member."""
    pairs = outcomes.weight @ partners
    excess = float(np.clip(outcomes.weight @ lead / pairs, -1, 1))
    influence = outcomes.influence(outcomes.weight * (lead - excess * partners) / pairs)
    count = min(outcomes.count(outcomes.case), outcomes.count(outcomes.control))
    # The n of the variance is all patients; a perfect score is only as sure as the smaller group.
    return Estimate(
        (1 + excess) / 2, influence, outcomes.patients if abs(excess) < 1 - 1e-9 else count, "share"
    )
