"""Checks and repairs that turn three tables into a cohort's. Nothing changes without a record."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, just_after
from dynpred_core.cohort.levels import natural_order
from dynpred_core.errors import DataError

FOLLOW_UP_COLUMNS = ("time", "status", "entry", "sampling_weight")  # the last two are optional
# Result tables put markers beside these columns.
RESERVED_MARKER_NAMES = ("draw", "event_time", "status", "events", "landmark")
ENOUGH_ROWS = 20  # to blame a whole table
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True, eq=False)
class Repair:
    """One kind of change to the data as given, with the rows that it touched."""

    what: str
    action: str
    rows: pd.DataFrame

    def __str__(self) -> str:
        return f"{self.what} ({len(self.rows):,}): {self.action}."


def tidy_tables(
    patients: pd.DataFrame, visits: pd.DataFrame | None, events: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, tuple[Repair, ...]]:
    log = _Log()
    patients = _tidy_patients(patients, log)
    no_rows = patients[["id", "time"]].iloc[:0]
    visits = _tidy_visits(no_rows if visits is None else visits, patients, log)
    events = _tidy_events(no_rows if events is None else events, patients, log)
    if shared := (set(patients.columns[1:]) - set(FOLLOW_UP_COLUMNS)) & set(visits.columns[2:]):
        raise DataError(f"'{min(shared)}' is both a covariate and a marker. Rename or drop one.")
    return patients, visits, events, tuple(log.repairs)


class _Log:
    def __init__(self) -> None:
        self.repairs: list[Repair] = []

    def note(self, table: pd.DataFrame, touched: Bools, what: str, action: str) -> None:
        if touched.any():
            self.repairs.append(Repair(what, action, table[touched].reset_index(drop=True)))

    def drop(
        self, table: pd.DataFrame, dropped: Bools, what: str, action: str = "set aside"
    ) -> pd.DataFrame:
        self.note(table, dropped, what, action)
        return table[~dropped] if dropped.any() else table


def _tidy_patients(table: pd.DataFrame, log: _Log) -> pd.DataFrame:
    optional = [name for name in FOLLOW_UP_COLUMNS[2:] if name in table]
    table = _typed(table, "patients", ("id", "time", "status", *optional), log)
    if table.empty:
        raise DataError("The patients table has no rows.")
    if table["id"].duplicated().any():
        table = log.drop(table, table.duplicated().to_numpy(), "Repeated patient rows", "dropped")
    limits.PATIENTS.check(len(table))
    status, nothing = table["status"], pd.Series(0.0, table.index)
    entry, weight = table.get("entry", nothing), table.get("sampling_weight", nothing)
    for faulty, fault in (
        (table["id"].duplicated(), "has two rows that differ. Keep one row a patient"),
        (table["time"].isna(), "has no follow-up time. Fill it in or remove the patient"),
        (table["time"] < 0, "has a negative follow-up time. Check the dates"),
        (status.isna(), "has no status. Fill it in or remove the patient"),
        ((status < 0) | (status % 1 != 0), "has a status other than 0 (event-free), 1, 2, …"),
        (entry.isna(), "has no entry time. Give 0 for a patient who was followed from time 0"),
        (entry < 0, "has a negative entry time. Give 0 for a patient who was followed from time 0"),
        (
            entry > just_after(table["time"].to_numpy()),
            "enters after their follow-up ends. 'entry' and 'time' must be on one clock; if "
            "'entry' is not when the patient came under observation, rename it",
        ),
        (weight.isna(), "has no sampling weight. Fill it in or remove the patient"),
        (weight < 0, "has a negative sampling weight. Give the number of patients they stand for"),
    ):
        if faulty.any():
            raise DataError(f"Patient {table['id'][faulty].iloc[0]} {fault}.")
    no_follow_up = table["time"].to_numpy() <= just_after(entry.to_numpy())
    log.note(table, no_follow_up, "Patients with no follow-up", "kept, but left out of fits")
    return table.astype({"status": np.int64}).reset_index(drop=True)


def _tidy_visits(table: pd.DataFrame, patients: pd.DataFrame, log: _Log) -> pd.DataFrame:
    table = _within_follow_up(_typed(table, "visits", ("id", "time"), log), "Visits", patients, log)
    if reserved := set(table.columns) & set(RESERVED_MARKER_NAMES):
        raise DataError(f"A marker cannot be named '{min(reserved)}'. Rename that column.")
    if _same_moment(table).any():
        table = log.drop(table, table.duplicated().to_numpy(), "Repeated visit rows", "dropped")
        table = _merge_same_moment(table, log)
    return table.reset_index(drop=True)


def _tidy_events(table: pd.DataFrame, patients: pd.DataFrame, log: _Log) -> pd.DataFrame:
    kept = [name for name in table.columns if name in ("id", "time", "type")]
    table = _typed(table[kept], "events", ("id", "time"), log)
    if "type" in table:
        table["type"] = _as_category(table["type"])
    table = _within_follow_up(table, "Events", patients, log)
    table = log.drop(table, table.duplicated().to_numpy(), "Events at one time", "counted once")
    owner = table.index.to_numpy()
    limits.EVENTS_A_PATIENT.check(int(np.bincount(owner).max(initial=0)))
    ended = patients["status"].to_numpy()[owner] > 0
    last_day = ended & (table["time"].to_numpy() == patients["time"].to_numpy()[owner])
    log.note(table, last_day, "Events on the day of the outcome", "taken as part of the outcome")
    return table.reset_index(drop=True)


def _typed(table: pd.DataFrame, name: str, keys: tuple[str, ...], log: _Log) -> pd.DataFrame:
    """A copy with the key columns first, and every other column a float or a category."""
    limits.ROWS.check(len(table))
    limits.COLUMNS.check(table.shape[1])
    table = table.rename(columns=str).reset_index(drop=True)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise DataError(f"The {name} table has two columns named '{repeated}'. Rename one.")
    if missing := [key for key in keys if key not in table]:
        raise DataError(f"The {name} table has no '{missing[0]}' column; it needs {list(keys)}.")
    if table["id"].isna().any():
        row = int(table["id"].isna().to_numpy().argmax()) + 1
        raise DataError(f"Row {row} of the {name} table has no id. Fill it in or remove the row.")
    columns: dict[str, Any] = {"id": table["id"]}
    columns |= {key: _as_key_numbers(table, key, name) for key in keys[1:]}
    for other in table.columns.drop(list(keys)):
        column = as_number_or_category(table[other])
        if column.dtype == float:
            infinite = np.isinf(column.to_numpy())
            log.note(table, infinite, f"Infinite values of {other}", "treated as missing")
            column = column.mask(infinite) if infinite.any() else column
        columns[other] = column
    return pd.DataFrame(columns)


def as_number_or_category(column: "pd.Series[Any]") -> "pd.Series[Any]":
    kind = pd.api.types.infer_dtype(column, skipna=True)  # also of objects, as SQL drivers give
    if pd.api.types.is_numeric_dtype(column) or kind in _NUMBERS:
        return pd.Series(column.to_numpy(dtype=float, na_value=np.nan), column.index)
    if not isinstance(column.dtype, pd.CategoricalDtype) and column.isna().all():
        return pd.Series(np.nan, column.index)
    return _as_category(column)


def _as_key_numbers(table: pd.DataFrame, key: str, name: str) -> Floats:
    column = table[key]
    if column.dtype.kind in "mM":
        raise DataError(f"'{key}' in the {name} table holds dates. Give the time since time 0.")
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (faulty := ~np.isfinite(numbers) & column.notna().to_numpy()).any():
        raise DataError(
            f"'{key}' in the {name} table must be a number, but patient "
            f"{table['id'][faulty].iloc[0]} has '{column[faulty].iloc[0]}'."
        )
    return numbers


def _as_category(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A category whose levels are text, so that 1, 1.0 and "1" are one level in every cohort."""
    category = column.astype("category")
    names = pd.Index([level_name(level) for level in category.cat.categories], dtype=object)
    if names.has_duplicates:
        category = column.map(level_name, na_action="ignore").astype(object).astype("category")
    else:
        category = category.cat.rename_categories(names.tolist())
    if isinstance(column.dtype, pd.CategoricalDtype):  # its own order stands
        return category
    return category.cat.reorder_categories(list(natural_order(category.cat.categories)))


def level_name(level: object) -> str:
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def _within_follow_up(
    table: pd.DataFrame, what: str, patients: pd.DataFrame, log: _Log
) -> pd.DataFrame:
    """The rows of known patients up to their last day, sorted and indexed by patient position."""
    owner = pd.Index(patients["id"]).get_indexer(pd.Index(table["id"]))
    if len(table) and (owner < 0).all():
        raise DataError(
            f"No id in the {what.lower()} table is in the patients table: it has "
            f"{table['id'].tolist()[0]!r} where the patients have {patients['id'].tolist()[0]!r}."
        )
    table = log.drop(table.set_axis(owner), owner < 0, f"{what} of unknown patients")
    table = log.drop(table, table["time"].isna().to_numpy(), f"{what} with no time")
    end = patients["time"].to_numpy()[table.index]
    late = table["time"].to_numpy() > just_after(end)
    if len(late) >= ENOUGH_ROWS and late.all():
        raise DataError(
            f"All the {what.lower()} fall after the end of follow-up. Check that the tables "
            "count time from the same day, in the same unit."
        )
    table = log.drop(table, late, f"{what} after the end of follow-up")
    time = np.minimum(table["time"].to_numpy(), end[~late])
    table = table.assign(id=patients["id"].array.take(table.index.to_numpy()), time=time)
    return _sorted(table)


def _sorted(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[np.lexsort((table["time"].to_numpy(), table.index.to_numpy()))]


def _same_moment(table: pd.DataFrame) -> Bools:
    """Rows of a sorted table that share their patient and time with a neighbour."""
    same = (np.diff(table.index.to_numpy()) == 0) & (np.diff(table["time"].to_numpy()) == 0)
    return np.asarray(np.append(same, False) | np.append(False, same))[: len(table)]


def _merge_same_moment(table: pd.DataFrame, log: _Log) -> pd.DataFrame:
    shared = _same_moment(table)
    if not shared.any():
        return table
    rows, markers = table[shared], list(table.columns[2:])
    groups = rows.groupby([rows.index, rows["time"].to_numpy()], sort=False)
    clash = (groups[markers].transform("count") > 1).any(axis=1).to_numpy()
    action = "averaged (for a category, the later level in its order)"
    log.note(rows, clash, "Two values of a marker at one time", action)
    keys, merged = groups[["id", "time"]].first(), dict[str, Any]()
    for name in markers:
        column = rows[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.codes.groupby(groups.ngroup().to_numpy()).max()
            merged[name] = pd.Categorical.from_codes(codes.tolist(), dtype=column.dtype)
        else:
            merged[name] = groups[name].mean()
    return _sorted(
        pd.concat([table[~shared], pd.DataFrame(dict(keys.items()) | merged).droplevel(1)])
    )
