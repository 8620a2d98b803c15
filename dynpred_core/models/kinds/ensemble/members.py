"""The ensemble's options, and the models that they ask for."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.errors import DataError
from dynpred_core.models.options import Options, check_question
from dynpred_core.models.registry import Spec, model_class, model_classes


@dataclass(frozen=True)
class Member:
    """A `Spec` as plain data."""

    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    name: str = ""  # default: the kind's short title
    weights: None = None  # refuses a member's own: all are fitted under the ensemble's


@dataclass(frozen=True)
class Place:
    """How a kind joins by default."""

    share: float = 1.0  # of the weight before the data speak, against the other members'
    on_trial: bool = True  # in a large cohort, it must first earn a weight on a sample
    with_dense_visits: bool = True  # some kinds cost time for every value measured
    helps: Callable[[Cohort], bool] = lambda cohort: True  # else it stays out, though it suits
    options: dict[str, Any] = field(default_factory=dict)


def _is_illness_death(cohort: Cohort) -> bool:
    return not cohort.markers and cohort.event_records().counts.max() <= 1


# A kind that suits the cohort has the plain `Place`, unless it is listed here. The learners assume
# least, so they start with most. A kind that adds nothing to the others has no share.
PLACES = {
    "cox": Place(on_trial=False),
    "landmark": Place(options={"features": ("value", "average", "count", "recency")}),
    "landmark_frailty": Place(share=0),
    "additive": Place(share=3, on_trial=False),
    "boosted": Place(share=1.5, on_trial=False),
    "multistate": Place(share=2, on_trial=False, helps=_is_illness_death),
    "joint": Place(share=2, with_dense_visits=False),
    "backward": Place(
        with_dense_visits=False, helps=lambda cohort: len(cohort.description.causes) > 1
    ),
    "tvjhcm": Place(share=0),
}


@dataclass(frozen=True, kw_only=True)
class EnsembleOptions(Options):
    members: tuple[str | Member, ...] | None = field(
        default=None,
        metadata={
            "label": "Models to mix",
            "help": "The models to mix. Default: the kinds that suit.",
        },
    )
    window: float | None = field(
        default=None,
        metadata={
            "label": "How far ahead",
            "help": "How far ahead the mix should be best. Default: a third of follow-up.",
        },
    )
    landmarks: tuple[float, ...] | None = field(
        default=None,
        metadata={
            "label": "Starting times to learn from",
            "help": "The starting times at which the mix should be best.",
        },
    )
    cause: int | str | None = field(
        default=None,
        metadata={
            "label": "Cause to predict",
            "help": "The one cause to predict. Default: the first event of any cause.",
        },
    )
    mix: tuple[float, ...] | None = field(
        default=None,
        metadata={
            "label": "Fixed weights",
            "help": "Fixed weights, one a member. Default: chosen by cross-validation.",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_question(self.window, self.landmarks)
        if self.members == ():
            raise DataError("An ensemble needs at least one member.")
        if self.mix is not None and not (
            len(self.mix) == len(self.members or ()) and all(0 < each < 1e300 for each in self.mix)
        ):
            raise DataError("`mix` needs `members`, and one weight above zero for each of them.")

    def aimed_at(self, landmarks: tuple[float, ...], window: float, cause: int | None) -> Self:
        return replace(
            self,
            window=max(self.window or 0, window),
            landmarks=(*(self.landmarks or ()), *landmarks) or None,
            cause=self.cause if cause is None else cause,
        )


def place_of(kind: str, options: EnsembleOptions) -> Place:
    """Members that the user names start equal, and are fitted in full."""
    return PLACES.get(kind, Place()) if options.members is None else Place(on_trial=False)


def member_specs(options: EnsembleOptions, cohort: Cohort) -> dict[str, Spec]:
    """Each member by name. The ensemble's columns and seed apply where a member sets none."""
    wanted = options.members or tuple(
        Member(each.about.kind, place.options)
        for each in model_classes()
        if (place := place_of(each.about.kind, options)).share
        and place.helps(cohort)
        and not (each.about.mixes or each.unsuitable(cohort))
        and (each.about.separates_causes or not _needs_causes(options, cohort))
    )
    specs: dict[str, Spec] = {}
    for given in wanted:
        member = Member(given) if isinstance(given, str) else given
        about = model_class(member.kind).about
        if about.mixes:
            raise DataError("An ensemble cannot be a member of another.")
        if _needs_causes(options, cohort) and not about.separates_causes:
            raise DataError(f"{about.title} cannot predict one cause. Leave it out, or the cause.")
        shared = {each.name: getattr(options, each.name) for each in fields(Options)}
        if options.markers is not None and not about.ordinal_markers:
            numeric = (name for name in options.markers if not levels_of(cohort.visits[name]))
            shared["markers"] = tuple(numeric)
        own = {
            name: value for name, value in member.options.items() if value != _DEFAULTS.get(name)
        }
        if own.get("event_type", options.event_type) != options.event_type:
            raise DataError("Members share one event type. Set `event_type` on the ensemble.")
        title = member.name or about.short_title
        name = f"{title} {len(specs) + 1}" if title in specs else title
        specs[name] = Spec(member.kind, **shared | own)
    return specs


_DEFAULTS = vars(Options())


def _needs_causes(options: EnsembleOptions, cohort: Cohort) -> bool:
    return options.cause is not None and len(cohort.description.causes) > 1
