"""The ensemble's options, and the models that they ask for."""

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


# A kind that suits the cohort joins with its default options, unless it is listed here. Members
# help a mix most when they differ: two that predict alike would only double one view's share.
DEFAULT_MEMBERS: dict[str, tuple[Member, ...]] = {
    "landmark": (Member("landmark", {"features": ("value", "average", "count", "recency")}),),
    "landmark_frailty": (),
    "joint": (
        Member("joint", {"trajectory": "linear"}, "Joint model, straight paths"),
        Member("joint", {"trajectory": "spline"}, "Joint model, curved paths"),
    ),
    "tvjhcm": (),
    "ensemble": (),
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
    cause: int | None = field(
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


def member_specs(options: EnsembleOptions, cohort: Cohort) -> dict[str, Spec]:
    """Each member by name. The ensemble's columns and seed apply where a member sets none."""
    wanted = options.members or tuple(
        member
        for each in model_classes()
        if not each.unsuitable(cohort)
        and (each.about.separates_causes or not _needs_causes(options, cohort))
        for member in DEFAULT_MEMBERS.get(each.about.kind, (Member(each.about.kind),))
    )
    specs: dict[str, Spec] = {}
    for given in wanted:
        member = Member(given) if isinstance(given, str) else given
        about = model_class(member.kind).about
        if model_class(member.kind).options_type is EnsembleOptions:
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
