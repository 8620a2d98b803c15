from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dynpred_core.cohort.tidy import as_number_or_category


@pytest.mark.parametrize(
    "values", [(1, 0, pd.NA), (1.0, 0, None), (Decimal(1), Decimal(0), None), (True, False, None)]
)
def test_numbers_held_as_objects_stay_numbers(values):
    column = as_number_or_category(pd.Series(values, dtype=object))
    np.testing.assert_array_equal(column, [1.0, 0.0, np.nan])
