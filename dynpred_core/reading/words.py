"""What headings say. Whole words are matched, never parts: `hormone` has no month in it."""

import re
import unicodedata
from functools import lru_cache

from dynpred_core.reading.layout import Unit


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNITS: dict[Unit, frozenset[str]] = {
    "years": vocabulary("year years yr yrs jahre"),
    "months": vocabulary("month months mo mos mon mth mths monate"),
    "weeks": vocabulary("week weeks wk wks wochen"),
    "days": vocabulary("day days dy ady tage"),
    "hours": vocabulary("hour hours hrs"),  # hr is a heart rate
    "minutes": vocabulary("minute minutes mins"),  # min is a lowest value
}
UNIT_WORDS = frozenset().union(*UNITS.values())
UNIT_OF: dict[str, Unit] = {word: unit for unit, names in UNITS.items() for word in names}
UNIT_OF["min"] = "minutes"
FILLER = vocabulary("of to at in on the or is has since from until after")
PERSON = vocabulary("patient pat pt subject subj usubj participant person case individual record")
NUMBER = vocabulary("id identifier no nr num number code key mrn pid ptid")
DATES = vocabulary("date dt dtc datetime timestamp datum dob dod")
TIME = vocabulary("time times t tt tte zeit") | UNIT_WORDS | DATES
FOLLOW_UP = vocabulary(
    "follow followup fu fup surv survival os last contact seen end exit censor censoring censored"
)
VISIT = vocabulary(
    "visit vis obs observation measurement measured sample lab test exam assessment collection "
    "collected result specimen"
)
ENTRY = vocabulary(
    "entry enrol enroll enrolment enrollment enrolled inclusion included baseline index rand "
    "randomisation randomization randomised randomized recruitment recruited registration"
)
BIRTH = vocabulary("birth dob born birthday")
START = vocabulary("start begin entry from")
STOP = vocabulary("stop end exit to out")
DEATH = vocabulary("death dead died die dies deceased dod mortality os dth tod rip expire")
STATUS = vocabulary(
    "status stat event outcome state endpoint delta d fail failure cause vital terminal"
)
REVERSED = vocabulary("cnsr cens censor censored censoring alive survived")  # 1 may mean no event
OUTCOME = DEATH | STATUS | REVERSED
OTHER_ENDS = vocabulary("transplant transplanted transplantation pfs dfs rfs efs")
RECURRENCE = vocabulary(
    "event events ev recurrence recurrences recurrent recur relapse relapses admission admissions "
    "admit admitted readmit readmission readmissions hosp rehosp hospitalisation hospitalisations "
    "rehospitalisation rehospitalization "
    "hospitalization hospitalizations episode episodes infection infections exacerbation "
    "exacerbations attack attacks seizure seizures stroke strokes"
)
EARLIER = vocabulary("prior previous prev pre past history hx before baseline family")
RELATIVES = vocabulary("donor father mother parent sibling spouse partner family")
PLANNED = vocabulary("next planned scheduled due expected")
AGE = vocabulary("age")
FIXED = AGE | vocabulary("sex gender")
TEST = vocabulary("test analyte param parameter paramcd variable marker item component concept")
VALUE = vocabulary("value val result aval valuenum reading lbstresn")
NOMINAL = vocabulary("race ethnicity ethnic site centre center hospital region country clinic")
KIND = vocabulary("type kind reason category event")
PERSONAL = vocabulary(
    "name surname firstname lastname initials address phone email comment comments note notes "
    "remark remarks"
)

# Words that are often run together: futime, tstart, patnr, lastcontact.
_COMPOUND = re.compile(
    r"(t|fu|surv|obs|os|pfs|vis|visit|event|death|birth|entry|last|start|stop|end|follow|followup"
    r"|p|fail|cens|rel|pat|patient|pt|subj|usubj|subject|record|study|case|lb|lab|dth|rand|item"
    r"|chart|value|admit|disch|unitdischarge|hospitaldischarge)"
    r"(time|years?|yrs|days?|months?|start|stop|stat|status|date|dt|dtc|dy|id|nr|no|num|contact"
    r"|test|fu|fl|uom|name|result)"
)
_PAIRED = re.compile(r"(.+)(time|stat|status)")  # rfstime and rfsstat
_DOCUMENTED = {  # by CDISC, and by the eICU database, whose offsets are minutes
    "lstalvdt": "last contact date",
    "brthdt": "birth date",
    "brthdtc": "birth date",
    "rfstdtc": "start date",
    "rfendtc": "end date",
    "lbstresu": "unit",
    "lbseq": "seq",
    "patientunitstayid": "patient id",
}
# A code and its meaning, as in "Status (0=dead, 1=alive)" or "Status (dead=0, alive=1)".
_MEANING_FIRST = re.compile(r"(?i)\b([a-z]{2,}) ?= ?(\d)\b")
_CODE = re.compile(r"(?i)\b(\d|[a-z]) ?[=:] ?([a-z][a-z -]*?) *(?=$|[^a-z -]|\b[a-z] ?[=:])")


def key(text: str) -> str:
    """Text without what typing varies: letter case, spacing, width and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


@lru_cache(maxsize=8192)
def tokens(heading: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _CODE.sub(" ", _code_first(heading)))
    found: list[str] = []
    for word in re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])offset$", " mins", key(spaced))):
        parts = _COMPOUND.fullmatch(word) or _PAIRED.fullmatch(word)
        found += parts.groups() if parts else [word]
    return tuple(part for word in found for part in _DOCUMENTED.get(word, word).split())


def legend(heading: str) -> dict[str, str]:
    """The meaning that a heading gives to each code."""
    return dict(_CODE.findall(_code_first(key(heading))))


def _code_first(heading: str) -> str:
    return _MEANING_FIRST.sub(r"\2=\1", heading)


def says(heading: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(tokens(heading))


def says_only(heading: str, words: frozenset[str], besides: frozenset[str] = frozenset()) -> bool:
    """Whether the heading has one of `words`, and nothing that points elsewhere."""
    allowed = words | besides | FILLER
    return says(heading, words) and all(t in allowed or t.isdigit() for t in tokens(heading))


def subject(heading: str) -> frozenset[str]:
    """What a time or a status is of: `os` in both os_months and os_status."""
    return (
        frozenset(word for word in tokens(heading) if not word.isdigit()) - TIME - STATUS - FILLER
    )


def unit_in(heading: str) -> Unit:
    """Of a column of times. In `5_year_follow_up_days`, the last one counts."""
    return next((UNIT_OF[word] for word in tokens(heading)[::-1] if word in UNIT_OF), "")


def id_rank(heading: str) -> int:
    """How surely a heading names the patient's id; 0 for not at all."""
    if not says_only(heading, PERSON | NUMBER, vocabulary("p study unique hospital nhs")):
        return 0
    if says(heading, PERSON - {"record", "case"}):
        return 4 if says(heading, NUMBER) else 3
    return 2 if says(heading, vocabulary("id mrn pid ptid record case")) else 1


def is_key(heading: str) -> bool:
    return tokens(heading)[-1:] == ("id",)


def is_status(heading: str) -> bool:
    besides = FOLLOW_UP | PERSON | vocabulary("final indicator ind flag fl type code all any yn")
    return says_only(heading, OUTCOME, besides - {"contact"})


def is_time(heading: str) -> bool:
    """Whether a heading plainly names a time on the study's clock."""
    besides = VISIT | ENTRY | OUTCOME | OTHER_ENDS | RECURRENCE
    besides |= vocabulary("up study overall total length duration point known min")
    hormone = key(heading) in ("t3", "t4")
    return says_only(heading, TIME | FOLLOW_UP | START | STOP, besides) and not hormone
