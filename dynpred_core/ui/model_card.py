"""The downloads that describe a model."""

from functools import partial

from dynpred_core.models.contract import AnyModel
from dynpred_core.reports.card import card_page, card_workbook
from dynpred_core.ui.widgets import file_button, file_name


def card_buttons(model: AnyModel, name: str) -> None:
    if not model.design.causes:  # a card is of a risk, and this model gives none
        return
    for label, build, suffix in (
        ("Model card", card_page, "html"),
        ("Card as a workbook", card_workbook, "xlsx"),
    ):
        file_button(
            label,
            partial(build, model),
            file_name(f"{name} model card", suffix),
            key=f"model-card-{suffix}",
            type="tertiary",
        )
