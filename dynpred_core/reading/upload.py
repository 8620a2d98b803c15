"""A user's files in memory, from which layouts are proposed and cohorts built."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import numpy as np

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import DAYS_IN, rough_duration
from dynpred_core.cohort.wording import counted
from dynpred_core.errors import DataError
from dynpred_core.reading.answers import Answers, chosen_roles, merged, with_answers, with_settings
from dynpred_core.reading.assembly import assemble
from dynpred_core.reading.files import File, content_of, file_name
from dynpred_core.reading.guess import guess_roles
from dynpred_core.reading.layout import Layout, OpenQuestions, Option, Question
from dynpred_core.reading.leaks import columns_to_avoid
from dynpred_core.reading.matching import Needs, Trained, fit_layout
from dynpred_core.reading.questions import Asker
from dynpred_core.reading.settle import Tables, settle
from dynpred_core.reading.tables import read_tables

SavedLayout = Layout | str | PathLike[str]  # a layout, its JSON, or the path of its JSON
MOST_CELLS_TRIED, MOST_COLUMNS_TRIED, MOST_ROUNDS = 300_000, 100, 5
_TRIED = (
    "roles",
    "status",
    "time_unit",
    "units",
    "date_order",
    "clock",
    "set_aside",
    "accept",
    "recode",
)


def guess_layout(
    *files: File,
    layout: SavedLayout | None = None,
    model: Trained | None = None,
    **answers: Unpack[Answers],
) -> Layout:
    """How the files would be read. Its `questions` are what they leave open."""
    return Upload(*files, model=model).layout(layout, **answers)


def read_cohort(
    *files: File,
    layout: SavedLayout | None = None,
    model: Trained | None = None,
    **answers: Unpack[Answers],
) -> Cohort:
    """The cohort in one or more files. Every change to the data is listed in its `repairs`.

    Where the files leave something open, the `DataError` shows the keyword that answers, such as
    `time_unit="months"`. With a `model`, columns and levels are matched to those that it needs.
    """
    upload = Upload(*files, model=model)
    read = upload.layout(layout, **answers)
    given: Any = answers

    def whole(option: Option) -> Option:  # so that it can replace the keyword as it was given
        return replace(
            option, answer=merged(given.get(option.keyword), option.answer, option.keyword)
        )

    questions = (replace(each, options=tuple(map(whole, each.options))) for each in read.questions)
    return upload.cohort(replace(read, questions=tuple(questions)) if read.questions else read)


class Upload:
    """The files are parsed once, however often the layout changes.

    `model` is to score them. `usual` is a layout to use if it fits: by default, the model's.
    """

    def __init__(self, *files: File, model: Trained | None = None, usual: str = "") -> None:
        if not files:
            raise DataError("No file was given. Choose one or more.")
        self.tables = {table.name: table for table in read_tables(files)}
        self.title = file_name(files[0]).stem
        self.needs = Needs.of(model)
        self.usual = usual or self.needs.layout
        self._corrected: tuple[object, Tables] = None, {}
        self._built: tuple[Layout, Cohort] | None = None

    def layout(
        self, saved: SavedLayout | None = None, *, effects: bool = True, **answers: Unpack[Answers]
    ) -> Layout:
        """With the questions that come next, and what each answer to them would give."""
        if not any(len(table) for table in self.tables.values()):
            raise DataError("The files have a header but no rows. Export them again.")
        start = _loaded(saved) if saved is not None else self.usual_layout(answers)
        layout, cohort, questions = self._read(start, answers)
        self._built = cohort and (layout, cohort)
        shapes = np.array([(len(each), len(each.columns)) for each in self.tables.values()])
        if effects and (
            shapes.prod(axis=1).sum() <= MOST_CELLS_TRIED
            and shapes[:, 1].sum() <= MOST_COLUMNS_TRIED
        ):
            questions = [self._with_effects(each, start, answers) for each in questions]
        return replace(layout, questions=tuple(questions))

    def cohort(self, layout: Layout) -> Cohort:
        """`layout` must come from this upload's `layout`."""
        if layout.questions:
            raise OpenQuestions(layout.questions)
        known = self._built and self._built[0] == layout and self._built[1]
        cohort = (
            known
            or self._read(layout, {})[1]
            or assemble(layout, self.corrected(layout), self.title)[0]
        )
        description = replace(cohort.description, avoid=columns_to_avoid(cohort, layout))
        return replace(cohort, description=description)

    def corrected(self, layout: Layout) -> Tables:
        """The tables with the layout's new headings and values."""
        if self._corrected[0] != (changes := (layout.rename, layout.recode)):
            self._corrected = (
                changes,
                {k: each.corrected(*changes) for k, each in self.tables.items()},
            )
        return self._corrected[1]

    def usual_layout(self, answers: Answers) -> Layout | None:
        """The usual layout, if there is one and it fits these files."""
        with suppress(DataError):
            layout = Layout.from_json(self.usual)
            fit_layout(layout, list(self.corrected(with_settings(layout, answers)).values()), {})
            return layout
        return None

    def _read(
        self, saved: Layout | None, answers: Answers
    ) -> tuple[Layout, Cohort | None, list[Question]]:
        layout = self.needs.with_names(with_settings(saved or Layout(()), answers), self.tables)
        tables = [
            each
            for k, each in self.corrected(layout).items()
            if f"table {k}" not in layout.set_aside
        ]
        places = [
            (each.name, heading)
            for each in self.corrected(layout).values()
            for heading in each.columns
        ]
        chosen = chosen_roles(answers, places, layout)
        if saved:
            layout = fit_layout(layout, tables, chosen)
        else:
            guess = guess_roles(tables, chosen, [*answers.get("markers", ()), *self.needs.markers])
            layout = with_settings(replace(guess, rename=layout.rename), answers)
        corrected = self.corrected(layout)
        layout = settle(layout, corrected, self.needs.levels)
        if answers.keys() - {"roles", "markers", "all_event_free", "time_unit"}:
            layout = settle(with_answers(layout, answers), corrected, self.needs.levels)
        layout = self.needs.with_unit_checked(layout, corrected)
        if questions := Asker(layout, corrected).questions():
            return layout, None, questions
        try:
            cohort, questions = assemble(layout, corrected, self.title)
        except OpenQuestions as error:
            return layout, None, list(error.questions)
        cohort, unmet = self.needs.met_by(cohort, layout, corrected)
        return layout, cohort, questions + unmet

    def _with_effects(self, question: Question, saved: Layout | None, answers: Answers) -> Question:
        """Each answer is tried, with the likeliest answers to whatever else is open."""

        def effect(option: Option) -> str:
            given = merged(answers, {option.keyword: option.answer})
            with suppress(DataError):
                for _ in range(MOST_ROUNDS):
                    _, cohort, questions = self._read(saved, given)
                    if cohort:
                        return _effect(cohort)
                    for each in (first for each in questions for first in each.options[:1]):
                        given = merged({each.keyword: each.answer}, given)
            return ""

        options = (
            replace(each, effect=effect(each))
            if each.keyword in _TRIED and place < len(DAYS_IN)
            else each
            for place, each in enumerate(question.options)
        )
        return replace(question, options=tuple(options))


def _effect(cohort: Cohort) -> str:
    longest, unit, late = cohort.time.max(), cohort.time_unit, (cohort.follow_up.entry > 0).sum()
    larger = next(
        each
        for each in ("years", "days", unit)
        if longest * DAYS_IN[unit] >= 2 * DAYS_IN[each] or each == unit
    )
    parts = [
        outcome_sentence(cohort).split(";")[0].rstrip("."),
        f"{late:,} enter late" * bool(late),
        counted(len(cohort.events), "other event") * bool(len(cohort.events)),
        f"longest follow-up {rough_duration(longest * DAYS_IN[unit] / DAYS_IN[larger], larger)}",
    ]
    return ", ".join(filter(None, parts))


def _loaded(layout: SavedLayout) -> Layout:
    if isinstance(layout, Layout):
        return replace(layout, questions=())
    is_json = isinstance(layout, str) and layout.lstrip().startswith("{")
    return Layout.from_json(str(layout) if is_json else content_of(layout))
