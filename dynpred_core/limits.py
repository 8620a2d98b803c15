"""The largest inputs that DynPred takes. Below them, time and memory grow linearly."""

from dataclasses import dataclass

from dynpred_core.errors import DataError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise DataError(f"The limit is {self.most:,} {self.what}; this has {count:,}.")


FILE_MEGABYTES = Limit(200, "MB a file")
UNPACKED_MEGABYTES = Limit(1_000, "MB unpacked")
PATIENTS = Limit(1_000_000, "patients")
ROWS = Limit(10_000_000, "rows")
COLUMNS = Limit(2_000, "columns")
EVENTS_A_PATIENT = Limit(1_000, "events a patient")
TERMS = Limit(200, "model terms")
RESULT_ROWS = Limit(20_000_000, "rows in one result (ask for fewer patients, times or draws)")
REPLICATES = Limit(10_000, "replicates")
