import csv
import io
import sys
from pathlib import Path

import folder_paths
import pytest
from graphs import custom, empty, fbg, first_half, lively, node, sample, second_half, steady, strict_json, trace

from devtools.in_process import outputs, pack_module


def summary(latent):
    return pack_module("fbg.summary").summarise(trace(latent))


def test_outputs_follow_the_contract():
    result = sample(fbg(lively(), base_cfg=1.0, pi=0.99), empty(2, 4, 8, 8), steps=12)
    plot, scales, gap, text, table, said = outputs("FBGTracer", latent=result)
    content, rows = strict_json(text), list(csv.DictReader(io.StringIO(table)))
    assert (plot.ndim, plot.shape[-1], plot.max() <= 1) == (4, 3, True)
    assert content["format"] == 1
    lists = [content[key] for key in ("sigmas", "percent", "ceiling", "in_interval", "skipped")]
    lists += [image[key] for image in content["samples"] for key in ("scale", "log_posterior", "gap")]
    assert [len(values) for values in lists] == [12] * 11
    assert scales == pytest.approx(
        [(a + b) / 2 for a, b in zip(*(s["scale"] for s in content["samples"]), strict=True)]
    )
    assert [float(row["scale"]) for row in rows] == [value for image in content["samples"] for value in image["scale"]]
    assert (content["samples"][0]["gap"][0], rows[0]["gap"]) == (None, "")
    assert 0.005 < gap < 0.05
    assert f"{content['model_passes']} model passes, {content['saved_passes']} saved" in said


@pytest.mark.parametrize("name", ["latent", "compare"])
def test_without_a_trace_it_says_why_and_what_to_connect(name):
    inputs = {"latent": sample(fbg(steady())), name: sample(steady(0.0777))}
    with pytest.raises(ValueError, match=f"Posterior Tracer: there is no trace for {name}.* Connect it .* Apply FBG"):
        node("FBGTracer", **inputs)


@pytest.mark.parametrize(
    "run",
    [
        lambda model: custom(model, [3.0]),
        lambda model: sample(model, steps=1),
        lambda model: sample(model, cfg=1.0),
        lambda model: sample(model, empty(64, 4, 2, 2), steps=200),
        lambda model: second_half(model, first_half(node("FBGInterval", model=model))),
    ],
    ids=["no-steps", "one-step", "cfg-1", "large", "split"],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_draws_any_run_beside_another_under_any_label(run):
    other = sample(node("FBGInterval", model=steady()), steps=4)
    plot = node(
        "FBGTracer", latent=run(fbg(lively())), compare=other, label=r"$\bad{ 50% <b>", compare_label="_x\n" * 99
    )
    assert plot.std() > 0.05


@pytest.mark.parametrize(("gap", "place"), [(0.09, "floor"), (0.004, "ceiling")])
def test_following_its_advice_calibrates_the_model(gap, place):
    model = steady(gap, "flow")
    assert f"sat at the {place}: if this is an ordinary prompt, set typical_gap to {gap:.4f}." in summary(
        sample(fbg(model))
    )
    calibrated = sample(fbg(model, typical_gap=trace(sample(fbg(model))).gap))
    assert trace(calibrated).scales == pytest.approx(trace(sample(fbg(steady(0.016, "flow")))).scales, rel=1e-2)


@pytest.mark.parametrize(
    ("settings", "cfg", "expected"),
    [
        ({}, 1.0, "At cfg 1"),
        ({"strength": 0}, 7.0, "strength is 0"),
        ({"base_cfg": 8}, 7.0, "set base_cfg below"),
        ({"strength": 0.01}, 7.0, "raise strength"),
        ({"strength": 50}, 7.0, "lower strength"),
    ],
)
def test_names_the_knob_to_turn(settings, cfg, expected):
    assert expected in summary(sample(fbg(steady(0.016, "flow"), **settings), cfg=cfg))


def test_saves_numbered_files_only_when_asked():
    result, folder = sample(fbg(lively())), Path(folder_paths.get_output_directory(), "runs é")
    node("FBGTracer", latent=result, filename_prefix="runs é/a")
    assert not folder.exists()
    for _ in range(2):
        _, _, _, text, table, _ = outputs("FBGTracer", latent=result, save=True, filename_prefix="runs é/a")
    assert sorted(path.name for path in folder.iterdir()) == [
        f"a_0000{n}_.{e}" for n in (1, 2) for e in ("csv", "json")
    ]
    assert [(folder / f"a_00002_.{extension}").read_text() for extension in ("json", "csv")] == [text, table]


def test_does_not_save_outside_the_output_folder():
    with pytest.raises(ValueError, match="Posterior Tracer: cannot save under filename_prefix"):
        node("FBGTracer", latent=sample(fbg(lively())), save=True, filename_prefix="../outside")
    assert not list(Path(folder_paths.get_output_directory()).parent.glob("outside*"))


def test_without_matplotlib_it_samples_and_says_what_to_install(monkeypatch):
    ours = {pack_module(name).__name__ for name in ("fbg.canvas", "fbg.plot")}
    for name in ours:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(RuntimeError, match=r"Posterior Tracer .* pip install matplotlib"):
        node("FBGTracer", latent=sample(fbg(lively())))
