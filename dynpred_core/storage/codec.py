"""Records to JSON values and arrays, and back.

The code's own annotations say what each field is. A file names no class or function, so
opening one can never run code.
"""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import Models, model_class
from dynpred_core.storage.schema import by_field_name, keys_of, shape_of

Record = TypeVar("Record")


class Packer:
    """Turns records into JSON values. Their arrays collect in `arrays` and are named by number."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []

    def pack(self, record: Any) -> Any:
        if is_dataclass(record):
            keys = keys_of(type(record))
            return {key: self.pack(getattr(record, name)) for name, key in keys.items()}
        if isinstance(record, dict):
            return {str(key): self.pack(value) for key, value in record.items()}
        if isinstance(record, tuple | list):
            return [self.pack(value) for value in record]
        is_plain = record is None or isinstance(record, str | int | float)
        return record if is_plain else self._other(record)

    def model(self, model: AnyModel) -> dict[str, Any]:
        return {"kind": model.about.kind, "fields": self.pack(model)}

    def _other(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, pd.DataFrame):
            columns = [{"name": name, **self._column(column)} for name, column in value.items()]
            return {"rows": len(value), "columns": self.pack(columns)}
        if isinstance(value, Models):
            return {name: self.model(model) for name, model in value.by_name.items()}
        return value.item()  # a NumPy scalar

    def _column(self, column: "pd.Series[Any]") -> dict[str, Any]:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
            return {"values": column.to_numpy()}
        category = pd.Categorical(column)
        levels = [_plain(level) for level in category.categories.tolist()]
        coded = {"codes": category.codes, "levels": levels, "ordered": bool(category.ordered)}
        return coded | {"dtype": column.dtype.name}


class Unpacker:
    def __init__(self, array: Callable[[int], NDArray[Any]]) -> None:
        self.array = array

    def unpack(self, packed: Any, shape: type[Record]) -> Record:
        named = by_field_name(packed, shape_of(shape), "content")
        return msgspec.convert(named, shape, str_keys=True, dec_hook=self._other)

    def model(self, packed: dict[str, Any]) -> AnyModel:
        return self.unpack(packed["fields"], model_class(packed["kind"]))

    def _other(self, shape: Any, packed: Any) -> Any:
        if (get_origin(shape) or shape) is np.ndarray:
            migrated = isinstance(packed, list)
            return np.array(packed, float) if migrated else self.array(packed["array"])
        if shape is Models:
            return Models({name: self.model(model) for name, model in packed.items()})
        columns = {column["name"]: self._column(column) for column in packed["columns"]}
        return pd.DataFrame(columns or None, pd.RangeIndex(packed["rows"]))

    def _column(self, packed: dict[str, Any]) -> Any:
        if "values" in packed:
            return self.array(packed["values"]["array"])
        codes: Any = self.array(packed["codes"]["array"])
        category = pd.Categorical.from_codes(codes, pd.Index(packed["levels"]), packed["ordered"])
        return category.astype(packed["dtype"])


def _plain(level: object) -> object:
    """Set-aside rows hold cells as they were typed; a date among them is kept as its text."""
    return level if isinstance(level, str | int | float) else str(level)
