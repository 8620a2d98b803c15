"""Running a study, wherever `parallel.workers` sends its tasks."""

from functools import partial
from pathlib import Path
from typing import Any

from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.parallel import run_tasks
from dynpred_core.progress import Progress, between, silent
from dynpred_core.studies.journal import Journal
from dynpred_core.studies.plan import Scenario, Study
from dynpred_core.studies.presets import preset
from dynpred_core.studies.result import StudyResult, summarise
from dynpred_core.studies.trial import large_fit, run_trial


def run_study(
    study: Study | str,
    *,
    resume: Journal | str | Path | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> StudyResult:
    """Run a study, or a preset by name, with any changes to its sizes and settings.

    Each data set is added to `resume` as it ends, and those already there are not run again.
    """
    study = (study if isinstance(study, Study) else preset(study)).changed(**changes)
    journal = resume if isinstance(resume, Journal) else Journal(study, resume)
    if differences := journal.differences(study):
        raise DataError(
            f"The results to resume from differ in: {', '.join(differences)}. "
            "Use the settings that made them, or a new file."
        )
    wanted = [(each, k + 1) for k in range(study.sizes.data_sets) for each in study.scenarios]
    left = [(each, number) for each, number in wanted if (each.label, number) not in journal.trials]
    done = 1 - len(left) / len(wanted)
    large = _large_fits(study, {each for each, _ in left}, between(progress, done, done))
    tasks = [partial(run_trial, study, each, number, large[each]) for each, number in left]
    for trial in run_tasks(tasks, between(progress, done, 1), "Simulating and fitting"):
        journal.add(trial)
    return summarise(study, [journal.trials[each.label, number] for each, number in wanted])


def _large_fits(
    study: Study, scenarios: set[Scenario], progress: Progress
) -> dict[Scenario, dict[str, AnyModel]]:
    fits: dict[Scenario, dict[str, AnyModel]] = {each: {} for each in scenarios}
    if study.sizes.large_cohort:
        pairs = [(each, name) for each in scenarios for name in study.models]
        tasks = [partial(large_fit, study, *pair) for pair in pairs]
        models = run_tasks(tasks, progress, "Fitting the large cohort")
        for (each, name), model in zip(pairs, models, strict=True):
            fits[each][name] = model
    return fits
