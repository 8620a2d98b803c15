"""The `dynpred` command. `docs/command.md` describes it."""

import io
import shlex
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from dynpred_core.cli import ahead, commands, scoring, study
from dynpred_core.cli.arguments import as_flag
from dynpred_core.cli.terminal import say
from dynpred_core.errors import DynPredError
from dynpred_core.models.batch import UnlikeTraining
from dynpred_core.reading.doubts import OpenQuestions
from dynpred_core.version import __version__

program = typer.Typer(
    name="dynpred",
    help="Dynamic survival prediction. For research and teaching; not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    commands.app,
    commands.card,
    commands.check,
    commands.fit,
    scoring.predict,
    ahead.states,
    ahead.events,
    scoring.simulate,
    commands.update,
    commands.validate,
    study.study,
):
    program.command()(command)


@program.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, typer.Option("--version", help="Show the release.")] = False,
) -> None:
    if version:
        print(f"dynpred {__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):  # a Windows code page lacks some of our signs
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        program(arguments, prog_name="dynpred")
    except OpenQuestions as error:
        say("Error: " + "\n".join(question.worded(as_flag) for question in error.args[0]))
        sys.exit(1)
    except UnlikeTraining as error:
        flags = " ".join(f"--accept {shlex.quote(name)}" for name in error.faults)
        say("Error: " + " ".join(error.worded(f"add {flags}").splitlines()))
        sys.exit(1)
    except DynPredError as error:
        say("Error: " + " ".join(str(error).splitlines()))
        sys.exit(1)
