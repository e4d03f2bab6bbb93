import pytest

from tests.dask.helpers import cluster


@pytest.fixture(scope="session")
def client():
    """Two worker processes."""
    with cluster() as client:
        yield client
