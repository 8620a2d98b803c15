"""The keys of saved records, and the check that a file has exactly those.

A field's key is the name that it was first saved under: a field that is renamed keeps it as
`metadata={"key": ...}`. A test holds the keys to those of the format's version.
"""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

from msgspec import inspect

from dynpred_core.errors import DataError


def keys_of(record: type) -> dict[str, str]:
    """Each field's key, by its name."""
    return {each.name: each.metadata.get("key", each.name) for each in fields(record)}


shape_of: Callable[[type], inspect.Type] = cache(inspect.type_info)


def by_field_name(packed: Any, shape: inspect.Type, place: str) -> Any:
    """A saved value with its records' keys turned into field names. No key may be odd or absent."""
    match shape, packed:
        case inspect.DataclassType(), dict():
            keys = keys_of(getattr(shape.cls, "__origin__", shape.cls))
            if odd := sorted(packed.keys() ^ keys.values()):
                fault = "has the unknown" if odd[0] in packed else "lacks the"
                raise DataError(
                    f"This file is damaged or was edited: its {place} {fault} key '{odd[0]}'. "
                    "Open another copy, or save it again."
                )
            return {
                each.name: by_field_name(packed[keys[each.name]], each.type, keys[each.name])
                for each in shape.fields
            }
        case inspect.CollectionType(), list():
            return [by_field_name(item, shape.item_type, place) for item in packed]
        case inspect.DictType(), dict():
            return {k: by_field_name(item, shape.value_type, place) for k, item in packed.items()}
        case inspect.UnionType(), _:  # at most one choice is a record, and at most one a list
            for choice in shape.types:
                packed = by_field_name(packed, choice, place)
    return packed
