import pytest

from tests.support.web import web  # noqa: F401


def _with_files(repo):
    def files(contents: dict, asset=None, **settings):
        """The table shop.orders, with these files in its asset's folder."""
        own = {"settings.json": {"type": "files", **(asset or {})}, "orders/settings.json": settings}
        return repo.write({f"integrations/shop/{name}": each for name, each in (own | contents).items()})

    return files


@pytest.fixture
def files(repo):
    return _with_files(repo)


@pytest.fixture
def files_anywhere(any_repo):
    return _with_files(any_repo)
