import pytest

from devtools.tiny_models import save_wan

import comfy.sd  # isort: skip


@pytest.fixture(scope="session")
def wan(tmp_path_factory):
    return comfy.sd.load_diffusion_model(str(save_wan(tmp_path_factory.mktemp("wan") / "wan.safetensors")))
