import comfyui_version
import pytest
import released
from comfy import model_management
from graphs import DATA
from safetensors.torch import load_file

PICTURES = {
    name: picture
    for release in released.RELEASES
    for name, picture in load_file(DATA / "frozen" / f"{release}.safetensors").items()
}


@pytest.mark.parametrize("settings", released.SETTINGS)
def test_settings_saved_with_a_release_draw_what_they_drew(settings):
    # A picture that depends on ComfyUI's own noise or windows is stored for each version, and holds on a CPU only.
    version = f" @ {comfyui_version.__version__}" * (model_management.get_torch_device().type == "cpu")
    errors = {}
    for name, draw in released.cases(settings).items():
        expected = PICTURES.get(f"{settings}: {name}", PICTURES.get(f"{settings}: {name}{version}"))
        if expected is not None:
            errors[name] = ((released.flat(draw()) - expected).norm() / expected.norm()).item()
    assert len(errors) > 40
    assert {name: error for name, error in errors.items() if not error < 1e-3} == {}
