import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def missing():
    """Skips a test for want of a system package, except in CI, which installs them all."""
    return pytest.fail if os.environ.get("CI") else pytest.skip
