"""The papers' studies by name. Each is a starting point: any size or setting can be changed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dynpred_core.errors import DataError
from dynpred_core.models.registry import Spec
from dynpred_core.studies.plan import Sizes, Study


@dataclass(frozen=True)
class Preset:
    title: str
    description: str
    build: Callable[[], Study]  # a Spec imports its kind, which only a study that runs should do


def _recurrent(models: dict[str, Spec], **settings: Any) -> Study:
    return Study("recurrent", models, (0.03, 0.06, 0.09), horizon=0.1, settings=settings)


def _marker(link: tuple[str, ...] = ("value",), **settings: Any) -> Study:
    models = {
        "Joint model": Spec("joint", marker_covariates=["x"], link=link),
        "Copula": Spec("copula", covariates_in=["mean_trend", "association_trend"]),
        "Landmark": Spec("landmark", variant="stratified", landmarks=range(6)),
        "Landmark at visits": Spec("landmark", variant="visits"),
    }
    settings, sizes = {"n": 500} | settings, Sizes(test_size=500)
    return Study("marker", models, tuple(range(6)), window=3, settings=settings, sizes=sizes)


def _landmark(**settings: Any) -> Study:
    models = {
        "Baseline Cox": Spec("cox", markers=[], ridge=0),
        "Landmark": Spec("landmark", ridge=0),
        "Landmark frailty": Spec("landmark_frailty", ridge=0),
        "Landmark frailty (variance 1)": Spec("landmark_frailty", ridge=0, variance=1),
    }
    return Study("landmark", models, (0, 2, 4, 6), window=3, settings={"n": 200} | settings)


def _backward() -> Study:
    models = {"Backward": Spec("backward"), "Joint model": Spec("joint")}
    return Study("backward", models | {"Landmark": Spec("landmark")}, (1, 3, 5), window=3)


def _weibull(kind: str, **options: Any) -> Spec:
    """The design's hazards are constant, so a Weibull baseline has true parameters to recover."""
    return Spec(kind, baseline="weibull", **options)


def _kinds(*kinds: str) -> dict[str, Spec]:
    return {kind.upper(): _weibull(kind) for kind in kinds}


PRESETS = {
    "recurrent": Preset(
        "Events: a changing link",
        "One cell of the recurrent-events paper: TVJHCM, JHCM and JFM when the link between gaps "
        "and death changes from gap to gap.",
        lambda: _recurrent(_kinds("tvjhcm", "jhcm", "jfm"), theta=1, rho=0.1, censoring=1),
    ),
    "dependence": Preset(
        "Events: a stronger link",
        "JHCM and JFM as a constant link between gaps and death grows stronger.",
        lambda: _recurrent(_kinds("jhcm", "jfm"), theta=[1, 1.5, 2]),
    ),
    "wrong-copula": Preset(
        "Events: the wrong copula",
        "A Clayton copula fitted to patients who follow a Frank copula.",
        lambda: _recurrent(
            {"JHCM (Frank)": _weibull("jhcm", family="frank"), "JHCM (Clayton)": _weibull("jhcm")}
            | _kinds("jfm"),
            family="frank",
        ),
    ),
    "marker": Preset(
        "Marker: three approaches",
        "The copula paper's scenario 1a: joint, copula and landmark models of a strong marker "
        "that is measured about every other year.",
        lambda: _marker(association=1.5, noise=0.6, visit_rate=0.5),
    ),
    "visits": Preset(
        "Marker: noisy, sparse visits",
        "Joint, copula and landmark models as the noise doubles and the visits change.",
        lambda: _marker(noise=[0.6, 1.2], visit_rate=[0.5, 1, "yearly"]),
    ),
    "missing": Preset(
        "Marker: missed visits",
        "Joint, copula and landmark models when one group misses more visits than the other.",
        lambda: _marker(visit_rate="yearly", missing=[0, 0.2]),
    ),
    "curved": Preset(
        "Marker: curved paths",
        "Joint, copula and landmark models when the marker moves fast and then levels off.",
        lambda: _marker(curved=True, visit_rate=1),
    ),
    "slope": Preset(
        "Marker: slope matters too",
        "Curved paths, with a risk that follows the marker's slope as well as its value.",
        lambda: _marker(("value", "slope"), curved=True, visit_rate=1, slope_link=0.5),
    ),
    "landmark": Preset(
        "Landmarks and frailty",
        "The landmark-frailty paper: how two covariate effects are recovered from 12, 24 or 40 "
        "landmarks.",
        lambda: _landmark(failure=0.5, grid=[12, 24, 40]),
    ),
    "backward": Preset(
        "The backward joint model",
        "Two causes, a numeric and a graded marker, drawn from the backward model itself.",
        _backward,
    ),
}


def preset(name: str) -> Study:
    if name not in PRESETS:
        raise DataError(f"There is no study '{name}'. Choose from: {', '.join(PRESETS)}.")
    return PRESETS[name].build()
