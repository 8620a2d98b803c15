"""What the lab remembers across refreshes, page switches and cohorts."""

from functools import partial
from typing import Any

from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import bound


def choice(name: str, default: object) -> dict[str, Any]:
    """The arguments of a widget whose value is remembered."""
    lab = current().lab
    return bound(f"lab-{name}", lab.get(name, default), partial(lab.__setitem__, name))
