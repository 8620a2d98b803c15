"""One use of each library that DynPred depends on, in the current folder."""

import subprocess
import sys
from pathlib import Path

import pyreadstat

import dynpred_core as dp
from dynpred_core.export import csv_bytes, excel_bytes

cohort = dp.example("pbc")
table = cohort.patients[["id", "time", "age"]].rename(columns={"time": "years"})
table["death"] = 1 * (cohort.status == 1)
Path("pbc.csv").write_bytes(csv_bytes(table))
Path("pbc.xlsx").write_bytes(excel_bytes({"patients": table}))
table.to_parquet("pbc.parquet")
pyreadstat.write_sav(table, "pbc.sav")
pyreadstat.write_dta(table, "pbc.dta")
for file in sorted(Path().glob("pbc.*")):
    assert dp.read_cohort(file).status.sum() == 140, file

for kind in ("ensemble", "boosted"):
    model = dp.fit(kind, cohort, markers=["bili"], window=3)
    dp.save(model, "model.dynpred")
    assert 0.1 < dp.load("model.dynpred").predict(cohort, 2, window=3)["risk"].mean() < 0.4

command = [Path(sys.executable).with_name("dynpred"), "validate", "example:pbc", "-m", "cox"]
subprocess.run([*command, "--report", "report.html"], check=True)
