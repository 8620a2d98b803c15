"""What the command writes: results to a file or standard output, and talk to standard error."""

import codecs
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from dynpred_core.errors import DataError
from dynpred_core.export import csv_bytes, excel_bytes
from dynpred_core.progress import Progress
from dynpred_core.storage.atomic import replacing

TABLE_SUFFIXES = (".csv", ".xlsx")


def say(text: object) -> None:
    print(_harmless(text), file=sys.stderr)


def show(text: object) -> None:
    print(_harmless(text))


def _harmless(text: object) -> str:
    """Users' text may hold control codes, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Drawn only on a terminal, so that a nightly log stays clean."""
    from rich import console, progress

    screen = console.Console(stderr=True)
    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    with progress.Progress(
        *columns,
        progress.TaskProgressColumn(),
        console=screen,
        transient=True,
        disable=not screen.is_terminal,
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda fraction, message: bar.update(task, completed=fraction, description=message)


def check_destination(
    path: Path | None, suffixes: Iterable[str], inputs: Iterable[str | Path]
) -> None:
    """Before any long work: a result must have somewhere to go, and never replace an input."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise DataError(f"The name of {path} must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise DataError(f"There is no folder {path.parent}. Create it, or choose another.")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise DataError(f"{path} is one of the inputs. Choose another name for the result.")


def write_tables(tables: Mapping[str, pd.DataFrame], path: Path | None) -> None:
    """A workbook takes every table; CSV takes the first."""
    first = next(iter(tables.values()))
    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(csv_bytes(first).removeprefix(codecs.BOM_UTF8))
    else:
        write_file(
            excel_bytes(tables) if path.suffix.lower() == ".xlsx" else csv_bytes(first), path
        )


def write_file(content: bytes, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(content)
    say(f"Wrote {path}.")
