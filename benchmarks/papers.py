"""The papers' studies behind docs/evidence.md, and the time that one cell takes.

Usage: python -m benchmarks.papers FOLDER [STUDY ...]
Each study's results are kept in FOLDER, so that a run can be stopped and taken up again.
"""

from benchmarks.timing import row  # isort: skip

import sys
import time
from pathlib import Path

import pandas as pd

from dynpred_core.studies import run_study, wording

DATA_SETS = {
    "recurrent": 100,
    "wrong-copula": 8,
    "marker": 30,
    "curved": 5,
    "slope": 5,
    "landmark": 30,
}


def print_table(rows: pd.DataFrame) -> None:
    table = wording.wide_table(rows)
    for cells in (table.columns, *table.to_numpy()):
        row(*cells)


def main(folder: str, *names: str) -> None:
    for name in names or DATA_SETS:
        start = time.process_time()
        result = run_study(name, data_sets=DATA_SETS[name], resume=Path(folder, f"{name}.jsonl"))
        print(f"\n{name}: {time.process_time() - start:.0f} CPU seconds in this run")
        print(wording.conclusion(result), *wording.failures(result), sep="\n")
        for rows in (result.overall, result.by_landmark, result.parameters):
            print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
