import pytest
import torch
from comfy import model_management
from graphs import fbg, node, sample, trace

from devtools.in_process import outputs


def points(model, distribution, count=1200, only_class=0, **inputs):
    positive, negative, latent = outputs("FBGToyPoints", distribution=distribution, points=count, only_class=only_class)
    return sample(model, latent, **{"positive": positive, "negative": negative, "steps": 40} | inputs)


def test_the_exact_model_samples_its_distribution_through_ksampler():
    leaves, model = outputs("FBGToyDistribution", num_classes=4, max_depth=2)
    _, distance, accuracy, coverage, outliers = outputs(
        "FBGToyPlot", distribution=leaves, latent=points(model, leaves, cfg=1.0)
    )
    assert (distance < 0.06, accuracy > 0.85, coverage > 0.9, outliers < 0.02) == (True,) * 4


def test_cfg_drifts_on_two_gaussians_and_fbg_drifts_less():
    pair, model = outputs("FBGToyDistribution", shape="two gaussians")
    plain, cfg, feedback = (
        points(patched, pair, only_class=2, cfg=scale)["samples"][:, 0].mean().item()
        for patched, scale in ((model, 1.0), (model, 4.0), (fbg(model, base_cfg=1.0), 4.0))
    )
    assert plain == pytest.approx(2, abs=0.06)
    assert feedback < 2.3 < 2.5 < cfg


def test_training_learns_and_the_weak_model_guides():
    leaves, _ = outputs("FBGToyDistribution", num_classes=6, max_depth=1)
    state = torch.get_rng_state()
    model, weak = outputs("FBGToyTrain", distribution=leaves, iterations=400, weak_iterations=40)
    assert torch.equal(state, torch.get_rng_state())
    good, bad = (outputs("FBGToyPlot", distribution=leaves, latent=points(m, leaves, cfg=1.0)) for m in (model, weak))
    assert good[4] < bad[4] / 2
    result = points(fbg(node("FBGWeakGuide", model=model, weak_model=weak), typical_gap=0.3), leaves, cfg=2.0)
    assert trace(result).scales.mean(axis=0).std() > 0.01
    assert node("FBGToyPlot", distribution=leaves, latent=result, colour_by="guidance", label="$x").std() > 0.05


def test_training_can_be_cancelled():
    tree, _ = outputs("FBGToyDistribution", shape="tree")
    model_management.interrupt_current_processing()
    with pytest.raises(model_management.InterruptProcessingException):
        outputs("FBGToyTrain", distribution=tree, iterations=131_072)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("FBGToyDistribution", "num_classes", 49), ("FBGToyDistribution", "max_depth", 40),
        ("FBGToyDistribution", "shape", "ring"), ("FBGToyTrain", "iterations", 10**9),
        ("FBGToyTrain", "weak_width", 10**6), ("FBGToyTrain", "loss", "other"), ("FBGToyPoints", "points", 10**9),
        ("FBGToyPoints", "only_class", 5),
    ],
)  # fmt: skip
def test_limits_are_refused_by_name(kind, name, value):
    others = {} if kind == "FBGToyDistribution" else {"distribution": node("FBGToyDistribution")}
    with pytest.raises(ValueError, match=rf"Toy.*: {name} is .* Set it to"):
        node(kind, **others, **{name: value})


def test_mismatched_wiring_is_explained():
    (few, model), (many, _) = (outputs("FBGToyDistribution", num_classes=count) for count in (2, 8))
    with pytest.raises(ValueError, match="same Toy Distribution"):
        points(model, many, count=8)
    with pytest.raises(ValueError, match="Toy Plot: latent must come from"):
        node("FBGToyPlot", distribution=few, latent={"samples": torch.zeros(1, 4, 8, 8)})
    with pytest.raises(ValueError, match="Toy Plot: There is no trace"):
        node("FBGToyPlot", distribution=few, latent=points(model, few, count=8), colour_by="guidance")
