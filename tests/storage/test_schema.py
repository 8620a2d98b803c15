"""The keys of the present format version. They change only with a migration and a new version."""

import json
from pathlib import Path

from msgspec import inspect

from dynpred_core.models.registry import DERIVED_KINDS, KINDS, model_class
from dynpred_core.storage import files
from dynpred_core.storage.schema import keys_of, shape_of


def records(shape, place):
    """Each record within a saved value: where it lies, and its keys."""
    match shape:
        case inspect.DataclassType():
            keys = keys_of(getattr(shape.cls, "__origin__", shape.cls))
            yield place, " ".join(sorted(keys.values()))
            for each in shape.fields:
                yield from records(each.type, f"{place}.{keys[each.name]}")
        case inspect.CollectionType():
            yield from records(shape.item_type, place)
        case inspect.DictType():
            yield from records(shape.value_type, place)
        case inspect.UnionType():
            for choice in shape.types:
                yield from records(choice, place)


def schema():
    """A record that every kind shares is listed once, under `model`."""
    found = dict(records(shape_of(files._SavedProject), "project"))
    for kind in KINDS | DERIVED_KINDS:
        for place, keys in records(shape_of(model_class(kind)), ""):
            owner = "model" if place.startswith((".encoding", ".training")) else kind
            assert found.setdefault(owner + place, keys) == keys
    return found


def test_the_saved_keys_are_those_of_the_format_version():
    locked = Path(__file__).parent / f"saved/version-{files.FORMAT_VERSION}/keys.json"
    assert schema() == json.loads(locked.read_text())
