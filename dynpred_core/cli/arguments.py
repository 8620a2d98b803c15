"""The arguments that several commands share, and how their text is read."""

import ast
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dynpred_core.cli.terminal import say
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation.transport import as_validated
from dynpred_core.examples import example
from dynpred_core.models.contract import AnyModel
from dynpred_core.reading import Upload
from dynpred_core.reading.answers import merged
from dynpred_core.storage import SUFFIX, Project, load

Files = Annotated[
    list[str],
    Argument(help="The cohort's files, a saved project, or an example such as example:pbc."),
]
SavedModel = Annotated[Path, Argument(help="A saved model, or a project that holds one.")]
ModelName = Annotated[
    str | None, Option(help="Which of a project's models to use.", show_default=False)
]
LayoutFile = Annotated[Path | None, Option(help="A layout saved by `check` or by the app.")]
Answers = Annotated[
    list[str] | None,
    Option(help="Answer a question about the files, as it shows: 'time_unit=days'. Repeat it."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", help="A model option: baseline=spline, markers=bili,albumin, prior=False."),
]
Window = Annotated[float | None, Option(help="How far ahead, in the cohort's time unit.")]
Today = Annotated[
    float | None, Option(help="One today for everyone. Default: each patient's last contact.")
]
Times = Annotated[
    list[float] | None,
    Option("--time", help="A time since time 0 (or an age), in place of --window. Repeat it."),
]
Cause = Annotated[
    str | None, Option(help="One cause, by name or code. Default: the first event of any cause.")
]
Accept = Annotated[
    list[str] | None,
    Option(help="Go on although this predictor is absent or on another scale. Repeat it."),
]
Ending = Annotated[
    list[str] | None,
    Option(help="A type of event whose first ends follow-up, as one more cause. Repeat it."),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Table = Annotated[
    Path | None, Option("--out", "-o", help="A .csv or .xlsx file. Default: CSV on the screen.")
]
Jobs = Annotated[
    int | None, Option(min=1, help="How many processes to work in. Default: one a core.")
]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to work on.")]


def cohort_in(
    files: Sequence[str],
    layout: Path | None,
    answers: Sequence[str] | None,
    usual: str = "",
    model: AnyModel | None = None,
) -> Cohort:
    """`usual` is a layout to use if it fits. Files that `model` is to score need no outcome."""
    if len(files) == 1 and files[0].startswith("example:"):
        return example(files[0].removeprefix("example:"))
    if len(files) == 1 and files[0].endswith(SUFFIX):
        if not isinstance(project := load(files[0]), Project):
            raise DataError(f"{files[0]} is a model and holds no cohort. Give the cohort's files.")
        return project.cohort
    upload = Upload(*files, model=model, usual=usual)
    given: Any = {"all_event_free": True} if model else {}
    for answer in answers or ():
        given = merged(given, keywords([answer]))
    if upload.usual and not (layout or upload.usual_layout(given)):
        say("These files are not laid out as the training files were, so they are read afresh.")
    return upload.cohort(upload.layout(layout, **given))


def as_flag(keyword: str, answer: Any) -> str:
    """An answer as it can be pasted into a POSIX shell."""
    text = answer if isinstance(answer, str) and _value(answer) == answer else repr(answer)
    if "\\" not in text and '"' not in text:
        text = text.replace("'", '"')  # so that the shell's quotes need no escapes
    return f"--answer {shlex.quote(f'{keyword}={text}')}"


def model_in(path: Path, name: str | None = None) -> AnyModel:
    saved: AnyModel | Project = load(path)
    if not isinstance(saved, Project):
        return saved
    if name is None and len(saved.models) == 1:
        name = next(iter(saved.models))
    if name is None or name not in saved.models:
        offered = ", ".join(f"'{each}'" for each in saved.models) or "it holds none"
        raise DataError(f"Choose one of the project's models with --name: {offered}.")
    return as_validated(saved.models[name], saved.validation, name)


def keywords(pairs: Sequence[str] | None) -> dict[str, Any]:
    """From NAME=VALUE. A value is a Python literal, or else plain words, with commas for a list."""
    found = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise DataError(f"'{pair}' should read NAME=VALUE.")
        found[name.strip()] = _value(text.strip())
    return found


def _value(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError, TypeError):
        return [part.strip() for part in text.split(",")] if "," in text else text
