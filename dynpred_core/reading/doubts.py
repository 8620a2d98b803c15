"""A question about the files, and its possible answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from dynpred_core.errors import DataError

EVERY_FAULT = "every fault"  # what `set_aside=True` stands for
LARGE_SHARE = 0.1  # of a column, a table or the patients: to lose more is a question


@dataclass(frozen=True)
class Option:
    label: str
    keyword: str  # of `read_cohort`
    answer: Any
    effect: str = ""  # "120 patients: death in 71, longest follow-up 4 years."

    @property
    def keywords(self) -> dict[str, Any]:
        return {self.keyword: self.answer}


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[Option, ...]  # the likeliest first

    @classmethod
    def of(cls, text: str, keyword: str, answers: Mapping[str, Any], *others: Option) -> Self:
        """`answers` are by their labels."""
        return cls(text, (*(Option(k, keyword, each) for k, each in answers.items()), *others))

    @property
    def keyword(self) -> str:
        return self.options[0].keyword if self.options else "roles"

    def __str__(self) -> str:
        return self.worded(lambda keyword, answer: f"{keyword}={answer!r}")

    def worded(self, write: Callable[[str, Any], str]) -> str:
        """With each answer as `write` spells it, and beneath it what it means."""
        answers = "\n  Or: ".join(
            f"{write(each.keyword, each.answer)}\n    {each.label}. {each.effect}".rstrip()
            for each in self.options
        )
        return f"{self.text} Answer like this: {answers}" if answers else self.text


class OpenQuestions(DataError):
    """The files cannot be read until its one argument, a list of questions, is answered."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.args[0]))
