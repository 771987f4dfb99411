import numpy as np
import pytest
import torch
from comfy.k_diffusion import sampling
from graphs import custom, empty, gaussian, node, same, trace

import fbg
from devtools.tiny_models import closed_form
from fbg.playground.samplers import flow_times

LAWS = {
    "none": (None, None),
    "automatic": ("FBGApply", fbg.Automatic()),
    "calibrated": ("FBGApply", fbg.Portable(base_cfg=1.0, typical_gap=0.03, skip_below=1.3, end_percent=0.85)),
    "shared": ("FBGApply", fbg.Portable(typical_gap=0.03, share_across_batch=True)),
    "published": ("FBGPaper", fbg.Published(offset=0.3, temperature=2.0)),
}
SHAPE, TIMES = (3, 4, 6, 6), torch.tensor(flow_times(12, 3.0))


def main(x, sigma, prompt):
    unit = x / (1 + sigma**2).sqrt()
    return gaussian(x, sigma) + prompt * sigma.clamp(max=9) * (0.03 + 0.02 * unit[:, :1, :1, :1].tanh()) * unit.cos()


def weaker(x, sigma, prompt):
    return main(x, sigma, 0.4 * prompt).roll(1, 1).lerp(main(x, sigma, 0.4 * prompt), 0.95)


def as_flow(denoise, prompt):
    def denoiser(x, t):
        signal = max(1 - t, 1e-4)
        return denoise(x / signal, torch.tensor(t / signal), prompt)

    return denoiser


@pytest.mark.parametrize("sampler", ["euler", "heun", "dpm_2"])
@pytest.mark.parametrize("weak", [None, fbg.WeakGuide(), fbg.WeakGuide(0.4, 2.5)], ids=["negative", "weak", "both"])
@pytest.mark.parametrize("interval", [None, fbg.Interval("percent", 0.2, 0.7)], ids=["whole", "interval"])
@pytest.mark.parametrize("law", LAWS)
def test_the_library_and_comfyui_give_equal_results(law, interval, weak, sampler):
    kind, feedback = LAWS[law]
    model = node("FBGInterval", model=closed_form(main, "flow"), **vars(interval or fbg.Interval("percent", 0, 1)))
    model = node(kind, model=model, **vars(feedback)) if kind else model
    model = node("FBGWeakGuide", model=model, weak_model=closed_form(weaker, "flow"), **vars(weak)) if weak else model
    expected = custom(model, TIMES, empty(*SHAPE), sampler, cfg=5.0)

    guidance, second = fbg.Guidance(feedback, interval, weak), as_flow(weaker, 1) if weak else None
    guide = fbg.Guide(as_flow(main, 1), as_flow(main, 0), TIMES, fbg.NoiseLevels.flow(3.0), 5.0, guidance, second)
    calls = iter(range(100))
    # Only the published law must be told of Heun's second call, which is at the next step's own sigma.
    marked = (
        (lambda x, t: guide(x, t, trial=next(calls) % 2 == 1)) if (law, sampler) == ("published", "heun") else guide
    )
    x = torch.randn(SHAPE, generator=torch.manual_seed(0))
    x = getattr(sampling, f"sample_{sampler}")(marked, x, TIMES, disable=True)
    result, wanted = guide.finish(x), trace(expected)

    same({"samples": x}, expected, 1e-3)
    for name in ("sigmas", "ceilings", "scales", "gaps"):
        np.testing.assert_allclose(getattr(result, name), getattr(wanted, name), rtol=2e-3, atol=1e-5, err_msg=name)
    for name in ("model_passes", "saved_passes", "negatives"):
        assert getattr(result, name) == getattr(wanted, name)


def test_a_finished_guide_refuses_another_run():
    guide, x = fbg.Guide(gaussian, gaussian, [2.0, 0.0], fbg.NoiseLevels.edm(), 3.0), torch.ones(1, 4)
    guide(x, 2.0)
    assert guide.finish(x) is guide.finish(x)
    with pytest.raises(RuntimeError, match="Make a new Guide"):
        guide(x, 2.0)
