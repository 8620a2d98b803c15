"""Is my data read correctly?"""

from dynpred_core.ui.cohort.examples import example_cards
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import header

header("Cohort", "See how a patient's outlook changes with every visit.")
example_cards(current())
