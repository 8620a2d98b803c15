import pytest

import dynpred_core as dp
from tests.transport.sites import site


@pytest.fixture(scope="package")
def home():
    return site(3000, 1)


@pytest.fixture(scope="package")
def developed(home):
    return dp.fit("landmark", home, window=2)
