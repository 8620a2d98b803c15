"""The `study` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dynpred_core.cli import arguments as given
from dynpred_core.cli.terminal import (
    TABLE_SUFFIXES,
    check_destination,
    progress_bar,
    say,
    show,
    write_tables,
)
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.parallel import workers
from dynpred_core.studies import PRESETS, preset, run_study, wording


def study(
    name: Annotated[str | None, Argument(help="Which study. Without it, they are listed.")] = None,
    data_sets: Annotated[int, Option(min=2, help="How many for each scenario.")] = 100,
    settings: Annotated[
        list[str] | None,
        Option("--set", help="A setting. A list gives a scenario for each value: n=100,400."),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option("--model", "-m", help="A kind, in place of the study's own models. Repeat it."),
    ] = None,
    replicates: Annotated[
        int, Option(min=0, help="Bootstrap each fit, to measure the coverage of its bands.")
    ] = 0,
    resume: Annotated[
        Path | None,
        Option(help="A .jsonl file that keeps each data set as it ends. Run again to go on."),
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A .csv file of means, or .xlsx for every table.")
    ] = None,
    seed: given.Seed = 0,
    jobs: given.Jobs = None,
    scheduler: given.Scheduler = None,
) -> None:
    """Run a simulation study: fit the models to many cohorts whose truth is known."""
    if name is None:
        show("\n".join(f"{key:14}{each.description}" for key, each in PRESETS.items()))
        return
    check_destination(out, TABLE_SUFFIXES, ())
    check_destination(resume, [".jsonl"], ())
    sizes = {"data_sets": data_sets, "replicates": replicates, "seed": seed}
    chosen = preset(name).changed(**sizes | _settings(settings))
    if model:
        chosen = replace(chosen, models={model_class(k).about.short_title: Spec(k) for k in model})
    with workers(jobs, scheduler), progress_bar() as progress:
        result = run_study(chosen, resume=resume, progress=progress)
    show(wording.conclusion(result))
    for rows in (result.overall, result.parameters):
        if len(rows):
            show("\n" + wording.wide_table(rows).to_string(index=False))
    show(f"\n{wording.LEGEND}")
    for line in wording.failures(result):
        say(line)
    if out:
        write_tables(result.tables(), out)


def _settings(pairs: list[str] | None) -> dict[str, Any]:
    """A list may mix numbers and words, as in visit_rate=0.5,yearly, so each item is read alone."""
    settings = given.keywords(pairs)
    for name, value in settings.items():
        if isinstance(value, list):
            settings[name] = [given.keywords([f"{name}={each}"])[name] for each in value]
    return settings
