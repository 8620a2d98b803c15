"""Fitting in the background: each model appears as it finishes, and the bands follow."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.outcome import check_outcome
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.progress import Cancelled
from dynpred_core.ui.effort import in_order, preselected, time_left
from dynpred_core.ui.faults import LOG, in_words
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.workspace import FITTING, Workspace, by_standing

REPLICATES = 200


@dataclass(frozen=True, eq=False)
class Request:
    """What was last asked for. The form starts from it, also after a refresh."""

    specs: Sequence[Spec]
    replicates: int = REPLICATES


def last_request(workspace: Workspace) -> Request | None:
    return workspace.kept.get("request")


def remember(workspace: Workspace, request: Request) -> None:
    workspace.kept["request"] = request


def reason_against(kind: type[AnyModel], cohort: Cohort, cause: int | None) -> str | None:
    """Why a kind cannot answer the question, if it cannot."""
    if cause is not None and not kind.about.separates_causes:
        pooled = "It cannot tell the causes apart. Predict any of them, or censor the others."
        return kind.unsuitable(cohort) or pooled
    return kind.unsuitable(cohort)


def suitable_specs(cohort: Cohort) -> list[Spec]:
    return [Spec(kind.about.kind) for kind in preselected(cohort)]


def from_files(workspace: Workspace) -> dict[str, AnyModel]:
    """The models that were opened, not fitted here. The fitted ones go by their kinds' names."""
    return {name: m for name, m in workspace.models.items() if name != m.about.short_title}


def ask(
    workspace: Workspace,
    cause: int | None,
    window: float,
    censor_others: bool,
    ending: tuple[str, ...] = (),
) -> None:
    """Change the question. A model from a file that cannot answer it waits for one that it can."""
    opened = {name: (model, settled) for name, (model, _, settled) in workspace.aside.items()}
    opened |= {name: (m, _objection(workspace, m)) for name, m in from_files(workspace).items()}
    workspace.end_at(ending)
    workspace.set_question(cause, window, censor_others)
    workspace.aside = {}
    for name, (model, settled) in opened.items():
        if (objection := _objection(workspace, model)) and objection != settled:
            workspace.aside[name] = model, objection, settled
        else:
            workspace.put_model(name, model)


def _objection(workspace: Workspace, model: AnyModel) -> str | None:
    assert workspace.cohort is not None
    try:
        return check_outcome(model, workspace.cohort.description, workspace.cause)
    except DataError as error:
        return str(error)


def start_fitting(workspace: Workspace, request: Request, pause: float = 0) -> Job:
    """Make the fitted models those of the request. What is already so is not done again.

    A pause after the first model, in seconds, leaves the processor to the page that draws it.
    """
    assert workspace.cohort is not None
    specs = {
        model_class(spec.kind).about.short_title: spec.aimed_at(
            (), workspace.window, workspace.cause
        )
        for spec in in_order(request.specs, workspace.cohort)
    }
    done = {
        name: model
        for name, model in workspace.models.items()
        if name in specs and model.options == specs[name].options
    }
    fitting = _Fitting(workspace, workspace.cohort, specs, done, request.replicates, pause)
    workspace.jobs.check_room(FITTING)
    workspace.drop_models(workspace.models.keys() - done.keys() - from_files(workspace).keys())
    workspace.problems = {}
    remember(workspace, request)
    return workspace.jobs.start(FITTING, "Fitting models", fitting.run)


def resamples(model: AnyModel) -> int:
    return 0 if model.replicates is None else len(model.replicates) + model.failed_replicates


@dataclass
class _Fitting:
    workspace: Workspace
    cohort: Cohort
    specs: dict[str, Spec]
    done: dict[str, AnyModel]
    replicates: int
    pause: float
    steps_done: int = 0

    def run(self, job: Job) -> None:
        fitted = {}
        for name, spec in self.specs.items():
            fit = partial(spec.fit, self.cohort)
            if model := self.done.get(name) or self._step(job, name, f"Fitting {name}", fit):
                fitted[name] = model
                time.sleep(self.pause if len(fitted) == 1 else 0)
            self.steps_done += 1
        for name in by_standing(fitted):
            if self.replicates not in (0, resamples(fitted[name])):
                resample = partial(fitted[name].bootstrap, self.cohort, self.replicates)
                self._step(job, name, f"Finding bands for {name}", resample, even=True)
            self.steps_done += 1

    def _step(
        self, job: Job, name: str, title: str, work: Callable[..., AnyModel], even: bool = False
    ) -> AnyModel | None:
        """One model's failure leaves the others standing. `even` work can say how long is left."""
        steps, start = len(self.specs) * (2 if self.replicates else 1), time.monotonic()

        def progress(fraction: float, _: str) -> None:
            left = time_left(fraction, time.monotonic() - start) if even else ""
            job.progress(
                (self.steps_done + fraction) / steps, f"{title}: {left}" if left else title
            )

        try:
            model = work(progress=progress)
        except Cancelled:
            raise
        except Exception as error:
            LOG.exception("A fit failed")
            job.deliver(partial(self._report, name, f"{title} failed. {in_words(error)}"))
            return None
        job.deliver(partial(self.workspace.put_model, name, model))
        return model

    def _report(self, name: str, problem: str) -> None:
        self.workspace.problems = self.workspace.problems | {name: problem}
