"""Files that are being read, and the user's answers so far."""

from collections.abc import Callable
from typing import Any, cast

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.reading import Answers, Layout, Upload
from dynpred_core.reading.answers import with_proposals
from dynpred_core.reading.layout import address


class Pending:
    """Nothing here touches the loaded cohort. An answer that cannot be used is turned down."""

    def __init__(self, name: str, upload: Upload, saved: Layout | None, answers: Answers) -> None:
        self.name, self.upload, self.saved = name, upload, saved
        self.problem = ""  # with the saved layout, or with the latest answer
        self.revision = 0
        self._cohort: Cohort | None = None
        try:
            self._apply(dict(answers))
        except DataError as error:
            if saved is None:
                raise
            self.saved = None
            self._apply(dict(answers))
            self.problem = f"The saved layout was not used, so check the roles below. {error}"

    def answer(self, keyword: str, value: Any) -> None:
        try:
            self._apply(self._with(keyword, value))
            self.problem = ""
        except DataError as error:
            self.problem = str(error)
        self.revision += 1

    def adder(self, keyword: str, name: str) -> Callable[[Any], None]:
        """What a widget calls to answer for one column."""
        return lambda value: self.add(keyword, {name: value})

    def add(self, keyword: str, entries: dict[str, Any]) -> None:
        self.answer(keyword, self.answers.get(keyword, {}) | entries)

    def cohort(self) -> Cohort:
        if self._cohort is None:
            self._cohort = self.upload.cohort(self.layout)
        return self._cohort

    def _with(self, keyword: str, value: Any) -> dict[str, Any]:
        answers = self.answers | {keyword: value}
        if keyword in ("roles", "levels"):  # answers about what a column no longer is lapse
            given = {k: v for k, v in answers.items() if k not in ("status", "levels", "codes")}
            layout = self.upload.layout(self.saved, **cast(Answers, given))
            levels = layout.levels | answers.get("levels", {})
            still = {
                "status": {address(table.name, k) for table, k, _ in layout.columns("status")},
                "levels": set(layout.levels),
                "codes": {
                    name for name in (*layout.numeric, *layout.levels) if not levels.get(name)
                },
            }
            for kept, names in still.items():
                answers[kept] = {k: each for k, each in answers.get(kept, {}).items() if k in names}
        return answers

    def _apply(self, answers: dict[str, Any]) -> None:
        self.asked = self.upload.layout(self.saved, **cast(Answers, answers))
        self.layout = with_proposals(self.asked)
        self.answers = answers
        self._cohort = None
