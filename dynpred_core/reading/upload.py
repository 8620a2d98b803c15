"""A user's files in memory, from which layouts are proposed and cohorts built."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import convert, rough_duration
from dynpred_core.cohort.wording import counted
from dynpred_core.errors import DataError
from dynpred_core.reading.answers import Answers, chosen_roles, merged, with_answers, with_settings
from dynpred_core.reading.assembly import assemble
from dynpred_core.reading.doubts import OpenQuestions, Option, Question
from dynpred_core.reading.files import File, content_of, file_name
from dynpred_core.reading.guess import guess_roles
from dynpred_core.reading.layout import Layout
from dynpred_core.reading.leaks import columns_to_avoid
from dynpred_core.reading.matching import Needs, Trained, fit_layout
from dynpred_core.reading.questions import Asker
from dynpred_core.reading.settle import settle
from dynpred_core.reading.tables import Tables, read_tables

Saved = Layout | str | PathLike[str] | None  # a layout, its JSON, or the path of its JSON
# Each answer is tried out for its effect, unless that would keep the user waiting.
MOST_CELLS, MOST_COLUMNS, MOST_OPTIONS, MOST_ROUNDS = 300_000, 100, 6, 5
_ON_VALUES = ("codes", "levels", "convert", "rename")


def guess_layout(
    *files: File, layout: Saved = None, model: Trained | None = None, **answers: Unpack[Answers]
) -> Layout:
    """How the files would be read. Its `questions` are what they leave open."""
    return Upload(*files, model=model).layout(layout, **answers)


def read_cohort(
    *files: File, layout: Saved = None, model: Trained | None = None, **answers: Unpack[Answers]
) -> Cohort:
    """The cohort in one or more files. Every change to the data is listed in its `repairs`.

    Where the files leave something open, the `DataError` shows the keyword that answers, such as
    `time_unit="months"`. With a `model`, columns and levels are matched to those that it needs.
    """
    upload = Upload(*files, model=model)
    read = upload.layout(layout, **answers)

    def whole(each: Option) -> Option:  # so that it can replace the keyword as it was given
        return replace(each, answer=merged(answers, each.keywords)[each.keyword])

    questions = (replace(each, options=tuple(map(whole, each.options))) for each in read.questions)
    return upload.cohort(replace(read, questions=tuple(questions)))


class Upload:
    """The files are parsed once, however often the layout changes.

    `model` is to score them. `usual` is a layout to use if it fits: by default, the model's.
    """

    def __init__(self, *files: File, model: Trained | None = None, usual: str = "") -> None:
        if not files:
            raise DataError("No file was given. Choose one or more.")
        self.tables = {table.name: table for table in read_tables(files)}
        if not any(map(len, self.tables.values())):
            raise DataError("The files have a header but no rows. Export them again.")
        self.title, self.needs = file_name(files[0]).stem, Needs.of(model)
        self.usual = usual or (model.training.layout if model else "")
        self._corrected: tuple[object, Tables] = None, {}
        self._latest: tuple[Layout, Cohort | None] = Layout(()), None

    def layout(
        self, saved: Saved = None, effects: bool = True, **answers: Unpack[Answers]
    ) -> Layout:
        """With the questions that come next, and the effect of each answer to them."""
        start = self.usual_layout(answers) if saved is None else _loaded(saved)
        layout, _ = self._latest = self._read(start, answers)
        cells = sum(len(each) * len(each.columns) for each in self.tables.values())
        if not effects or cells > MOST_CELLS or len(list(layout.columns())) > MOST_COLUMNS:
            return layout

        def tried(place: int, option: Option) -> Option:
            if place >= MOST_OPTIONS or option.keyword in _ON_VALUES:
                return option
            return replace(option, effect=self._effect(start, merged(answers, option.keywords)))

        options = ([tried(*each) for each in enumerate(k.options)] for k in layout.questions)
        questions = (replace(k, options=tuple(next(options))) for k in layout.questions)
        return replace(layout, questions=tuple(questions))

    def cohort(self, layout: Layout) -> Cohort:
        """`layout` must come from this upload's `layout`."""
        if layout.questions:
            raise OpenQuestions(layout.questions)
        read, cohort = self._latest if self._latest[0] == layout else self._read(layout, {})
        if cohort is None or read.questions:
            raise OpenQuestions(read.questions)
        description = replace(cohort.description, avoid=columns_to_avoid(cohort, layout))
        return replace(cohort, description=description)

    def corrected(self, layout: Layout) -> Tables:
        """The tables with the layout's new headings and values."""
        if self._corrected[0] != (new := (layout.rename, layout.recode)):
            self._corrected = (
                new,
                {name: each.corrected(*new) for name, each in self.tables.items()},
            )
        return self._corrected[1]

    def usual_layout(self, answers: Answers) -> Layout | None:
        """The usual layout, if there is one and it fits these files."""
        with suppress(DataError):
            renamed = with_settings(usual := Layout.from_json(self.usual), answers)
            fit_layout(renamed, list(self.corrected(renamed).values()), {})
            return usual
        return None

    def _read(self, saved: Layout | None, answers: Answers) -> tuple[Layout, Cohort | None]:
        """The layout with its questions, and the cohort if these are only about faults."""
        layout = self.needs.with_names(with_settings(saved or Layout(()), answers), self.tables)
        tables = self.corrected(layout)
        kept = [tables[name] for name in tables if f"table {name}" not in layout.set_aside]
        chosen = chosen_roles(answers, layout, tables)
        if not kept:
            raise DataError("Every table is set aside. Keep at least one.")
        if saved:
            layout = fit_layout(layout, kept, chosen)
        else:
            guess = guess_roles(kept, chosen, [*answers.get("markers", ()), *self.needs.markers])
            layout = with_settings(replace(guess, rename=layout.rename), answers)
        tables = self.corrected(layout)
        layout = settle(self.needs.at_entry(layout), tables, self.needs.levels)
        if (answered := with_answers(layout, answers)) != layout:
            layout = settle(answered, tables, self.needs.levels)
        try:
            questions = Asker(layout, tables).questions()
            cohort, questions = (
                (None, questions) if questions else assemble(layout, tables, self.title)
            )
        except DataError as error:  # no keyword answers it, but other roles may
            cohort, questions = None, [Question(str(error), ())]
        if cohort is not None:
            questions += self.needs.questions(cohort, layout, tables)
            cohort = self.needs.with_blanks(cohort)
        return replace(layout, questions=tuple(questions)), cohort

    def _effect(self, saved: Layout | None, answers: Any) -> str:
        """The cohort in a line, with the likeliest answers to whatever else is open."""
        with suppress(DataError):
            for _ in range(MOST_ROUNDS):
                layout, cohort = self._read(saved, answers)
                if cohort is not None or not layout.questions[0].options:
                    return _in_a_line(cohort) if cohort is not None else ""
                for option in (first for each in layout.questions for first in each.options[:1]):
                    answers = merged(option.keywords, answers)
        return ""


def _in_a_line(cohort: Cohort) -> str:
    days, late = convert(cohort.time.max(), cohort.time_unit, "days"), cohort.follow_up.entry > 0
    unit = "years" if days >= 730 else "days" if days >= 2 else "hours"
    longest = rough_duration(convert(days, "days", unit), unit)
    parts = [outcome_sentence(cohort).split(";")[0].rstrip(".")]
    parts += [f"{late.sum():,} enter late"] if late.any() else []
    parts += [counted(len(cohort.events), "other event")] if len(cohort.events) else []
    aside = sum(len(each.rows) for each in cohort.repairs if each.action == "set aside")
    parts += [f"{counted(aside, 'row')} set aside"] if aside else []
    reach = (
        f"up to an age of {longest}"
        if cohort.description.age_clock
        else f"longest follow-up {longest}"
    )
    return f"{', '.join(parts)}, {reach}."


def _loaded(layout: Layout | str | PathLike[str]) -> Layout:
    if isinstance(layout, Layout):
        return replace(layout, questions=())
    is_json = isinstance(layout, str) and layout.lstrip().startswith("{")
    return Layout.from_json(str(layout) if is_json else content_of(layout))
