"""How much the visitors of one server may hold. `docs/serving.md` describes each setting."""

import os


def _setting(name: str, default: int) -> int:
    return int(os.environ.get(f"DYNPRED_{name}", default))


WORKSPACES = _setting("WORKSPACES", 50)
DATA_MEGABYTES = _setting("DATA_MEGABYTES", 4_000)
UPLOAD_MEGABYTES = _setting("UPLOAD_MEGABYTES", 2_000)
IDLE_MINUTES = _setting("IDLE_MINUTES", 480)
RUNNING_JOBS = _setting("RUNNING_JOBS", 4)
CORES = _setting("CORES", 0) or None  # None: all

JOBS_A_WORKSPACE = 3
MODELS_A_WORKSPACE = 24
CACHED_RESULTS = 64
