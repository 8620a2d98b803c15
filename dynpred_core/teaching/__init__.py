"""Short lessons on cohorts that are mostly simulated, so that their truth is known."""

from dynpred_core.teaching import accuracy, curves, hindsight, markers, recurrent

LESSONS = {
    lesson.title: lesson
    for lesson in (
        markers.UPDATING,
        recurrent.DEPENDENCE,
        markers.NOISY_VISITS,
        recurrent.WRONG_COPULA,
        curves.CURVES,
        hindsight.HINDSIGHT,
        accuracy.FLATTERY,
        accuracy.BANDS,
    )
}
