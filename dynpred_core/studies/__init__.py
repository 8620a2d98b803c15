"""Simulation studies: many cohorts with known truth. `docs/studies.md` describes them."""

from dynpred_core.studies.journal import Journal
from dynpred_core.studies.plan import Study
from dynpred_core.studies.presets import PRESETS, preset
from dynpred_core.studies.result import StudyResult
from dynpred_core.studies.runner import run_study

__all__ = ["PRESETS", "Journal", "Study", "StudyResult", "preset", "run_study"]
