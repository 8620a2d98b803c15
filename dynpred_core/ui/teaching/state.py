"""What the lab remembers across refreshes and page switches."""

from functools import partial
from typing import Any

from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import bound

KEPT = "teaching"


def remembered() -> dict[str, Any]:
    kept: dict[str, Any] = current().kept.setdefault(KEPT, {})
    return kept


def choice(name: str, default: object) -> dict[str, Any]:
    """The arguments of a widget whose value is remembered."""
    kept = remembered()
    return bound(f"lab-{name}", kept.get(name, default), partial(kept.__setitem__, name))
