import pytest

from tests.support.server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
