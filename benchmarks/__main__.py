"""Run every speed benchmark in turn. Each can also be run alone: python -m benchmarks.NAME."""

import subprocess
import sys

AGAINST_TARGETS = ("landmark", "recurrent", "copula", "joint", "backward", "validation")
OTHERS = ("reading", "large", "review", "examples", "browser", "features", "states", "league")

for name in (*AGAINST_TARGETS, *OTHERS):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
