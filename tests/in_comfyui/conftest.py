import re

import pytest

from devtools.tiny_models import save_wan

import comfy.sd  # isort: skip

FAILED = re.compile("failed (beside|on one pass)")


@pytest.fixture(scope="session")
def wan(tmp_path_factory):
    return comfy.sd.load_diffusion_model(str(save_wan(tmp_path_factory.mktemp("wan") / "wan.safetensors")))


@pytest.fixture(autouse=True)
def no_hidden_failure(request, caplog):
    """The pack answers an error of its own with stock's picture, which must not let a test pass by accident."""
    yield
    failures = [record.getMessage() for record in caplog.get_records("call") if FAILED.search(record.getMessage())]
    assert bool(failures) <= bool(request.node.get_closest_marker("recovers")), failures
