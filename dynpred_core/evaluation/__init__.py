"""Held-out accuracy of any model. It knows models only through their contract."""

from dynpred_core.evaluation.members import with_baseline
from dynpred_core.evaluation.plan import default_landmarks, default_window
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import Score, score
from dynpred_core.evaluation.transport import score_update, with_validation
from dynpred_core.evaluation.validation import validate
from dynpred_core.evaluation.verdict import Verdict, verdict

__all__ = [
    "Score",
    "Validation",
    "Verdict",
    "default_landmarks",
    "default_window",
    "score",
    "score_update",
    "validate",
    "verdict",
    "with_baseline",
    "with_validation",
]
