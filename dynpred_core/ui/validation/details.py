"""The evidence behind the verdict, one question a tab."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import streamlit as st

from dynpred_core.charts import validation as charts
from dynpred_core.charts.validation import at_landmark
from dynpred_core.evaluation import Validation, wording
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.validation.ahead import show_ahead
from dynpred_core.ui.validation.summary import measures
from dynpred_core.ui.widgets import card, chart, download, escape, key, section

ACCURACY = ("auc", "brier", "ipa")
CALIBRATION = ("oe_ratio", "calibration_slope", "ici")
MOST_AT_FIRST = 3  # models in a chart; more hide one another
PREDICTORS_AT_FIRST = 4


def show(result: Validation, featured: str | None) -> None:
    view = _View(result, featured)
    offered: dict[str, tuple[Callable[[], None], bool]] = {
        "Sites and periods": (view.sites, bool(result.held_out_by)),
        "Calibration": (view.calibration, True),
        "Where is it wrong?": (view.predictors, not result.by_predictor.empty),
        "Accuracy": (view.accuracy, True),
        "Decisions": (view.decisions, True),
        "Differences": (view.differences, len(result.kinds) > 1),
        "Subgroups": (view.subgroups, not result.by_subgroup.empty),
        "What comes next": (partial(show_ahead, result), not result.next_events.empty),
        "Twins": (view.twins, not result.coverage.empty),
        "Patients": (view.patients, True),
    }
    tabs = {name: draw for name, (draw, shown) in offered.items() if shown}
    opened = st.tabs(list(tabs), key=key(f"evidence-{len(tabs)}"), on_change="rerun")
    for tab, draw in zip(opened, tabs.values(), strict=True):
        if tab.open:
            with tab:
                draw()


@dataclass(frozen=True)
class _View:
    result: Validation
    featured: str | None

    def calibration(self) -> None:
        section(
            "Are the risks right?",
            "Points are tenths of the patients by predicted risk, and the band is a smooth curve. "
            "On the dashed line, risks come true as often as predicted; above it they are too low.",
        )
        with st.container(horizontal=True):
            landmark, result = self._landmark(), self._shown()
        names = list(at_landmark(result.calibration, landmark)["model"].unique())
        names.sort(key=lambda name: name != self.featured)
        across = 2 if len(names) in (1, 2, 4) else 3
        for at, name in enumerate(names):
            if at % across == 0:
                columns = st.columns(across)
            colour = charts.model_colour(result, name)
            with columns[at % across], card(f"calibration-{at}", name, colour):
                numbers = at_landmark(result.calibration, landmark, model=name)
                figure = charts.calibration_chart(result, name, landmark)
                chart(figure, numbers, f"calibration-{at + 1}", "Observed against predicted risk")
        cells = at_landmark(result.metrics, landmark)
        measures(cells, {"model": "Model"}, CALIBRATION, "calibration-measures")

    def predictors(self) -> None:
        result, name = self.result, self.featured or next(iter(self.result.kinds))
        rows = result.by_predictor[result.by_predictor["model"] == name]
        section(f"Where is {name} wrong?", wording.ALONG_PREDICTORS)
        if rows.empty:
            st.info("This model could not be scored. Pick another beside the verdict.")
            return
        if rows["wrong"].any():
            table = wording.wrong_groups_table(result, rows).drop(columns="Model")
            text_table(table, "Groups whose risks are clearly wrong")
        else:
            st.markdown(wording.NO_WRONG_GROUP)
        worst = {
            each["predictor"].iloc[0]: each for each in charts.predictors_to_show(result, name)
        }
        with st.container(horizontal=True):
            chosen = st.multiselect(
                "Along",
                list(worst),
                list(worst)[:PREDICTORS_AT_FIRST],
                format_func=lambda predictor: str(worst[predictor]["label"].iloc[0]),
                wrap=True,
                key=key(f"along-{name}-{list(worst)}"),
            )
            times = {"Where worst": None, "All times": np.nan}
            times |= {result.at_time(s): s for s in sorted(set(rows["landmark"].dropna()))}
            when = times[st.selectbox("Predicting from", list(times), width=160)]
        shown = [
            worst[each] if when is None else charts.predictor_rows(result, name, each, when)
            for each in chosen
        ]
        for at, along in enumerate(each for each in shown if len(each)):
            if at % 2 == 0:
                columns = st.columns(2)
            with columns[at % 2], card(f"along-{at}"):
                figure = charts.predictor_chart(result, along)
                chart(figure, along, f"along-predictor-{at + 1}", "Observed and predicted risk")
        download(rows, "by-predictor", "Every group's numbers")

    def accuracy(self) -> None:
        section(
            "How accurate is it, and when?",
            "AUC and IPA are better when higher, the Brier score when lower.",
        )
        result = self._shown()
        _accuracy_charts(result, None)
        keys = {"model": "Model", "landmark": wording.landmark_heading(result)}
        measures(result.metrics, keys, (*ACCURACY, "concordance", "rmspe"), "by-landmark")
        section("How far ahead can it see?")
        _accuracy_charts(result, self._landmark())

    def decisions(self) -> None:
        section(
            "Would acting on it help?",
            "A ROC curve sets the events caught against the false alarms. Net benefit is the "
            "events caught, less the false alarms weighted by the threshold. A model helps where "
            "it lies above both acting on all and acting on none.",
        )
        with st.container(horizontal=True):
            landmark, result = self._landmark(), self._shown()
        if at_landmark(result.roc, landmark).empty:
            for reason in wording.reasons(at_landmark(result.metrics, landmark, metric="auc")):
                st.info(escape(reason))
            return
        left, right = st.columns(2)
        with left, card("roc", "ROC curves"):
            chart(charts.roc_chart(result, landmark), result.roc, "roc", "ROC curves")
        with right, card("net-benefit", "Decision curves"):
            figure = charts.decision_chart(result, landmark, self.featured)
            chart(figure, result.net_benefit, "net-benefit", "Net benefit by threshold")

    def differences(self) -> None:
        result, names = self.result, list(self.result.kinds)
        section(
            "Is one model really better?",
            "All are scored on the same patients. An interval that crosses zero could be chance.",
        )
        with st.container(horizontal=True):
            metric = self._measure("difference", (*ACCURACY, "concordance"))
            usual = names.index(result.baseline or names[0])
            reference = st.selectbox("Compared with", names, usual, width=240)
        rows = charts.difference_rows(result, metric, reference)
        figure = charts.difference_chart(result, metric, reference)
        chart(figure, rows, "differences", "Paired differences between the models")
        means = result.overall_differences[result.overall_differences["reference"] == reference]
        measures(means, {"model": "Mean difference"}, ACCURACY, "mean-differences", signed=True)

    def sites(self) -> None:
        section(
            "Does it hold in each place and period?",
            "Each was scored by models that never saw it. Brackets give its events and patients.",
        )
        with st.container(horizontal=True):
            landmark = self._landmark()
            metric = self._measure("site", ("oe_ratio", "auc", "calibration_slope", "ipa"))
            result = self._shown()
        rows = charts.site_rows(result, metric, landmark)
        figure = charts.site_chart(result, metric, landmark)
        chart(figure, rows, "sites", "The measure in each site or period")
        for reason in wording.reasons(rows):
            st.caption(escape(reason))

    def subgroups(self) -> None:
        section(
            "Does it work for everyone?",
            "Brackets give the events and the patients in each group. Among many small groups, "
            "some will differ by chance.",
        )
        with st.container(horizontal=True):
            landmark = self._landmark()
            metric = self._measure("subgroup", ("auc", "ipa", "oe_ratio", "calibration_slope"))
            result = self._shown()
        rows = at_landmark(result.by_subgroup, landmark, metric=metric)
        figure = charts.subgroup_chart(result, metric, landmark)
        chart(figure, result.by_subgroup, "subgroups", "The measure in each subgroup")
        for reason in wording.reasons(rows):
            st.caption(escape(reason))

    def twins(self) -> None:
        if not self.result.forecasts.empty:
            section("Do the forecasts beat the last value?", wording.FORECAST_CAPTION)
            with st.container(gap=None, horizontal_alignment="right"):
                text_table(wording.forecast_table(self.result), "Forecasts against the last value")
                download(self.result.forecasts, "forecast-scores", "Numbers")
        section(
            "Do the forecast bands hold what happened next?",
            "The share of held-out marker values within the window that fell inside each band. "
            "A 95% band should hold about 95%; a band of whole categories holds more. A marker "
            "has fewer values if only some of the refitted models chose it.",
        )
        with st.container(gap=None, horizontal_alignment="right"):
            text_table(wording.coverage_table(self.result), "Coverage of the forecast bands")
            download(self.result.coverage, "forecast-coverage", "Numbers")

    def patients(self) -> None:
        section("Who was scored?", "Those under follow-up and event-free at each time.")
        with st.container(gap=None, horizontal_alignment="right"):
            text_table(wording.flow_table(self.result), "Patients at each time")
            download(self.result.predictions, "held-out-risks", "Each patient's held-out risk")

    def _shown(self) -> Validation:
        """The result for the chosen models: at first, the featured one and the baseline."""
        result, names = self.result, list(self.result.kinds)
        if len(names) <= MOST_AT_FIRST:
            return result
        chosen = st.pills(
            "Models shown",
            names,
            default=[name for name in names if name in (self.featured, result.baseline)],
            selection_mode="multi",
            format_func=escape,
            wrap=True,
            key=key(f"shown-{names}-{self.featured}"),
            persist_state="session",
        )
        return charts.of_models(result, chosen or names)

    def _landmark(self) -> float:
        landmarks = self.result.landmarks
        return st.segmented_control(
            "Predicting from",
            landmarks,
            default=next(iter(self.result.calibration["landmark"]), landmarks[0]),
            required=True,
            format_func=self.result.at_time,
            key=key(f"from-{landmarks}"),
            persist_state="session",
        )

    def _measure(self, name: str, offered: Sequence[str]) -> str:
        return st.segmented_control(
            "Measure",
            offered,
            default=offered[0],
            required=True,
            format_func=lambda metric: MEASURES[metric].label,
            key=key(f"{name}-measure"),
        )


def _accuracy_charts(result: Validation, landmark: float | None) -> None:
    table, by = (result.metrics, "landmark") if landmark is None else (result.by_horizon, "horizon")
    for column, metric in zip(st.columns(len(ACCURACY)), ACCURACY, strict=True):
        with column:
            figure = charts.measure_chart(result, metric, landmark)
            numbers = table[table["metric"] == metric]
            chart(figure, numbers, f"{metric}-by-{by}", f"{MEASURES[metric].label} by {by}")
