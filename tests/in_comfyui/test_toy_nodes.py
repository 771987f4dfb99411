import pytest
import torch
from comfy import model_management
from graphs import fbg, node, same, sample, trace

from devtools.in_process import outputs
from devtools.templates import toys


def points(model, distribution, count=1200, only_class=0, **inputs):
    positive, negative, latent = outputs("FBGToyPoints", distribution=distribution, points=count, only_class=only_class)
    return sample(model, latent, **{"positive": positive, "negative": negative, "steps": 40} | inputs)


def test_the_exact_model_samples_its_distribution_through_ksampler():
    leaves, model = outputs("FBGToyDistribution", num_classes=4, max_depth=2)
    _, distance, accuracy, coverage, outliers, wrong = outputs(
        "FBGToyPlot", distribution=leaves, latent=points(model, leaves, cfg=1.0)
    )
    assert (distance < 0.1, accuracy > 0.85, coverage > 0.9, outliers < 0.02, wrong < 0.005) == (True,) * 5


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
    assert good[4] < 0.8 * bad[4]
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


def test_whatever_comes_from_another_distribution_is_refused_by_name():
    (many, model), (few, other_model) = (outputs("FBGToyDistribution", num_classes=count) for count in (8, 2))
    with pytest.raises(ValueError, match="made for Leaves-style 8/3, but positive or negative was not"):
        points(model, few, count=8)
    with pytest.raises(ValueError, match="Weak-Model Guide: weak_model is not for Leaves-style 8/3"):
        node("FBGWeakGuide", model=model, weak_model=other_model)
    with pytest.raises(
        ValueError, match=r"Toy Plot: latent holds points of Leaves-style 2/3, but distribution is .* 8/3"
    ):
        node("FBGToyPlot", distribution=many, latent=points(other_model, few, count=8))
    with pytest.raises(ValueError, match="Toy Plot: latent must come from"):
        node("FBGToyPlot", distribution=few, latent={"samples": torch.zeros(1, 4, 8, 8)})


def test_a_zeroed_negative_is_the_null_class():
    leaves, model = outputs("FBGToyDistribution")
    zeroed = node("ConditioningZeroOut", conditioning=node("FBGToyPoints", distribution=leaves, points=8))
    same(points(model, leaves, count=8, negative=zeroed), points(model, leaves, count=8), 0)


def test_messages_fit_a_toy():
    leaves, model = outputs("FBGToyDistribution")
    with pytest.raises(ValueError, match=r"weak_model is the same as model\. Connect it to the weak_model output"):
        node("FBGWeakGuide", model=model, weak_model=model)
    with pytest.raises(ValueError, match=r"Toy Plot: colour_by is guidance, .* Set colour_by to class\.$"):
        node("FBGToyPlot", distribution=leaves, latent=points(model, leaves, count=8), colour_by="guidance")


def test_one_point_is_drawn_without_scores():
    leaves, model = outputs("FBGToyDistribution")
    plot, *scores = outputs("FBGToyPlot", distribution=leaves, latent=points(model, leaves, count=1))
    assert plot.std() > 0.02
    assert torch.tensor(scores).isnan().all()


def test_scoring_the_largest_distribution_can_be_cancelled():
    leaves = node("FBGToyDistribution", num_classes=48, max_depth=5)
    latent = outputs("FBGToyPoints", distribution=leaves, points=20_000)[2]
    model_management.interrupt_current_processing()
    with pytest.raises(model_management.InterruptProcessingException):
        node("FBGToyPlot", distribution=leaves, latent=latent)


def template_scores(name):
    """Runs a template's graph, and gives its three plots' coverage, outliers and wrong_class."""
    results, (template,) = {}, (each for each in toys.templates() if each.name == name)
    for id, entry in template.nodes.items():
        inputs = {key: results[at[0]][at[1]] if isinstance(at, list) else at for key, at in entry["inputs"].items()}
        is_number = entry["class_type"] == "PrimitiveFloat"
        results[id] = [inputs["value"]] if is_number else outputs(entry["class_type"], **inputs)
    return [results[id][3:] for id, entry in template.nodes.items() if entry["class_type"] == "FBGToyPlot"]


def test_the_template_of_many_classes_shows_cfg_parting_them_best():
    unguided, cfg, autoguidance = (wrong for *_, wrong in template_scores("09_leaves"))
    assert unguided > 0.2
    assert cfg < min(unguided, autoguidance) - 0.03


def test_the_template_of_fine_detail_shows_autoguidance_mending_it_where_cfg_loses_it():
    unguided, cfg, autoguidance = template_scores("10_autoguidance")
    assert autoguidance[1] < 0.8 * unguided[1]
    assert cfg[0] + 0.08 < autoguidance[0] > 0.9
