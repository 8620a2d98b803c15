"""The laws that every kind of model obeys. A new kind inherits them from the table of kinds."""

import io
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.models.registry import KINDS, model_class
from tests.models import cohorts, one_rate

LANDMARK, TIMES = 2.0, [2.0, 2.3, 3.0, 4.0]
WINDOW = 2.0
# The choices that would otherwise come from folds of patients, which a repeated patient changes.
FIXED_TUNING = {"variance": 0.2, "mix": (0.5, 0.3, 0.2), "members": ("landmark", "joint", "jfm")}


@dataclass
class Kind:
    """A kind with some options, and the data that it is held to the laws on."""

    name: str
    options: dict = field(default_factory=dict)
    tables: Callable = cohorts.tables

    def __str__(self):
        words = [self.name, *(f"{name}={value}" for name, value in self.options.items())]
        return "-".join(words + ["whole-record"] * (self.tables is not cohorts.tables))

    def takes(self, option):
        return option in {each.name for each in fields(model_class(self.name).options_type)}


WHOLE = cohorts.whole_record_tables
VARIANTS = [
    Kind("one_rate"),
    Kind("landmark", {"variant": "visits", "interactions": True, "smooth": ["age"]}),
    Kind("landmark", {"variant": "stratified", "features": ["value", "slope", "count"]}),
    Kind("copula", {"family": "clayton", "baseline": "cox", "markers": ["enzyme"]}),
    Kind("copula", {"family": "t", "baseline": "weibull", "markers": ["enzyme"]}),
    Kind("joint", {"link": ["value", "slope"], "baseline": "piecewise", "markers": ["enzyme"]}),
    Kind("backward", {"by_cause": True, "baseline": "spline", "markers": ["enzyme"]}),
    Kind("jfm", {"frailty": "gamma", "clock": "calendar"}),
    Kind("jhcm", {"family": "frank", "baseline": "weibull"}),
    Kind("jhcm", {"earlier_events": "complete"}, WHOLE),
    *(Kind(name, {}, WHOLE) for name in ("cox", "landmark", "additive", "copula", "jfm")),
    *(Kind(name, {}, WHOLE) for name in ("boosted", "multistate", "ensemble")),
    *(Kind(name, {"markers": ["enzyme"]}, WHOLE) for name in ("joint", "backward")),
]


def fit(kind, cohort, stretch=1.0, fixed=False, weights=None, **options):
    tuning = {name: value for name, value in FIXED_TUNING.items() if fixed and kind.takes(name)}
    spec = dp.Spec(kind.name, **kind.options | tuning | options)
    return spec.aimed_at((0, LANDMARK * stretch), WINDOW * stretch, None).fit(cohort, weights)


def retimed(table, factor):
    return table.assign(
        **{name: table[name] * factor for name in ("time", "entry") if name in table}
    )


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(kind, id=str(kind), marks=pytest.mark.xdist_group(f"laws-{number}"))
        for number, kind in enumerate([*map(Kind, KINDS), *VARIANTS])
    ],
)
def kind(request):
    with one_rate.in_the_table() if request.param.name == "one_rate" else nullcontext():
        yield request.param


@pytest.fixture(scope="module")
def cohort(kind):
    return dp.Cohort.from_tables(*kind.tables())


@pytest.fixture(scope="module")
def model(kind, cohort):
    return fit(kind, cohort)


@pytest.fixture(scope="module")
def banded(model, cohort):
    return model.bootstrap(cohort, replicates=12, seed=1)


@pytest.fixture(scope="module")
def prediction(model, cohort):
    return model.predict(cohort, LANDMARK, TIMES)


def risks(table):
    return table.filter(regex=r"^risk(_\d+)?$").to_numpy()


def assert_lawful(table, steps):
    survival = table["survival"].to_numpy().reshape(-1, steps)
    assert (survival[:, 0] == 1).all()
    assert (np.diff(survival) <= 0).all()
    assert (survival >= 0).all()
    assert table["risk"].to_numpy() == pytest.approx(1 - survival.ravel())
    by_cause = table.filter(regex=r"^risk_\d+$")
    if by_cause.shape[1]:
        assert by_cause.sum(axis=1).to_numpy() == pytest.approx(table["risk"].to_numpy())


def test_1_survival_starts_at_one_and_never_rises(model, cohort):
    times = np.linspace(LANDMARK, LANDMARK + WINDOW, 25)
    table = model.predict(cohort, LANDMARK, times)
    assert_lawful(table, len(times))
    assert 0.1 < table.query("time == 4")["risk"].mean() < 0.5


def test_1_holds_for_the_kinds_own_numbers_before_any_rounding(model, cohort):
    rows = np.flatnonzero(cohort.follow_up.at_risk(LANDMARK))
    histories = model.design.histories(cohort, rows, np.full(len(rows), LANDMARK))
    times = histories.landmark[:, None] * np.linspace(1, 2, 9)
    incidence = model.incidence(histories, times, model.parameters[None])
    assert np.abs(incidence[:, :, 0]).max() < 1e-12
    assert np.diff(incidence, axis=2).min() > -1e-12
    assert incidence.sum(-1).max() < 1 + 1e-12


def test_1_bands_hold_the_estimate(banded, cohort, prediction):
    table = banded.predict(cohort, LANDMARK, TIMES)
    assert risks(table) == pytest.approx(risks(prediction))
    assert ((table["risk_lower"] <= table["risk"]) & (table["risk"] <= table["risk_upper"])).all()
    assert 0.02 < (table["risk_upper"] - table["risk_lower"])[table["time"] == 4].mean() < 0.5


def test_2_nothing_after_the_landmark_matters(kind, model, cohort, prediction):
    patients, visits, events = kind.tables()
    kept = patients[patients["time"] > LANDMARK]
    visits = visits.astype({"grade": object})
    later = visits["time"] > LANDMARK
    visits.loc[later, ["enzyme", "pressure", "grade"]] = [1e6, -5.0, "never seen"]
    rewritten = dp.Cohort.from_tables(kept.assign(time=9.0, status=2), visits, events)
    cut = dp.Cohort.from_tables(kept.assign(time=LANDMARK, status=0), visits, events)
    for changed in (rewritten, cut):
        pd.testing.assert_frame_equal(model.predict(changed, LANDMARK, TIMES), prediction)


def test_3_a_patient_alone_equals_the_same_patient_in_a_batch(banded, cohort):
    batch = banded.predict(cohort, LANDMARK, TIMES)
    busiest = cohort.events["id"][cohort.events["id"].isin(batch["id"])].mode()[0]
    for patient in (*batch["id"].unique()[[0, -1]], busiest):
        alone = banded.predict(cohort.subset([patient]), LANDMARK, TIMES)
        expected = batch[batch["id"] == patient].reset_index(drop=True)
        pd.testing.assert_frame_equal(alone, expected, atol=1e-9, rtol=0)


def test_3_each_patient_may_have_their_own_landmarks(model, cohort):
    ids = cohort.ids[(cohort.time > 3) & (cohort.follow_up.entry == 0)][:2]
    asked = pd.DataFrame({"id": ids[[1, 0, 1]], "landmark": [2.0, 0.0, 0.0]})
    table = model.predict(cohort, asked, window=1)
    for row in table.itertuples():
        alone = model.predict(cohort.subset([row.id]), row.landmark, [row.landmark + 1])
        assert row.risk == pytest.approx(alone["risk"].item(), abs=1e-9)
    assert table[["id", "landmark"]].equals(asked)


def test_3_a_risk_does_not_depend_on_the_other_times_asked_for(model, cohort, prediction):
    alone = model.predict(cohort, LANDMARK, [4.0])
    assert risks(alone) == pytest.approx(risks(prediction.query("time == 4")), abs=5e-4)


def test_4_order_ids_and_units_change_nothing(kind, cohort, banded):
    def disguised(table):
        table = table.sample(frac=1, random_state=1)
        return retimed(table, 365.25).assign(id="p" + (1000 - table["id"]).astype(str))

    patients, visits, events = map(disguised, kind.tables())
    for name in {"age", "nodes"} & set(patients):
        patients[name] = patients[name] * 12 - 5000
    other = dp.Cohort.from_tables(patients, visits, events, time_unit="days")
    refitted = fit(kind, other, stretch=365.25).bootstrap(other, replicates=12, seed=1)
    table = refitted.predict(other, LANDMARK * 365.25, np.multiply(TIMES, 365.25))
    table = table.sort_values(["id", "time"], ascending=[False, True])
    expected = banded.predict(cohort, LANDMARK, TIMES)
    assert risks(table) == pytest.approx(risks(expected), abs=1e-5)
    assert table["risk_upper"].to_numpy() == pytest.approx(expected["risk_upper"], abs=1e-4)


def test_4_a_cohort_in_another_unit_is_converted(kind, model, prediction):
    in_months = [retimed(table, 12) for table in kind.tables()]
    other = dp.Cohort.from_tables(*in_months, time_unit="months")
    table = model.predict(other, LANDMARK * 12, np.multiply(TIMES, 12))
    assert risks(table) == pytest.approx(risks(prediction), abs=1e-9)


@pytest.mark.parametrize("landmark", [0.0, LANDMARK])
def test_5_everyone_at_risk_gets_a_prediction(model, landmark):
    names = ["no visit", "one visit", "late visit", "one marker", "unknown", "event today"]
    patients = pd.DataFrame({"id": names, "time": [3, 3, 3, 3, 3, landmark], "status": 0})
    patients = patients.assign(age=[60, 60, 60, 60, None, 60], arm=[*"aaaa", None, "b"], nodes=2)
    visits = pd.DataFrame(
        {
            "id": names[1:4],
            "time": [0, 2.5, landmark],
            "enzyme": [1, 2, None],
            "pressure": [130, 140, 135],
            "grade": ["low", "high", None],
        }
    )
    events = pd.DataFrame({"id": ["event today"], "time": [landmark], "type": "fall"})
    for awkward in (
        dp.Cohort.from_tables(patients, visits, events),
        dp.Cohort.from_tables(patients),
    ):
        table = model.predict(awkward, landmark, window=[0, WINDOW])
        assert table["id"].unique().tolist() == names
        assert_lawful(table, 2)
        assert table["risk"][1::2].between(0.01, 0.9).all()


def test_5_nobody_at_risk_gives_an_empty_table(banded, cohort, prediction):
    gone = cohort.where(cohort.time < LANDMARK)
    table = banded.predict(gone, LANDMARK, TIMES)
    assert table.empty
    assert set(prediction.columns) < set(table.columns)


def test_6_a_saved_model_predicts_the_same_for_a_new_cohort(kind, banded):
    file, unseen = io.BytesIO(), dp.Cohort.from_tables(*kind.tables(20, seed=5))
    dp.save(banded, file)
    reloaded = dp.load(file)
    for ask in (
        lambda model: model.predict(unseen, LANDMARK, TIMES),
        lambda model: model.simulate(unseen, LANDMARK, TIMES, draws=3, seed=1),
        lambda model: model.summary(details=True),
    ):
        pd.testing.assert_frame_equal(ask(reloaded), ask(banded), atol=1e-12, rtol=1e-7)
    assert (reloaded.options, reloaded.notes) == (banded.options, banded.notes)


def test_7_weight_two_is_a_patient_entered_twice(kind, cohort):
    twice = cohort.ids[::3]
    doubled = [
        pd.concat([table, table[table["id"].isin(twice)].assign(id=lambda rows: -rows["id"])])
        for table in kind.tables()
    ]
    repeated = fit(kind, dp.Cohort.from_tables(*doubled), fixed=True)
    weighted = fit(kind, cohort, fixed=True, weights=1 + np.isin(cohort.ids, twice))
    tables = [each.predict(cohort, LANDMARK, TIMES) for each in (weighted, repeated)]
    assert risks(tables[0]) == pytest.approx(risks(tables[1]), abs=1e-5)


def test_7_the_same_seed_gives_the_same_result(model, banded, cohort):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert np.array_equal(model.bootstrap(cohort, 12, seed=1).replicates, banded.replicates)
    few = cohort.subset(cohort.ids[cohort.time > 3][:3])
    first, again, other = (banded.simulate(few, 2, TIMES, 20, seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_8_futures_agree_with_the_curve_and_the_forecast(model, cohort, prediction):
    ranked = prediction.query("time == 4").sort_values("risk")["id"].to_numpy()
    few, draws = cohort.subset(ranked[[10, len(ranked) // 2, -10]]), 6000
    twins = model.simulate(few, LANDMARK, TIMES, draws=draws, seed=1)
    expected = model.predict(few, LANDMARK, TIMES)
    assert (twins["event_time"] > LANDMARK).all()
    over = (twins["status"] > 0) & (twins["event_time"] <= twins["time"])
    outcomes = {"risk": over} | {f"risk_{k}": over & (twins["status"] == k) for k in model.causes}
    for column, happened in outcomes.items():
        share, risk = happened.groupby([twins["id"], twins["time"]]).mean(), expected[column]
        error = np.abs(share.to_numpy() - risk)
        assert (error <= 4 * np.sqrt(risk * (1 - risk) / draws) + 1e-3).all()
    if model.about.future_events:
        counts = twins["events"].to_numpy().reshape(-1, len(TIMES))
        assert (counts[:, 0] == 0).all()
        assert (np.diff(counts) >= 0).all()
        assert counts[:, -1].mean() > 0.1
    if model.about.forecasts:
        for row in model.forecast(few, LANDMARK, TIMES[2:]).itertuples():
            values = twins.loc[(twins["id"] == row.id) & (twins["time"] == row.time), row.marker]
            assert values[over].isna().all()
            if values.dtype == float:
                below = [
                    (values[~over] < bound).mean() for bound in (row.lower, row.median, row.upper)
                ]
                assert (
                    np.abs(np.subtract(below, [0.025, 0.5, 0.975])) < [0.012, 0.04, 0.012]
                ).all()


def test_9_a_cohort_with_no_events_is_refused(kind, cohort):
    alive = cohort.censor([1, 2])
    if not model_class(kind.name).about.needs_outcome:  # its repeat events would be enough
        alive = dp.Cohort.from_tables(alive.patients, alive.visits)
    with pytest.raises(dp.FitError, match="No patient has an event"):
        dp.fit(kind.name, alive)


def test_9_a_separating_column_is_shrunk_or_named(kind):
    patients, visits, events = kind.tables(80)
    patients["immune"] = ((patients["status"] == 0) & (patients["id"] % 2 == 0)) * 1
    cohort = dp.Cohort.from_tables(patients, visits, events)
    columns = {"covariates": ["age", "immune"], "markers": ["enzyme"]}
    assert_lawful(fit(kind, cohort, **columns).predict(cohort, LANDMARK, TIMES), len(TIMES))
    if plain := {name: off for name, off in (("ridge", 0), ("prior", False)) if kind.takes(name)}:
        with pytest.raises(dp.FitError, match="immune"):
            fit(kind, cohort, **columns, **plain)


def test_10_the_last_day_is_allowed_and_the_next_is_not(model, cohort):
    last = model.reach(cohort, np.array([LANDMARK]))[0]
    assert LANDMARK + WINDOW - 1e-9 <= last <= cohort.time.max()
    assert_lawful(model.predict(cohort, LANDMARK, [LANDMARK, last]), 2)
    for ask in (model.predict, model.simulate):
        with pytest.raises(dp.RangeError, match="predicts up to"):
            ask(cohort, LANDMARK, [last + 0.003])
        with pytest.raises(dp.RangeError, match="before the landmark"):
            ask(cohort, LANDMARK, [1.0])
    with pytest.raises(dp.RangeError):
        model.predict(cohort, 9.0, window=0.1)


def test_10_an_unseen_category_is_refused_and_an_extreme_value_flagged(
    kind, model, cohort, prediction
):
    patients, visits, events = kind.tables()
    with pytest.raises(dp.DataError, match="'arm' has the value 'z'"):
        model.predict(dp.Cohort.from_tables(patients.assign(arm="z"), visits, events), 2, [3])
    extreme = dp.Cohort.from_tables(patients.assign(age=140), visits.assign(enzyme=1e4), events)
    table = model.predict(extreme, LANDMARK, TIMES)
    assert_lawful(table, len(TIMES))
    assert table["outside_range"].all()
    assert "age" in set(model.flags(extreme, LANDMARK)["column"])
    assert not prediction["outside_range"].any()
