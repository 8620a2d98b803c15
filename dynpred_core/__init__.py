"""Dynamic survival prediction. `docs/python.md` describes every name here."""

from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.errors import DataError, DynPredError, FitError, RangeError
from dynpred_core.evaluation import (
    Validation,
    score,
    score_update,
    validate,
    verdict,
    with_validation,
)
from dynpred_core.examples import example
from dynpred_core.models.batch import compare_batch
from dynpred_core.models.contract import Model
from dynpred_core.models.registry import Spec, fit
from dynpred_core.models.updating import update
from dynpred_core.parallel import workers
from dynpred_core.progress import Cancelled
from dynpred_core.reading import Layout, guess_layout, read_cohort
from dynpred_core.reports.card import model_card
from dynpred_core.review.case import Case
from dynpred_core.review.explanation import explain
from dynpred_core.review.worklist import worklist
from dynpred_core.simulation.designs import simulate_cohort
from dynpred_core.storage import Project, load, save
from dynpred_core.studies import Study, StudyResult, run_study
from dynpred_core.version import __version__

__all__ = [
    "Cancelled",
    "Case",
    "Cohort",
    "DataError",
    "Description",
    "DynPredError",
    "FitError",
    "Layout",
    "Model",
    "Project",
    "RangeError",
    "Spec",
    "Study",
    "StudyResult",
    "Validation",
    "__version__",
    "compare_batch",
    "example",
    "explain",
    "fit",
    "guess_layout",
    "load",
    "model_card",
    "read_cohort",
    "run_study",
    "save",
    "score",
    "score_update",
    "simulate_cohort",
    "update",
    "validate",
    "verdict",
    "with_validation",
    "workers",
    "worklist",
]
