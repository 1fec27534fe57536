import pytest

from tests.support.dashboards import SALES


@pytest.fixture
def sales(any_repo):
    any_repo.csv("shop.sales", SALES).build()
    return any_repo
