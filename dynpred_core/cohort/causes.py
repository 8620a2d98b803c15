"""Which cause is meant. Two hospitals may number their causes apart, so the name decides."""

import re
from collections.abc import Iterable, Mapping, Sequence

from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError

# A name, or a status code of the cohort in hand. None is the first event of any cause.
Cause = int | str | None
Causes = Mapping[int, str]  # names by status code

_UNNAMED = re.compile(r"the event|cause \d+")


def cause_code(cause: Cause, causes: Causes) -> int | None:
    """The cohort's own status code for a cause."""
    if cause is None:
        return None
    if (code := _own_code(cause, causes)) not in causes:
        raise DataError(f"The cohort has no cause {cause!r}. Its causes: {offered(causes)}.")
    return code


def same_cause(cause: int | str, given: Causes, among: Causes) -> int | None:
    """The code in `among` of a cause that is a name or a code of `given`; None if it has none.

    Codes decide only where a name is lacking, or where each side has but one cause.
    """
    code = _own_code(cause, given)
    name = given.get(code, "") if code is not None else str(cause)
    if (named := _code_named(name, among)) is not None:
        return named
    if code is not None and code in among and (is_unnamed(name) or is_unnamed(among[code])):
        taken = not is_unnamed(among[code]) and _code_named(among[code], given) is not None
        return None if taken else code
    sole = code in given and len(given) == len(among) == 1 and not isinstance(cause, str)
    return next(iter(among)) if sole else None


def same_outcome(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Whether the first event of any is one outcome, even if one side names it "a or b"."""
    first, second = ({*" or ".join(names).casefold().split(" or ")} for names in (ours, theirs))
    return first == second


def offered(causes: Causes) -> str:
    return ", ".join(f"{name} ({code})" for code, name in causes.items()) or "none"


def proviso(censored: Sequence[str]) -> str:
    """What must follow any statement of a risk for which these causes counted as censoring."""
    return f", as if {listing(censored)} could not happen" if censored else ""


def _own_code(cause: int | str, causes: Causes) -> int | None:
    if not isinstance(cause, str):
        return cause
    named = _code_named(cause, causes)
    return int(cause) if named is None and cause.isdecimal() else named


def _code_named(name: str, causes: Causes) -> int | None:
    wanted = name.strip().casefold()
    return next((code for code, each in causes.items() if each.casefold() == wanted), None)


def is_unnamed(name: str) -> bool:
    return not name or bool(_UNNAMED.fullmatch(name))
