"""The commands that develop a model. Each makes one or two core calls, and writes the result."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from typer import Argument, Option

from dynpred_core import evaluation
from dynpred_core.cli import arguments as given
from dynpred_core.cli.scoring import say_shifts
from dynpred_core.cli.terminal import (
    TABLE_SUFFIXES,
    check_destination,
    progress_bar,
    say,
    show,
    write_file,
    write_tables,
)
from dynpred_core.cohort.causes import cause_code
from dynpred_core.cohort.sheets import as_sheets
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError
from dynpred_core.evaluation import wording
from dynpred_core.evaluation.ahead_wording import ahead_tables
from dynpred_core.evaluation.members import Member, censored_alike
from dynpred_core.evaluation.transport import AFTER
from dynpred_core.models import updating
from dynpred_core.models.kinds.updated import Method
from dynpred_core.models.registry import KINDS, Spec, model_class
from dynpred_core.parallel import workers
from dynpred_core.progress import between
from dynpred_core.reading import Layout
from dynpred_core.reports.card import CARD_SUFFIXES, model_card
from dynpred_core.review.stand_in import usual_window
from dynpred_core.storage import SUFFIX, Project, save


def app(
    project: Annotated[
        Path | None, Argument(help="A saved project, or a model to use as a calculator.")
    ] = None,
    port: Annotated[int | None, Option(help="Default: the first free port from 8501.")] = None,
    browser: Annotated[bool, Option(help="Open the app in your browser.")] = True,
    address: Annotated[
        str, Option(help="One address of this machine. Any other than the default lets others in.")
    ] = "127.0.0.1",
) -> None:
    """Open the dashboard."""
    from dynpred_core.ui.launch import run_app  # Streamlit is slow to import

    run_app(port, browser, project, address)


def card(
    model: given.SavedModel,
    out: Annotated[Path, Option("--out", "-o", help="An .html file, or an .xlsx workbook.")],
    name: given.ModelName = None,
) -> None:
    """Describe a saved model for a paper: its training, predictors, accuracy and equation."""
    check_destination(out, CARD_SUFFIXES, [model])
    model_card(given.model_in(model, name), out)
    say(f"Wrote {out}.")


def check(
    files: given.Files,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    save_layout: Annotated[Path | None, Option(help="Keep the layout in this .json file.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="An .xlsx file for the tables and the repairs.")
    ] = None,
) -> None:
    """Show how files are read, and every repair that is made to them."""
    check_destination(out, [".xlsx"], files)
    check_destination(save_layout, [".json"], files)
    cohort = given.cohort_in(files, layout, answer)
    show(outcome_sentence(cohort))
    show(f"{len(cohort.visits):,} visits and {len(cohort.events):,} repeat events.")
    clock = "Ages" if cohort.description.age_clock else "Times"
    longest = duration(cohort.time.max(), cohort.time_unit)
    show(f"{clock} are in {cohort.time_unit}, and reach {longest}.")
    if late := int((cohort.follow_up.entry > 0).sum()):
        show(f"Patients who came under observation after time 0: {late:,}.")
    show(f"Event types: {', '.join(cohort.event_types) or 'none'}.")
    show(f"Covariates: {', '.join(cohort.covariates) or 'none'}.")
    show(f"Markers: {', '.join(cohort.markers) or 'none'}.")
    if saved := cohort.description.layout:
        keys = Layout.from_json(saved).columns()
        roles = (
            f"{name} = {each.role}"
            for _, name, each in keys
            if each.role not in ("covariate", "marker")
        )
        show(f"Other columns: {', '.join(roles)}.")
    for name, reason in cohort.description.avoid.items():
        show(f"Not a default predictor: {name}, as {reason}.")
    for repair in cohort.repairs:
        show(repair)
    if save_layout:
        if not saved:
            raise DataError("This cohort was not read from files, so it has no layout to save.")
        write_file(saved.encode(), save_layout)
    if out:
        repairs = {f"{at} {each.what}": each.rows for at, each in enumerate(cohort.repairs, 1)}
        write_tables(as_sheets(cohort) | repairs, out)


def fit(
    files: given.Files,
    out: Annotated[Path, Option("--out", "-o", help="The .dynpred file to save the model in.")],
    model: Annotated[str, Option("--model", "-m", help=f"One of {', '.join(KINDS)}.")] = "ensemble",
    window: given.Window = None,
    cause: given.Cause = None,
    ending_at: given.Ending = None,
    settings: given.Settings = None,
    replicates: Annotated[int, Option(min=0, help="Resamples for the bands; 0 for none.")] = 200,
    project: Annotated[
        bool, Option(help="Save the cohort too. The file then holds patient data.")
    ] = False,
    coarsen: Annotated[
        bool, Option(help="For sharing: round the event times that a Cox-type baseline holds.")
    ] = False,
    validate: Annotated[
        bool, Option(help="Cross-validate it too, and keep the figures in the model.")
    ] = False,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    seed: given.Seed = 0,
    jobs: given.Jobs = None,
    scheduler: given.Scheduler = None,
) -> None:
    """Fit a model, print its estimates and save it."""
    check_destination(out, [SUFFIX], files)
    options: dict[str, Any] = {"seed": seed} | given.keywords(settings)
    spec = Spec(model, **options)
    cohort = given.cohort_in(files, layout, answer)
    cohort = cohort.ending_at(ending_at) if ending_at else cohort
    code = cause_code(cause, cohort.description.causes)
    if (
        code
        and len(cohort.description.causes) > 1
        and not model_class(model).about.separates_causes
    ):
        raise DataError(f"{model} cannot predict one cause. Leave out --cause, or use landmark.")
    if window is None:
        window = options.get("window") or evaluation.default_window(cohort)
    with workers(jobs, scheduler), progress_bar() as progress:
        fitted = spec.aimed_at((), window, code).fit(cohort, progress=between(progress, 0, 0.5))
        if replicates:
            fitted = fitted.bootstrap(cohort, replicates, seed, progress=between(progress, 0.5, 1))
        title, result = fitted.about.short_title, None
        if validate:
            result = evaluation.validate(
                {title: spec}, cohort, window=window, seed=seed, cause=code, progress=progress
            )
            fitted = evaluation.with_validation(fitted, result)
    fitted = fitted.coarsened() if coarsen else fitted
    work = Project(cohort, {title: fitted}, result, code, window)
    save(work if project else fitted, out)
    show(f"{fitted.about.title}. {outcome_sentence(cohort)}")
    estimates = fitted.summary().dropna(axis=1, how="all")
    show(estimates.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    for note in (*cohort.repairs, *fitted.notes):
        show(note)
    if result:
        show(evaluation.verdict(result))
    if fitted.failed_replicates:
        show(f"{fitted.failed_replicates} of {replicates} resamples failed and were left out.")
    say(f"Wrote {out}.")


def update(
    model: given.SavedModel,
    files: given.Files,
    out: Annotated[Path, Option("--out", "-o", help="The .dynpred file for the updated model.")],
    method: Annotated[
        Method, Option(help="auto makes the least change that the outcomes support.")
    ] = "auto",
    window: given.Window = None,
    name: given.ModelName = None,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    accept: given.Accept = None,
    seed: given.Seed = 0,
    jobs: given.Jobs = None,
) -> None:
    """Recalibrate a saved model to another site's outcomes, and score it before and after."""
    check_destination(out, [SUFFIX], [model, *files])
    fitted = given.model_in(model, name)
    # No model is passed on: the files need their own outcome, in their own codes.
    cohort = given.cohort_in(files, layout, answer)
    cohort = cohort.ending_like(fitted.design.ending_types)
    cohort = censored_alike({"": fitted}, cohort, cohort)
    for repair in cohort.repairs:
        say(repair)
    settings: dict[str, Any] = {"accept": accept or (), "seed": seed}
    settings["window"] = window or usual_window(fitted, cohort.time_unit)
    with workers(jobs), progress_bar() as progress:
        updated = updating.update(fitted, cohort, method, **settings, progress=progress)
        scores = evaluation.score_update(fitted, cohort, method, **settings, progress=progress)
    save(evaluation.with_validation(updated, scores, AFTER), out)
    show(f"{outcome_sentence(cohort)}\n{updated.notes[0]}")
    show("\nEach patient is scored by an update that did not see them:")
    _show_measures(scores)
    say(f"Wrote {out}.")


def validate(
    files: given.Files,
    model: Annotated[
        list[str] | None,
        Option("--model", "-m", help="A kind or a saved model. Repeat it. Default: ensemble."),
    ] = None,
    landmark: Annotated[
        list[float] | None, Option(help="A time to predict from. Repeat it.")
    ] = None,
    window: given.Window = None,
    cause: given.Cause = None,
    ending_at: given.Ending = None,
    folds: Annotated[int, Option(help="For cross-validation.")] = 5,
    splits: Annotated[int | None, Option(help="Repeated random splits, in place of folds.")] = None,
    test: Annotated[
        list[str] | None, Option(help="A file of an external cohort. Repeat it.")
    ] = None,
    sites: Annotated[
        str | None, Option(help="A column whose groups are left out one at a time.")
    ] = None,
    periods: Annotated[
        str | None,
        Option(help="A column, such as the year: later patients test earlier ones' fit."),
    ] = None,
    accept: given.Accept = None,
    settings: given.Settings = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A .csv or .xlsx file of measures.")
    ] = None,
    report: Annotated[Path | None, Option(help="An .html file for the full report.")] = None,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    seed: given.Seed = 0,
    jobs: given.Jobs = None,
    scheduler: given.Scheduler = None,
) -> None:
    """Measure held-out accuracy, beside the baseline Cox model."""
    check_destination(out, TABLE_SUFFIXES, [*files, *(test or ())])
    check_destination(report, [".html"], files)
    models = evaluation.with_baseline(_members(model or ["ensemble"], settings))
    cohort = given.cohort_in(files, layout, answer)
    external = given.cohort_in(test, None, answer, cohort.description.layout) if test else None
    if ending_at:
        cohort = cohort.ending_at(ending_at)
        external = external and external.ending_like(tuple(ending_at))
    code = cause_code(cause, cohort.description.causes)
    with workers(jobs, scheduler), progress_bar() as progress:
        result = evaluation.validate(
            models,
            cohort,
            landmark,
            window,
            folds,
            seed,
            code,
            external,
            splits=splits,
            sites=sites,
            periods=periods,
            accept=accept or (),
            progress=progress,
        )
    show(f"{evaluation.verdict(result)}\n\n{wording.design_in_words(result)}")
    _show_measures(result)
    if out:
        tables = {
            name: each for name, each in vars(result).items() if isinstance(each, pd.DataFrame)
        }
        del tables["predictions"]  # the only patient rows
        write_tables({"metrics": result.metrics} | tables, out)
    if report:
        from dynpred_core.reports.validation import validation_report  # Plotly is slow to import

        with workers(jobs):  # it fits each model to the whole cohort
            write_file(validation_report(result, cohort, models).encode(), report)


def _show_measures(result: evaluation.Validation) -> None:
    table = wording.measures_table(result.overall, {"model": "Model"}, wording.HEADLINE)
    show(table.to_string(index=False))
    if result.held_out_by:
        show(f"\n{wording.sites_table(result).to_string(index=False)}")
    for title, cells, notes in ahead_tables(result):
        show("\n".join([f"\n{title}:", cells.to_string(index=False), *notes]))
    say_shifts(result.shifts)


def _members(wanted: list[str], settings: list[str] | None) -> dict[str, Member]:
    """Each kind takes those of the settings that it has; a setting that none has is an error."""
    options, members = given.keywords(settings), dict[str, Member]()
    unused = set(options)
    for each in wanted:
        if each.endswith(SUFFIX):
            members[Path(each).stem] = given.model_in(Path(each))
        else:
            kind = model_class(each)
            known = {option.name for option in fields(kind.options_type)}
            own = {name: value for name, value in options.items() if name in known}
            members[kind.about.short_title] = Spec(each, **own)
            unused -= set(own)
    if unused:
        raise DataError(f"None of these kinds has the option '{min(unused)}'.")
    return members
