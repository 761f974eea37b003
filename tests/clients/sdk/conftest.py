import pytest
from hutch import Sandbox


@pytest.fixture(scope="module")
def box():
    with Sandbox.create() as shared:
        yield shared
