"""The model card: what a paper needs to say of a model, from the model's file alone."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.cohort.units import at_time, duration
from dynpred_core.cohort.wording import counted, exact, number
from dynpred_core.errors import DataError
from dynpred_core.evaluation.members import options_in_words
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.evaluation.wording import HEADLINE, with_interval
from dynpred_core.export import excel_bytes
from dynpred_core.models.contract import AnyModel, Model
from dynpred_core.models.design.columns import Column, Covariate
from dynpred_core.models.updating import original_of
from dynpred_core.reports.equations import equation_of
from dynpred_core.reports.equations.parts import Equation, Example
from dynpred_core.reports.frame import render
from dynpred_core.storage.atomic import replacing

CARD_SUFFIXES = (".html", ".xlsx")


def model_card(model: AnyModel, path: str | os.PathLike[str]) -> None:
    """Write a self-contained HTML description of the model, or a workbook if `path` is .xlsx."""
    if not isinstance(model, Model):
        raise DataError("A model card needs one fitted model.")
    in_sheets = Path(path).suffix.lower() == ".xlsx"
    contents = card_workbook(model) if in_sheets else card_page(model).encode()
    with replacing(Path(path)) as stream:
        stream.write(contents)


def card_page(model: AnyModel) -> str:
    return render("card.html", card=_Card.of(model), model=model, as_text=_as_text)


def card_workbook(model: AnyModel) -> bytes:
    card = _Card.of(model)
    about = [("Model", model.about.title), ("Intended use", card.use), ("Training", card.training)]
    about += [("Note", note) for note in model.notes]
    sheets = {
        "About": pd.DataFrame(about, columns=["item", "text"]),
        "Predictors": card.predictors,
        "Performance": card.performance,
    }
    if equation := card.equation:
        sheets |= {"Steps": pd.DataFrame({"step": equation.steps})} | equation.tables
    else:
        sheets["Estimates"] = card.estimates
    if card.example:
        sheets["Example"] = card.example.record()
        sheets |= {f"Example {at}": k for at, k in enumerate(card.worked.values(), start=2)}
    return excel_bytes(sheets)


@dataclass(frozen=True, eq=False)
class _Card:
    model: AnyModel
    example: Example | None
    equation: Equation | None

    @classmethod
    def of(cls, model: AnyModel) -> Self:
        example = Example.of(model)
        return cls(model, example, equation_of(model, example) if example else None)

    @property
    def use(self) -> str:
        model, design = self.model, self.model.design
        apart = ", and of each apart" * bool(model.causes)
        clock = "the patient's age" if design.age_clock else "counted from time 0 of follow-up"
        return (
            f"For a patient who is still event-free, it gives the risk of {design.outcome}{apart}"
            f"{model.training.proviso}. {model.about.description} Time is {clock}, in "
            f"{design.time_unit}. {model.limits_in_words()} It is for research and teaching, and "
            "needs validating wherever it is used. Its effects are associations, not causes."
        )

    @property
    def training(self) -> str:
        model, trained = self.model, self.model.training
        patients = counted(trained.patients, f"{'simulated ' * trained.simulated}patient")
        bands = "It has no bands."
        if model.replicates is not None:
            bands = f"Its bands come from {counted(len(model.replicates), 'resample')}."
        return (
            f"{trained.title}: {patients}, with {counted(trained.events, 'event')}. "
            f"Options: {options_in_words(model)}. {bands}"
        )

    @property
    def predictors(self) -> pd.DataFrame:
        design, profile = self.model.design, self.model.training.profile
        role = "Marker at entry" if self.model.about.markers_at_entry else "Marker"
        columns: list[tuple[Column, str]] = [(each, "Covariate") for each in design.covariates]
        columns += [(each, role) for each in (*design.markers, *design.varying)]
        rows = []
        for each, its_role in dict.fromkeys(columns):
            key = f"{'covariate' if isinstance(each, Covariate) else 'marker'} {each.name}"
            trained, usual, known = profile.inputs.get(key) if profile else None, "", ""
            if trained:
                usual = ", ".join(f"{name} ({share:.0%})" for name, share in trained.shares.items())
                known = f"{trained.known[0]:.0%}"
            if trained and trained.quantiles:
                usual = "{1} ({0} to {2})".format(*map(number, trained.quantiles[1:4]))
            missing = _if_missing(original_of(self.model), each)
            rows.append(
                (each.label, each.name, its_role, each.range_in_words(), usual, known, missing)
            )
        counted_events = [each.label for each in design.events]
        counted_events += [each.label for each in design.facts if each.marker is None]
        rows += [
            (k, "", "Events", "", "", "", "None is taken to have happened") for k in counted_events
        ]
        headings = [
            "Predictor",
            "Column",
            "Role",
            "Range or levels",
            "Median (quartiles) or shares",
        ]
        table = pd.DataFrame(rows, columns=[*headings, "Known at entry", "If unknown"])
        return table.loc[:, (table != "").any()].drop_duplicates()

    @property
    def performance(self) -> pd.DataFrame:
        rows = [
            {"Outcome": each.question, "Tested on": each.design, "Verdict": each.headline}
            | {
                MEASURES[name].label: with_interval(
                    dict(zip(("estimate", "lower", "upper"), each.measures[name], strict=True)),
                    MEASURES[name].style,
                )
                for name in HEADLINE
                if name in each.measures
            }
            for each in self.model.training.validations
        ]
        return pd.DataFrame(rows).fillna("")

    @property
    def estimates(self) -> pd.DataFrame:
        summary = self.model.summary(details=True)
        return summary[["part", "label", "estimate", "lower", "upper"]].rename(
            columns={"label": "term"}
        )

    @property
    def question(self) -> str:
        assert self.example
        design, example = self.model.design, self.example
        start = at_time(example.today, design.time_unit, design.age_clock)
        return f"from s = {start}, for {duration(example.window, design.time_unit)}"

    @property
    def worked(self) -> dict[str, pd.DataFrame]:
        assert self.example
        model, example = self.model, self.example
        found = model.predict(example.case.alone(), example.today, window=example.window)
        names = {"risk": model.design.outcome} | {f"risk_{k}": n for k, n in model.causes.items()}
        ends = example.today, example.today + example.window
        risks = [(name, *ends, found[column].item()) for column, name in names.items()]
        steps = self.equation.worked if self.equation else {}
        return steps | {"The risk": pd.DataFrame(risks, columns=["outcome", "s", "t", "risk"])}


def _if_missing(model: AnyModel, column: Column) -> str:
    if model.about.mixes:
        return "By the rule of each model in the mix"
    if model.about.every_column:
        return "No value is filled in; being unknown may have its own effect"
    if not isinstance(column, Covariate):
        return "Earlier values are used; with none, the training patients' usual course"
    fill = column.levels[int(column.fill)] if column.levels else exact(column.fill)
    return f"Taken as {fill}" + ", with an effect of being unknown" * column.flags_missing


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Seven figures, without the columns that are blank throughout."""

    def cell(value: object) -> str:
        if isinstance(value, float | np.floating):
            return "" if np.isnan(value) else f"{value:z.7g}"
        return "" if value is None else str(value)

    text = table.astype(object).map(cell)
    return text.loc[:, (text != "").any().to_numpy()]
