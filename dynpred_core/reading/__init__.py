"""Reading users' files: text, then tables, then a layout of roles, then a cohort.

`docs/input-files.md` states the rules.
"""

from dynpred_core.reading.answers import Answers
from dynpred_core.reading.doubts import Question
from dynpred_core.reading.layout import Layout
from dynpred_core.reading.upload import Upload, guess_layout, read_cohort

__all__ = ["Answers", "Layout", "Question", "Upload", "guess_layout", "read_cohort"]
