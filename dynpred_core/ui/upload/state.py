"""Files that are being read, and the user's answers so far."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from copy import copy
from functools import reduce
from typing import Any, Self

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.progress import Progress
from dynpred_core.reading import Answers, Layout, Question, Upload
from dynpred_core.reading.answers import merged

Entries = dict[Hashable, dict[str, Any]]  # each control's answer, as keywords; the latest last
_ON_COLUMNS = {"status", "levels", "codes", "convert", "times", "units", "ending_at"}


class Pending:
    """Nothing here touches the loaded cohort. An answer that cannot be used is turned down."""

    def __init__(
        self,
        name: str,
        upload: Upload,
        saved: Layout | None,
        answers: Answers,
        queues: bool = False,
    ) -> None:
        """If it `queues`, an answer waits for `answered`, which is slow enough to need a job."""
        self.name, self.upload, self.saved, self._queues = name, upload, saved, queues
        self.queued: tuple[tuple[str, Any, Hashable], ...] = ()
        self.problem = ""  # with the saved layout, or with the latest answer
        self.revision = 0
        self._cohort: Cohort | None = None
        self._asked: dict[str, Question] = {}
        try:
            self._apply({"": dict(answers)})
        except DataError as error:
            if saved is None:
                raise
            self.saved = None
            self._apply({"": dict(answers)})
            self.problem = f"The saved layout was not used, so check the roles below. {error}"

    @property
    def questions(self) -> list[tuple[Question, int | None]]:
        """Those answered, which can be answered anew, then the open ones; each with its choice."""
        still_open = {question.text: question for question in self.layout.questions}
        answered = [
            (question, [k.keywords for k in question.options].index(self._entries[text]))
            for text, question in self._asked.items()
            if text in self._entries and text not in still_open
        ]
        return [*answered, *((question, None) for question in still_open.values())]

    def choose(self, question: Question, place: int) -> None:
        self._asked[question.text] = question
        option = question.options[place]
        self.answer(option.keyword, option.answer, question.text)

    def answer(self, keyword: str, value: Any, control: Hashable = None) -> None:
        """A control's new answer replaces its last. None withdraws it."""
        if self._queues:
            self.queued += ((keyword, value, control or keyword),)
        else:
            self._take(keyword, value, control or keyword)

    def answered(self, progress: Progress) -> Self:
        """With the queued answers. It is a copy, so a job that was cancelled can alter nothing."""
        new, queued = copy(self), self.queued
        new.upload, new.queued = copy(self.upload), ()
        for done, answer in enumerate(queued):
            progress((done + 0.1) / len(queued), "Applying your answer")
            new._take(*answer)
        return new

    def withdraw(self, why: str) -> None:
        self.queued, self.problem, self.revision = (), why, self.revision + 1

    def _take(self, keyword: str, value: Any, control: Hashable) -> None:
        entries = {each: answer for each, answer in self._entries.items() if each != control}
        new = {} if value is None else {control: {keyword: value}}
        self.problem, self.revision = "", self.revision + 1
        with suppress(DataError):
            self._apply(entries | new)
            return
        try:  # answers about what a column no longer is lapse
            self._apply({k: each for k, each in entries.items() if not _ON_COLUMNS & {*each}} | new)
        except DataError as error:
            self.problem = str(error)
            return
        for each in (each for each in entries if each not in self._entries):
            with suppress(DataError):
                self._apply({each: entries[each]} | self._entries)

    def adder(self, keyword: str, *names: Any) -> Callable[[Any], None]:
        """What a widget calls to answer for one column, or for one value of a column."""

        def add(value: Any) -> None:
            nested = reduce(lambda inner, name: {name: inner}, reversed(names), value)
            self.answer(keyword, None if value is None else nested, (keyword, *names))

        return add

    def cohort(self) -> Cohort:
        if self._cohort is None:
            self._cohort = self.upload.cohort(self.layout)
        return self._cohort

    def _apply(self, entries: Entries) -> None:
        answers: Any = reduce(merged, entries.values())
        self.layout: Layout = self.upload.layout(self.saved, **answers)
        self.answers: dict[str, Any] = answers
        self._entries: Entries = entries
        self._cohort = None
