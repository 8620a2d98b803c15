import numpy as np
from numpy.testing import assert_array_equal

from dynpred_core.charts import theme
from dynpred_core.models.registry import KINDS


def test_each_kind_has_its_own_colour():
    assert len({theme.kind_colour(kind) for kind in KINDS}) == len(KINDS)


def test_a_stepped_band_holds_each_value_until_the_next_time():
    band = theme.band([0, 1, 3], [5, 4, 2], [9, 8, 7], theme.BLUE, steps=True)
    assert_array_equal(band.x, [0, 1, 1, 3, 3, 3, 3, 1, 1, 0])
    assert_array_equal(band.y, [9, 9, 8, 8, 7, 2, 4, 4, 5, 5])


def test_paths_break_between_owners():
    paths = theme.paths(["a", "a", "b"], [0, 1, 0], [5, 6, 7], theme.BLUE)
    assert_array_equal(paths.y, [5, 6, np.nan, 7])


def test_text_has_no_tags_hover_fields_or_tex():
    assert theme.plain("<b>%{y} $x$") == "&lt;b&gt;%&#123;y} &#36;x&#36;"
