"""A risk as a count of people, and the other sentences that lead a review."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import in_hundred, percent
from dynpred_core.review.case import Case
from dynpred_core.review.explanation import Breakdown
from dynpred_core.review.outlook import Outlook, Risk
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.wording import event_name

DISAGREEMENT = 0.10  # between the highest risk and the lowest
NOTABLE = 0.05  # a part this large is named even if the risk moved the other way


def count_in_words(risk: Risk) -> str:
    """As in "about 23 (15 to 33)"."""
    count = in_hundred(risk.estimate)
    words = {0: "fewer than 1", 100: "more than 99"}.get(count, f"about {count}")
    if np.isnan(risk.lower) or in_hundred(risk.lower) == in_hundred(risk.upper):
        return words
    return f"{words} ({in_hundred(risk.lower)} to {in_hundred(risk.upper)})"


def as_verb(noun: str) -> str:
    """As in "die", "have a transplant", "are discharged", "experience dementia"."""
    if noun.lower() in ("death", "dead", "died"):
        return "die"
    if re.fullmatch(r"(?!the |an? ).*(event|transplant|stroke|attack|relapse|recurrence)", noun):
        return f"have {'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    return f"are {noun}" if re.fullmatch(r"\w{4,}ed", noun) else f"experience {noun}"


def without_outcome(causes: Iterable[str]) -> str:
    """For a legend. Someone who has relapsed is alive, but hardly event-free."""
    return "Alive" if [*map(as_verb, causes)] == ["die"] else "Event-free"


def outcome_as_verb(forecaster: Forecaster) -> str:
    """As in "die or have a transplant"."""
    verbs = " or ".join(map(as_verb, forecaster.outcome.split(" or ")))
    return verbs.replace(" or experience ", " or ") if verbs.startswith("experience") else verbs


def headline(outlook: Outlook) -> str:
    forecaster, unit = outlook.forecaster, outlook.case.cohort.time_unit
    window = duration(forecaster.window, unit)
    if outlook.risk is None:
        today = moment(outlook.today, outlook.case.cohort)
        return f"This model gives no risk for the {window} after {today}."
    count, verb = count_in_words(outlook.risk), outcome_as_verb(forecaster)
    proviso = forecaster.model.training.proviso
    return f"Of 100 people like this, {count} {verb} within {window}{proviso}."


def what_if_in_words(edited: Outlook, recorded: Outlook) -> str:
    if edited.risk is None or recorded.risk is None:
        return "What if: the record has been changed."
    new, old = percent(edited.risk.estimate), percent(recorded.risk.estimate)
    if new == old:
        return f"What if: the risk stays at {old}, as recorded."
    verb = "rises" if edited.risk.estimate > recorded.risk.estimate else "falls"
    return f"What if: the risk {verb} to {new}, from {old} as recorded."


def movement(moved: Breakdown, case: Case) -> str:
    """What happened to the risk since the previous visit, and why."""
    since = "Since entry"
    if moved.since and moved.since > case.entry:
        types = case.event_types[case.event_times == moved.since]
        contact = "visit"
        if len(types) and moved.since not in case.visit_times:
            contact = event_name(case, types[0]).lower()
        since = f"Since the {contact} at {moment(moved.since, case.cohort)}"
    start, end = percent(moved.start), percent(moved.end)
    if start == end:
        return f"{since} the risk has stayed at {end}."
    direction = np.sign(moved.end - moved.start)
    pushes = direction * moved.parts["change"].to_numpy()
    names = (moved.parts["label"] + " (" + moved.parts["detail"] + ")").to_numpy()
    against = f" Pushing the other way: {names[pushes.argmin()]}." * bool(pushes.min() <= -NOTABLE)
    return (
        f"{since} the risk has {'risen' if direction > 0 else 'fallen'} from {start} to {end}. "
        f"Main reason: {names[pushes.argmax()]}.{against}"
    )


def disagreement(risks: Mapping[str, float], shown: Risk | None = None) -> str | None:
    """A note when the risks of several models, by name, lie far apart."""
    known = sorted((risk, name) for name, risk in risks.items() if not np.isnan(risk))
    if not known or known[-1][0] - known[0][0] < DISAGREEMENT:
        return None
    low, high = (f"{percent(risk)} ({name})" for risk, name in (known[0], known[-1]))
    beyond = shown is not None and (known[0][0] < shown.lower or known[-1][0] > shown.upper)
    note = f"The models disagree, from {low} to {high}."
    return note + " That goes beyond this model's interval." if beyond else note
