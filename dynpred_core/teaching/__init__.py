"""Short lessons on simulated cohorts whose truth is known."""

from dynpred_core.teaching import accuracy, curves, markers, recurrent

LESSONS = {
    lesson.title: lesson
    for lesson in (
        markers.UPDATING,
        recurrent.DEPENDENCE,
        markers.NOISY_VISITS,
        recurrent.WRONG_COPULA,
        curves.CURVES,
        accuracy.FLATTERY,
        accuracy.BANDS,
    )
}
