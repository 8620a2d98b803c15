import io
from dataclasses import replace

import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.evaluation.members import held_out_form
from dynpred_core.evaluation.transport import AFTER, BEFORE
from tests.models import cohorts, test_laws
from tests.transport.sites import site


def measure(model, cohort, metric="oe_ratio", cause=None):
    result = dp.validate({"m": model}, cohort, [0, 2], 2, cause=cause, horizons=(), subgroups=())
    return result.overall.set_index("metric")["estimate"][metric]


def risks(model, cohort):
    return model.predict(cohort, 1, window=2)


@pytest.mark.parametrize("kind", ["cox", "landmark", "additive", "jfm"])
def test_doubled_hazards_are_mended_for_new_patients(kind):
    model = dp.Spec(kind).aimed_at((), 2, None).fit(site(600, 1))
    local, new = (site(n, seed, death=2, transplant=2) for n, seed in ((1500, 2), (2500, 3)))
    assert measure(model, new) > 1.5
    assert 0.9 < measure(dp.update(model, local), new) < 1.1


def test_each_cause_gets_its_own_level_by_name(developed):
    local = site(4000, 2, death=0.5, transplant=3)
    recoded = dp.Cohort.from_tables(
        local.patients.assign(time=local.time * 12, status=np.array([0, 2, 1])[local.status]),
        *(table.assign(time=table["time"] * 12) for table in (local.visits, local.events)),
        "months",
        dp.Description(causes={1: "transplant", 2: "death"}),
    )
    levels = dp.update(developed, recoded, "level").summary().set_index("part")["estimate"]
    assert np.exp(levels[["death", "transplant"]]).tolist() == pytest.approx([0.5, 3], rel=0.15)
    same = dp.update(developed, local, "level").summary()["estimate"]
    assert levels.tolist() == pytest.approx(same.tolist(), abs=1e-6)


def test_with_no_shift_auto_changes_almost_nothing(developed):
    new = site(300, 99)
    before = risks(developed, new)["risk"]
    updates = [dp.update(developed, site(300, seed)) for seed in range(10, 20)]
    moved = [(risks(each, new)["risk"] - before).abs().mean() for each in updates]
    assert np.sort(moved)[7] < 1e-9
    assert np.mean(moved) < 0.01


def test_auto_takes_a_slope_only_where_effects_differ(developed):
    assert dp.update(developed, site(1000, 4, death=2)).change == "level"
    weaker, new = site(3000, 5, slope=0.4), site(4000, 6, slope=0.4)
    updated = dp.update(developed, weaker)
    assert updated.change == "slope"
    assert measure(developed, new, "calibration_slope", "death") < 0.6
    assert measure(updated, new, "calibration_slope", "death") == pytest.approx(1, abs=0.2)


def test_one_cause_at_one_level_is_a_power_of_survival(home):
    model, new = dp.fit("cox", home.censor([2])), site(50, 7)
    updated = dp.update(model, site(500, 8, death=2).censor([2]), "level")
    power = np.exp(updated.summary()["estimate"].item())
    expected = risks(model, new)["survival"] ** power
    assert risks(updated, new)["survival"].to_numpy() == pytest.approx(expected, abs=1e-12)


def test_bands_follow_the_size_of_the_site(home):
    model, new = dp.fit("cox", home).bootstrap(home, 60), site(10, 9)

    def width(model):
        table = risks(model, new)
        return np.log(table["risk_upper"] / table["risk_lower"]).mean()

    small, large = (dp.update(model, site(n, 2), "level") for n in (60, 4000))
    assert width(small) > 2.5 * width(model) > 2.5 * width(large) * 0.9
    # About 30 events give a log hazard an interval of 2 × 1.96 / √30.
    assert width(small) == pytest.approx(3.92 / np.sqrt(small.site.events), rel=0.3)


def test_it_saves_explains_and_knows_both_of_its_cohorts(developed, home):
    local = site(600, 2, death=2)
    updated = dp.update(developed, local)
    dp.save(updated, file := io.BytesIO())
    reopened = dp.load(file)
    assert reopened.about == updated.about
    assert "multiplied by" in reopened.notes[0]
    assert len(dp.worklist(reopened, local, 2)) == (local.status == 0).sum()
    assert dp.explain(reopened, local, local.ids[local.time > 3][0], 2.5, 2) is not None
    assert reopened.importance(local)["column"][0] in ("age", "creatinine")
    for seen in (home, local):
        with pytest.raises(dp.DataError, match="these very patients"):
            dp.validate({"m": reopened}, seen)
    assert isinstance(held_out_form(reopened, local), dp.Spec)
    assert np.array_equal(dp.update(reopened, local).parameters, updated.parameters)


def test_before_and_after_are_scored_on_patients_that_the_update_did_not_see(developed):
    local = site(800, 2, death=2, transplant=2)
    result = dp.score_update(developed, local, landmarks=[0], window=2)
    ratios = result.overall.query("metric == 'oe_ratio'").set_index("model")["estimate"]
    assert ratios[BEFORE] > 1.5 and ratios[AFTER] == pytest.approx(1, abs=0.1)
    fold = result.predictions.query("model == @AFTER and fold == 1")
    rest = dp.update(developed, local.where(~np.isin(local.ids, fold["id"])))
    held_out = rest.predict(local.subset(fold["id"]), 0, window=2)
    assert fold["risk"].to_numpy() == pytest.approx(held_out["risk"])


def test_what_cannot_be_updated_is_refused(developed, home):
    local = site(600, 2)
    renamed = replace(local.description, causes={1: "stroke", 2: "bleed"})
    for cohort, method, reason in (
        (home, "auto", "these very patients"),
        (site(12, 3), "auto", "at least 10 events"),
        (replace(local, description=renamed), "auto", "stroke or bleed"),
        (site(2000, 3, slope=-1), "auto", "wrong way round"),
        (local, "both", "Choose from: auto, level, slope"),
    ):
        with pytest.raises(dp.DynPredError, match=reason):
            dp.update(developed, cohort, method)


def test_a_site_that_cannot_tell_the_causes_apart_gets_one_level():
    rotterdam, gbsg = dp.example("rotterdam"), dp.example("gbsg")
    model = dp.fit("cox", rotterdam.ending_at(["recurrence"]))
    assert dp.update(model, gbsg, "level").summary()["part"].tolist() == ["death or recurrence"]
    early = (rotterdam.patients["surgery_year"] < 1989).to_numpy()
    model, later = (
        dp.fit("cox", rotterdam.where(early).ending_at(["recurrence"])),
        rotterdam.where(~early),
    )
    assert dp.update(model, later, "level").summary()["part"].tolist() == ["death", "recurrence"]
    with pytest.raises(dp.DataError, match="This model predicts “death”"):
        dp.update(dp.fit("cox", rotterdam), gbsg)


@pytest.mark.parametrize(
    "kind",
    [test_laws.Kind("landmark"), test_laws.Kind("jfm", {}, cohorts.whole_record_tables)],
    ids=str,
)
def test_an_updated_model_obeys_the_laws(kind):
    cohort, local = (dp.Cohort.from_tables(*kind.tables(160, seed)) for seed in (0, 3))
    original = test_laws.fit(kind, cohort)
    model, banded = (
        dp.update(m, local, "slope") for m in (original, original.bootstrap(cohort, 12))
    )
    given = {"kind": kind, "cohort": cohort, "model": model, "banded": banded, "landmark": 2.0}
    given["prediction"] = model.predict(cohort, test_laws.LANDMARK, test_laws.TIMES)
    refits = ("test_4_order", "test_7", "test_9")
    for name, law in vars(test_laws).items():
        if name.startswith("test_") and not name.startswith(refits):
            law(*(given[each] for each in law.__code__.co_varnames[: law.__code__.co_argcount]))
