import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.models.kinds.learners import rows
from tests.models import cohorts

LEARNERS = ["additive", "boosted"]


def errors(model, trait, landmark=0, window=3):
    """Predicted less true risk in new patients, beside their columns and last potassium."""
    drawn = dp.simulate_cohort("traits", 1500, seed=9, trait=trait)
    risk = model.predict(drawn.cohort, landmark, window=window).set_index("id")["risk"]
    potassium = drawn.cohort.visits.query("time <= @landmark").groupby("id")["potassium"].last()
    table = drawn.cohort.patients.set_index("id").assign(potassium=potassium)
    return table.assign(error=risk - drawn.true_risk(landmark, window)).dropna(subset="error")


def exponential(log_ratio, seed=0, **columns):
    """Patients followed for four years, at a hazard of 0.15·exp(log_ratio)."""
    time = np.random.default_rng(seed).exponential(np.exp(-log_ratio) / 0.15)
    ends = {"time": time.clip(max=4), "status": (time < 4) * 1}
    return pd.DataFrame({"id": np.arange(len(time)), **ends, **columns})


@pytest.mark.parametrize(
    ("kind", "trait", "groups"),
    [
        ("additive", "u_shape", lambda table: pd.qcut(table["potassium"], 7)),
        ("additive", "crossing", lambda table: table["surgery"]),
        ("additive", "skewed", lambda table: pd.qcut(table["crp"], 5)),
        ("additive", "untested", lambda table: table["walk"].isna()),
        ("additive", "interaction", lambda table: [table["drug"], table["diabetes"]]),
        ("boosted", "interaction", lambda table: [table["drug"], table["diabetes"]]),
    ],
)
def test_each_subgroups_mean_risk_is_right(kind, trait, groups):
    table = errors(dp.fit(kind, dp.simulate_cohort("traits", 3000, trait=trait).cohort), trait)
    assert table.groupby(groups(table), observed=True)["error"].mean().abs().max() < 0.05


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_risk_does_not_jump_from_day_to_day_without_news(kind):
    patients, visits, events = cohorts.tables(300)
    model = dp.fit(
        kind, dp.Cohort.from_tables(patients, visits, events), landmarks=[1, 2], window=2
    )
    few = patients.query("time > 1").iloc[:8].assign(time=5.0, status=0)
    known = (
        table[table["id"].isin(few["id"]) & (table["time"] < 0.8)] for table in (visits, events)
    )
    days = pd.merge(
        few[["id"]], pd.DataFrame({"landmark": np.arange(1, 2.5, 1 / 365)}), how="cross"
    )
    risk = model.predict(dp.Cohort.from_tables(few, *known), days, window=2)["risk"]
    assert risk.groupby(days["id"]).diff().abs().max() < 0.004


def test_a_category_with_many_levels_is_kept_and_shrunk():
    random = np.random.default_rng(0)
    effects, centre = random.normal(0, 0.5, 60), random.integers(0, 60, 1500)
    patients = exponential(effects[centre], centre=[f"c{each}" for each in centre])
    cohort = dp.Cohort.from_tables(patients)
    risk = dp.fit("additive", cohort).predict(cohort, 0, [3])["risk"]
    truth = 1 - np.exp(-0.45 * np.exp(effects[centre]))
    raw = (patients["time"] <= 3).groupby(centre).transform("mean")
    best_possible = (np.var(raw - truth) ** -1 + np.var(truth) ** -1) ** -0.5
    assert np.std(risk - truth) < min(np.std(raw - truth), 1.15 * best_possible)


def test_a_new_hospital_counts_as_an_average_one_and_a_name_is_no_predictor():
    centre = np.arange(400) % 20
    names = {"centre": [f"c{each}" for each in centre], "name": [f"p{n}" for n in range(400)]}
    patients = exponential(centre / 10 - 1, **names)
    model = dp.fit("additive", cohort := dp.Cohort.from_tables(patients))
    assert any("Left out name" in note for note in model.notes)
    elsewhere = model.predict(dp.Cohort.from_tables(patients.assign(centre="new")), 0, [3])["risk"]
    low, high = model.predict(cohort, 0, [3])["risk"].quantile([0.3, 0.7])
    assert elsewhere.between(low, high).all()


def test_fifty_markers_are_all_kept_and_the_one_that_matters_leads():
    values = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 50))).add_prefix("m")
    visits = values.assign(id=np.arange(300), time=0.0)
    model = dp.fit("additive", dp.Cohort.from_tables(exponential(values["m7"].to_numpy()), visits))
    influence = model.summary().set_index("term")["estimate"]
    assert len(influence) == 50
    assert influence["m7"] > 4 * influence.drop("m7").max()


def test_leaning_on_who_was_tested_is_said_and_can_be_turned_off():
    random = np.random.default_rng(2)
    tested = random.random(600) < 0.4
    visits = pd.DataFrame({"id": np.flatnonzero(tested), "time": 0.0})
    visits["lactate"] = random.normal(size=len(visits))
    cohort = dp.Cohort.from_tables(exponential(1.2 * tested), visits)
    for features, leans in ((["value", "testing"], True), (["value"], False)):
        model = dp.fit("additive", cohort, features=features)
        assert any("leans on" in note for note in model.notes) == leans


@pytest.mark.parametrize("kind", LEARNERS)
def test_with_age_as_the_clock_and_short_follow_up(kind):
    random = np.random.default_rng(3)
    entry, x = random.uniform(50, 85, 2500), random.integers(0, 2, 2500)
    rate = 0.05 * np.exp(0.7 * x + 0.06 * (entry - 65))
    wait = np.log1p(0.06 * random.exponential(size=2500) / rate) / 0.06
    ends = {"time": entry + wait.clip(max=3), "status": (wait < 3) * 1}
    cohort = dp.Cohort.from_tables(
        pd.DataFrame({"id": range(2500), "entry": entry, "x": x, **ends})
    )
    model = dp.fit(kind, cohort)
    for age in (60, 78):
        table = model.predict(cohort, age, window=2)
        hazard = 0.05 * np.exp(0.7 * x[table["id"]] + 0.06 * (age - 65)) * np.expm1(0.12) / 0.06
        assert table["risk"].mean() == pytest.approx(np.mean(1 - np.exp(-hazard)), rel=0.2)


def test_a_case_cohort_sample_gives_the_whole_cohorts_risks_with_wider_bands():
    x = np.random.default_rng(4).normal(size=6000)
    patients = exponential(0.6 * x - 2, seed=1, x=x)
    drawn = patients[(patients["status"] == 1) | (patients["id"] % 20 == 0)]
    drawn = drawn.assign(sampling_weight=np.where(drawn["status"] == 1, 1, 20))
    whole, part = map(dp.Cohort.from_tables, (patients, drawn))
    tables = [dp.fit("additive", c).bootstrap(c, 50).predict(whole, 0, [3]) for c in (whole, part)]
    assert tables[1]["risk"].mean() == pytest.approx(tables[0]["risk"].mean(), rel=0.1)
    widths = [(table["risk_upper"] - table["risk_lower"]).mean() for table in tables]
    assert widths[1] > 1.2 * widths[0]


def test_thinning_the_rows_changes_little(monkeypatch):
    cohort = dp.simulate_cohort("traits", 2000, trait="skewed").cohort
    whole = dp.fit("additive", cohort).predict(cohort, 1, window=3)["risk"]
    monkeypatch.setattr(rows, "MOST_ROWS", 4000)
    thinned = dp.fit("additive", cohort).predict(cohort, 1, window=3)["risk"]
    assert 0 < (thinned - whole).abs().mean() < 0.02


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("statuses", [[1, 0, 0, 0], [1, 1, 2, 0, 1, 0], [1] * 30])
def test_a_tiny_cohort_with_no_columns_still_fits(kind, statuses):
    times = 1 + np.arange(len(statuses)) % 3
    cohort = dp.Cohort.from_tables(
        pd.DataFrame({"id": range(len(statuses)), "time": times, "status": statuses})
    )
    table = dp.fit(kind, cohort).bootstrap(cohort, 10).predict(cohort, 0, [2])
    assert table["risk"].between(0.05, 0.9).all()
    assert (table["risk_upper"] > table["risk_lower"]).all()


def test_landmarks_long_after_the_records_end_count_less_unless_asked_for():
    random = np.random.default_rng(1)
    patients = exponential(random.normal(size=1500))
    visits = pd.DataFrame({"id": np.arange(1500).repeat(3), "time": [0, 0.02, 0.04] * 1500})
    visits["lactate"] = random.normal(size=len(visits))
    cohort = dp.Cohort.from_tables(patients, visits)

    def late_weights(**options):
        model = dp.fit("additive", cohort, **options)
        found = rows.LandmarkRows.of(model.training_sample(cohort), model.options)
        late = np.abs(found.landmark * 4 - 2) < 1.5
        return np.median(found.weight[late]) / np.median(found.weight[found.landmark == 0])

    assert late_weights() == pytest.approx(1 / 3)
    assert late_weights(landmarks=[0, 3.5]) == pytest.approx(1)


def test_far_more_columns_than_patients_of_pure_noise_part_nobody():
    def noise(size, seed):
        columns = np.random.default_rng(seed).normal(size=(150, size))
        genes = {f"gene{at}": values for at, values in enumerate(columns)}
        return dp.Cohort.from_tables(exponential(np.zeros(size), seed, **genes))

    risk = dp.fit("additive", noise(100, 1), window=3).predict(noise(300, 2), 0, window=3)["risk"]
    assert risk.std() < 0.08
