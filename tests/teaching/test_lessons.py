"""Takeaways follow the run, whichever way it comes out. The defaults are tested on the page."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynpred_core.teaching import LESSONS, hindsight
from dynpred_core.teaching.lesson import comparison
from dynpred_core.teaching.recurrent import _design


def test_updating_gains_nothing_from_a_marker_that_does_not_matter():
    answer = LESSONS["Updating"].answer(association=0)
    assert (answer.numbers.iloc[:, 1:].diff(axis=1).abs().max(axis=None)) < 0.15
    assert answer.cohort.description.title == "Updating (simulated)"
    assert "nothing to gain" in answer.detail and "80%" not in answer.caption


def test_a_copula_adds_nothing_where_frailty_is_the_truth():
    assert "about as well" in LESSONS["Frailty or copula"].answer(tau=0, n=200).takeaway


def test_the_quoted_misses_are_those_of_the_chart():
    answer = LESSONS["Noisy visits"].answer(paths="Curved", n=200)
    for name in ("Joint model", "Landmark model"):
        miss = 100 * (answer.numbers[name] - answer.numbers["True risk"]).abs().mean()
        assert f"{miss:.1f}" in answer.takeaway
    assert "these are curved" in answer.detail


def test_a_large_cohort_is_hardly_flattered():
    assert "not flattered" in LESSONS["In-sample accuracy"].answer(n=600, columns=4).takeaway


def test_shrinkage_is_set_beside_the_fit_without_it():
    off, on = (LESSONS["In-sample accuracy"].answer(columns=4, shrinkage=s) for s in ("Off", "On"))
    own, new = re.findall(r"0\.\d\d", off.takeaway)
    assert f"Without shrinkage, the two AUCs are {own} and {new}." in on.detail


def test_a_curve_wins_only_where_the_truth_is_curved():
    lesson = LESSONS["Lines and curves"]
    assert lesson.answer().takeaway.startswith("The model that can curve comes closer")
    assert "curve comes closer" not in lesson.answer(effect="Straight").takeaway


def test_with_hindsight_a_harmless_recurrence_seems_to_protect():
    answer = LESSONS["Hindsight"].answer(source=hindsight.HARMLESS, group=hindsight.RECURRED)
    end, truth = answer.numbers.iloc[-1], 1 - np.exp(-5 / 8)
    assert end[hindsight.RIGHT] == pytest.approx(truth, abs=0.04)
    assert end[hindsight.NAIVE] < truth - 0.1
    assert answer.cohort.description.title == "Hindsight (simulated)"


def test_bands_do_not_allow_for_a_wrong_model():
    answer = LESSONS["Bands"].answer(n=400, model="Misses a risk factor")
    held = answer.numbers["truth"].between(answer.numbers["lower"], answer.numbers["upper"]).sum()
    assert held < 10
    assert answer.takeaway.startswith(f"{held} of 20")


@pytest.mark.parametrize("family", ["clayton", "frank"])
def test_the_link_slider_is_kendalls_tau(family):
    truth = _design(family, 0.45).true_parameters()
    assert truth["dependence", "tau"] == pytest.approx(0.45, abs=1e-3)


@settings(deadline=None, derandomize=True)
@given(st.floats(0, 50), st.floats(0, 50))
def test_the_further_model_is_never_called_closer(a, b):
    text = comparison("a", "b", pd.Series([a, b]))
    assert not text.startswith("A comes" if a >= b else "B comes")
