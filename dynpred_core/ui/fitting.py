"""Fitting in the background: each model appears as it finishes, and the bands follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.kinds import Spec, model_class, model_classes
from dynpred_core.progress import Cancelled
from dynpred_core.ui.faults import LOG, in_words
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.widgets import FITTING
from dynpred_core.ui.workspace import Workspace, by_standing

REPLICATES = 200


def reason_against(kind: type[AnyModel], cohort: Cohort, cause: int | None) -> str | None:
    """Why a kind cannot answer the question, if it cannot."""
    if cause is not None and not kind.about.separates_causes:
        pooled = "It cannot tell the causes apart. Predict any of them, or censor the others."
        return kind.unsuitable(cohort) or pooled
    return kind.unsuitable(cohort)


def suitable_specs(cohort: Cohort, cause: int | None = None) -> list[Spec]:
    kinds = [kind for kind in model_classes() if not reason_against(kind, cohort, cause)]
    return [Spec(kind.about.kind) for kind in kinds]


def start_fitting(
    workspace: Workspace, cohort: Cohort, specs: Sequence[Spec], replicates: int = REPLICATES
) -> Job:
    """Fit these models in order. Each replaces the workspace's model of the same name."""
    aimed = [spec.aimed_at((), workspace.window, workspace.cause) for spec in specs]
    fitting = _Fitting(workspace, cohort, aimed, replicates)
    job = workspace.jobs.start(FITTING, "Fitting models", fitting.run)
    workspace.problems = {}
    return job


@dataclass
class _Fitting:
    workspace: Workspace
    cohort: Cohort
    specs: Sequence[Spec]
    replicates: int
    steps_done: int = 0

    def run(self, job: Job) -> None:
        fitted = {}
        for spec in self.specs:
            name = model_class(spec.kind).about.short_title
            if model := self._step(job, name, f"Fitting {name}", partial(spec.fit, self.cohort)):
                fitted[name] = model
        for name in by_standing(fitted) if self.replicates else ():
            resample = partial(fitted[name].bootstrap, self.cohort, self.replicates)
            self._step(job, name, f"Bands for {name}", resample)

    def _step(
        self, job: Job, name: str, title: str, work: Callable[..., AnyModel]
    ) -> AnyModel | None:
        """One model's failure leaves the others standing."""
        steps = len(self.specs) * (2 if self.replicates else 1)
        try:
            model = work(
                progress=lambda part, _: job.progress((self.steps_done + part) / steps, title)
            )
        except Cancelled:
            raise
        except Exception as error:
            LOG.exception("A fit failed")
            job.deliver(partial(self._report, name, f"{title} failed. {in_words(error)}"))
            return None
        finally:
            self.steps_done += 1
        job.deliver(partial(self.workspace.put_model, name, model))
        return model

    def _report(self, name: str, problem: str) -> None:
        self.workspace.problems[name] = problem
