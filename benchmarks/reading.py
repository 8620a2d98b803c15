"""Reading large files, and refusing those past the limits. Each runs in a process of its own."""

import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from benchmarks.timing import against_limit, row  # isort: skip

import numpy as np
import pyarrow as pa
import xlsxwriter
from pyarrow import csv, parquet

from dynpred_core.errors import DataError
from dynpred_core.reading import read_cohort

MEMORY_CAP = 2 * 10**9


def long_table(rows: int) -> pa.Table:
    """Ten visits a patient, with text ids, words, rounded results and unrounded times."""
    random, patients = np.random.default_rng(1), rows // 10
    owner = np.repeat(np.arange(patients), 10)
    end = random.uniform(1, 10, patients)[owner]
    return pa.table(
        {
            "patient_id": np.char.add("P", owner.astype(str)),
            "follow_up_years": end,
            "status": random.choice(["alive", "dead"], patients)[owner],
            "age": random.integers(30, 90, patients)[owner],
            "sex": random.choice(["female", "male"], patients)[owner],
            "visit_year": end * np.tile(np.arange(10), patients) / 10,
            "sbp": random.normal(135, 15, rows).round(),
            "creatinine": random.lognormal(0, 0.5, rows).round(2),
            "albumin": random.normal(4, 0.4, rows),
            "oedema": random.choice(["none", "mild", "severe"], rows),
        }
    )


def wide_seconds(path: Path, columns: int) -> float:
    """A third of the columns are flags, and the rest measurements."""
    random = np.random.default_rng(1)
    table = {"id": np.arange(400), "years": random.exponential(5, 400), "dead": np.arange(400) % 2}
    for k in range(columns):
        values = random.normal(50, 10, 400).round(1)
        table[f"gene{k}x"] = values if k % 3 else (values > 50) * 1
    csv.write_csv(pa.table(table), path)
    return measured(path)[0]


def oversized(folder: Path) -> list[Path]:
    paths = [
        folder / name
        for name in (
            "201 MB.csv",
            "rows.csv",
            "columns.csv",
            "unpacks.xlsx",
            "far cell.xlsx",
            "rows.parquet",
        )
    ]
    large, rows, columns, unpacks, far, packed = paths
    with large.open("wb") as file:
        file.truncate(201 * 10**6)
    rows.write_bytes(b"id,time,status\n" + b"1,1,0\n" * 10_000_001)
    columns.write_text((",".join(f"x{k}" for k in range(2_001)) + "\n") * 5_000)
    with (
        zipfile.ZipFile(unpacks, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(101):
            part.write(b" " * 10**7)
    with xlsxwriter.Workbook(far) as book:
        book.add_worksheet().write(1_000_000, 1_500, "stray")
    parquet.write_table(pa.table({"id": np.zeros(10_000_001, np.int8)}), packed)
    return paths


def measured(path: Path) -> tuple[float, float, str]:
    """CPU seconds, peak megabytes and the result, under the memory cap."""
    command = [sys.executable, "-m", "benchmarks.reading", str(path)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, megabytes, result = output.split(maxsplit=2)
    return float(seconds), float(megabytes), result.strip()


def read_one(path: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    start = time.process_time()
    try:
        result = repr(read_cohort(path))
    except DataError as error:
        result = str(error)
    seconds = time.process_time() - start
    # Unlike getrusage, this does not carry over the parent's peak.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(seconds, int(peak) / 1e3, result)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        path, times = Path(name, "long.csv"), []
        for rows in (100_000, 1_000_000):
            csv.write_csv(long_table(rows), path)
            seconds, megabytes, result = measured(path)
            assert f"{rows:,} visits" in result, result
            times.append(seconds)
        against_limit(
            f"Read a CSV of 1,000,000 rows ({path.stat().st_size / 1e6:.0f} MB)", seconds, 5
        )
        row(
            "Its peak memory",
            f"{megabytes:.0f} MB",
            "",
            "",
            "1,000 MB",
            "met" if megabytes <= 1000 else "**missed**",
        )
        row(
            "Its time over that of 100,000 rows",
            f"{times[1] / times[0]:.1f}×",
            "",
            "",
            "about 10×",
            "",
        )
        wide = [wide_seconds(Path(name, "wide.csv"), columns) for columns in (200, 800)]
        against_limit("Read 800 columns of 400 patients", wide[1], 3)
        row("Its time over that of 200 columns", f"{wide[1] / wide[0]:.1f}×", "", "", "4×", "")
        refusals = [measured(each) for each in oversized(Path(name))]
    assert all("The limit is" in result for *_, result in refusals), refusals
    against_limit(
        "Refuse a file past a limit, under a 2 GB cap (slowest of six)", max(refusals)[0], 2
    )


if __name__ == "__main__":
    read_one(sys.argv[1]) if sys.argv[1:] else main()
