"""Net benefit: what acting on a model gains, against treating everyone or nobody."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Z95, Floats
from dynpred_core.evaluation.discrimination import total_from
from dynpred_core.evaluation.outcomes import Outcomes


def usual_thresholds(observed: float) -> Floats:
    """Round thresholds, up to a few times the risk of the whole cohort."""
    step = 0.01 if observed > 0.03 else 0.001
    return (np.arange(1, np.clip(4 * observed / step, 20, 90) // 1 + 1) * step).round(3)


def net_benefit(outcomes: Outcomes, risk: Floats, thresholds: Floats) -> pd.DataFrame:
    """True positives a patient, less false positives weighted by each threshold's odds."""
    odds = thresholds / (1 - thresholds)

    def totals(values: Floats) -> tuple[Floats, Floats]:
        cases, controls = values * outcomes.case, values * outcomes.control
        return total_from(thresholds, risk, cases), total_from(thresholds, risk, controls)

    true, false = totals(outcomes.weight)
    benefit = true - odds * false
    # The censoring weights count as known, and a patient's rows as one: both widen the interval.
    true_squares, false_squares = totals(outcomes.weight**2 / outcomes.portion)
    alone = outcomes.share / outcomes.portion
    true_products, false_products = totals(outcomes.weight * alone)
    variance = true_squares + odds**2 * false_squares + benefit**2 * (outcomes.share @ alone)
    variance -= 2 * benefit * (true_products - odds * false_products)
    margin = Z95 * np.sqrt(np.maximum(variance, 0))
    observed = outcomes.observed.value
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "net_benefit": benefit,
            "lower": benefit - margin,
            "upper": benefit + margin,
            "treat_all": observed - odds * (1 - observed),
        }
    )
