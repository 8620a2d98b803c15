"""The point that each lesson is there to make, at its default settings."""

import numpy as np


def comes_closer(better, worse):
    def holds(numbers):
        missed = numbers[[better, worse]].sub(numbers["True risk"], axis=0).abs().mean()
        return missed[better] < missed[worse]

    return holds


def is_flattered(numbers):
    _, new, own, crossed = numbers.iloc[-1]
    return own - new > 0.05 and abs(crossed - new) < own - new


# By lesson: words of its headline, and what its chart's numbers must show.
TAKEAWAYS = {
    "Updating": (
        "The updated prediction comes closer",
        comes_closer("Updated (joint model)", "From entry alone (Cox)"),
    ),
    "Frailty or copula": (
        "The model with a copula comes closer",
        comes_closer("Frailty and copula (JHCM)", "Frailty alone (JFM)"),
    ),
    "Noisy visits": ("The joint model comes closer", comes_closer("Joint model", "Landmark model")),
    "Wrong copula": (
        "The right copula comes closer",
        comes_closer("Right copula (Clayton)", "Wrong copula (Frank)"),
    ),
    "Lines and curves": (
        "The model that can curve comes closer",
        comes_closer("Spline", "Straight line"),
    ),
    "Hindsight": (
        "the model with hindsight",
        lambda table: abs(np.diff(table.iloc[-1, 1:])[0]) < 0.04 < -np.diff(table.iloc[-1, 1:])[1],
    ),
    "In-sample accuracy": ("The model looks better than it is", is_flattered),
    "Bands": (
        "of 20 bands hold",
        lambda table: table["truth"].between(table["lower"], table["upper"]).sum() >= 17,
    ),
}
