import csv
import io
import re
import sys
from functools import partial
from pathlib import Path

import folder_paths
import pytest
import torch
from comfy.patcher_extension import WrappersMP
from fontTools.ttLib import TTFont
from graphs import (
    NEGATIVE,
    auto,
    custom,
    empty,
    fbg,
    first_half,
    fixed,
    held,
    lively,
    node,
    sample,
    second_half,
    steady,
    strict_json,
    trace,
)
from matplotlib.font_manager import findfont, fontManager

from devtools.in_process import outputs, pack_module

LIMITED = node("ConditioningSetTimestepRange", conditioning=NEGATIVE, start=0.0, end=0.5)


def summary(latent):
    return pack_module("fbg.summary").summarise(trace(latent))


def test_outputs_follow_the_contract():
    result = sample(fbg(lively(), base_cfg=1.0, pi=0.99), empty(2, 4, 8, 8), steps=12)
    plot, scales, gap, text, table, said = outputs("FBGTracer", latent=result)
    content, rows = strict_json(text), list(csv.DictReader(io.StringIO(table)))
    assert (plot.ndim, plot.shape[-1], plot.max() <= 1) == (4, 3, True)
    assert content["format"] == 1
    lists = [content[key] for key in ("sigmas", "percent", "ceiling", "in_interval", "skipped", "negative")]
    lists += [image[key] for image in content["samples"] for key in ("scale", "log_posterior", "gap", "lead")]
    assert [len(values) for values in lists] == [12] * 14
    assert scales == pytest.approx(
        [(a + b) / 2 for a, b in zip(*(s["scale"] for s in content["samples"]), strict=True)]
    )
    assert [float(row["scale"]) for row in rows] == [value for image in content["samples"] for value in image["scale"]]
    assert (content["samples"][0]["gap"][0], rows[0]["gap"]) == (None, "")
    assert 0.005 < gap < 0.05
    assert f"Saved {content['saved_passes']} of 48 model passes ({content['saved_passes'] / 48:.0%})" in said


@pytest.mark.parametrize("name", ["latent", "compare"])
@pytest.mark.parametrize(
    "untraced",
    [
        lambda: sample(steady(0.0777)),
        lambda: sample(fbg(steady()), {"samples": torch.full((1, 4, 8, 8), 0.3)}, denoise=0.0),
        lambda: {"samples": "another pack's idea of a latent"},
    ],
    ids=["bypassed", "denoise-0", "not-a-tensor"],
)
def test_without_a_trace_it_gives_its_outputs_and_says_what_to_connect(name, untraced, caplog):
    plot, scales, _, text, table, said = outputs("FBGTracer", **{"latent": sample(fbg(steady())), name: untraced()})
    assert re.search(f"There is no trace for {name}.* Connect it ", said)
    assert f"no trace for {name}" in caplog.text
    assert len(scales) == len(strict_json(text)["sigmas"]) == table.count("\n") - 1 == (20 if name == "compare" else 0)
    assert plot.std() > 0.05


def test_a_plain_inpainting_is_not_taken_for_a_guided_one():
    mask = torch.zeros(1024, 1024)
    mask[640:896, 384:640] = 1
    picture = {"samples": torch.randn(2, 16, 128, 128, generator=torch.manual_seed(0))}
    latent = node("SetLatentNoiseMask", samples=picture, mask=mask)
    guided, plain = (sample(model, latent, steps=3) for model in (auto(steady(0.3)), steady(0.3)))
    assert len(trace({"samples": guided["samples"].clone()}).scales) == 3
    edited = guided["samples"].clone()
    edited[1, 5, 7, 9] += 0.1
    assert [len(trace(each, True).scales) for each in (plain, {"samples": edited})] == [0, 0]


@pytest.mark.parametrize(
    ("settings", "cfg"), [({"strength": 0.0}, 1.0), ({"strength": 1e6, "save_passes": False}, 7.0)], ids=str
)
def test_a_plain_sampler_that_draws_the_very_same_has_no_trace(settings, cfg):
    guided, plain = sample(auto(lively(), **settings)), sample(lively(), cfg=cfg)
    assert torch.equal(guided["samples"], plain["samples"])
    assert [len(trace(*each).scales) for each in [(guided,), (plain,), (plain, False), (plain, True)]] == [20, 0, 0, 20]


@pytest.mark.parametrize(("link", "expected"), [("guided", True), ("copy", True), ("plain", False), ("loaded", None)])
def test_the_graph_tells_whether_the_nearest_sampler_is_guided(link, expected):
    inputs = {
        "loader": {}, "FBGAuto": {"model": ["loader", 0]}, "guider": {"model": ["FBGAuto", 0]},
        "guided": {"guider": ["guider", 0]}, "copy": {"samples": ["guided", 1]}, "loaded": {"latent": "a.latent"},
        "plain": {"model": ["loader", 0], "latent_image": ["guided", 0]},
    }  # fmt: skip
    prompt = {name: {"class_type": name, "inputs": each} for name, each in inputs.items()}
    assert pack_module("nodes.host.graph").is_guided(prompt, [link, 0]) is expected


def test_a_wrapper_that_edits_the_result_does_not_hide_the_trace():
    def extend(executor, *args, **kwargs):
        return executor(*args, **kwargs).roll(1, -1) + 1

    def extended(model):
        model = model.clone()
        model.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, "extend", extend)
        return model

    for model in (fbg(extended(lively())), extended(fbg(lively()))):
        assert len(trace({"samples": sample(model)["samples"].clone()}).scales) == 20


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


@pytest.mark.parametrize("gap", [0.09, 0.004])
def test_the_gap_that_it_prints_calibrates_the_model(gap):
    model = steady(gap, "flow")
    assert f"Measured gap {gap:.4f}." in summary(sample(fbg(model)))
    calibrated = sample(fbg(model, typical_gap=trace(sample(fbg(model))).gap))
    assert trace(calibrated).scales == pytest.approx(trace(sample(fbg(steady(0.016, "flow")))).scales, rel=1e-2)


@pytest.mark.parametrize(
    ("patch", "inputs", "expected"),
    [
        (fbg, {"cfg": 1.0}, "Apply FBG did nothing in a sampler at cfg 1"),
        (partial(fbg, base_cfg=8), {}, "Apply FBG has no room for feedback. Set base_cfg below"),
        (partial(fbg, skip_below=8), {}, "Apply FBG guides no step, since skip_below is above"),
        (partial(fbg, end_percent=0.5), {"denoise": 0.3}, "Apply FBG guides no step, since this run begins at 0.70"),
        (fbg, {"negative": LIMITED}, "Apply FBG guides only while the negative prompt is active"),
        (lambda model: node("FBGInterval", model=model), {"cfg": 1.0}, "LIG Interval did nothing"),
        (
            lambda model: node("FBGWeakGuide", model=model, weak_model=steady(kind="flow"), start_percent=1.0),
            {},
            "Weak-Model Guide never ran its weak model",
        ),
    ],
)
def test_where_a_node_cannot_act_the_log_and_the_summary_name_it(patch, inputs, expected, caplog):
    result = sample(patch(steady(0.016, "flow")), **inputs)
    assert expected in summary(result)
    assert expected in caplog.text
    assert len(trace(result).notes) == 1


def test_saves_numbered_files_only_when_asked():
    result, folder = sample(fbg(lively())), Path(folder_paths.get_output_directory(), "runs é")
    node("FBGTracer", latent=result, filename_prefix="runs é/a")
    assert not folder.exists()
    for _ in range(2):
        _, _, _, text, table, said = outputs("FBGTracer", latent=result, save=True, filename_prefix="runs é/a")
    assert sorted(path.name for path in folder.iterdir()) == [
        f"a_0000{n}_.{e}" for n in (1, 2) for e in ("csv", "json")
    ]
    assert [(folder / f"a_00002_.{extension}").read_text() for extension in ("json", "csv")] == [text, table]
    assert "Wrote runs é/a_00002_.json and runs é/a_00002_.csv in the output folder." in said


@pytest.mark.parametrize(("prefix", "folder"), [("traces/", "traces"), ("", ""), ("dots/.", "")])
def test_a_prefix_without_a_name_saves_a_new_pair_each_time(prefix, folder):
    result, folder = sample(fbg(lively())), Path(folder_paths.get_output_directory(), folder)
    before = set(folder.glob("*_.*"))
    for _ in range(2):
        assert "cannot" not in outputs("FBGTracer", latent=result, save=True, filename_prefix=prefix)[5]
    assert sorted(path.suffix for path in set(folder.glob("*_.*")) - before) == [".csv", ".csv", ".json", ".json"]


@pytest.mark.parametrize("prefix", ["../outside", "a\0b", "x" * 400])
def test_a_refused_prefix_is_reported_and_nothing_is_saved_outside(prefix):
    said = outputs("FBGTracer", latent=sample(fbg(lively())), save=True, filename_prefix=prefix)[5]
    assert "Posterior Tracer cannot save under filename_prefix" in said
    assert not list(Path(folder_paths.get_output_directory()).parent.glob("outside*"))


def test_without_matplotlib_it_gives_its_outputs_and_says_what_to_install(monkeypatch):
    ours = {pack_module(name).__name__ for name in ("fbg.canvas", "fbg.plot")}
    for name in ours:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    plot, scales, *_, said = outputs("FBGTracer", latent=sample(fbg(lively())))
    assert re.search(r"Mean scale .*\nPosterior Tracer .* pip install --upgrade matplotlib", said)
    assert (plot.ndim, plot.shape[-1], plot.std() > 0.05, len(scales)) == (4, 3, True, 20)


def test_the_summary_says_what_was_saved_and_where_guidance_was_held_back(caplog):
    with caplog.at_level("INFO"):
        result = sample(auto(fixed(0.01)), cfg=7.0)
    # The last step has a push of 0.05 / 0.01, and nothing left to lead.
    saved = "Saved 13 of 40 model passes (32%), with the negative estimated in 13 steps."
    assert summary(result).split(". ", 1)[1] == (
        f"{saved} Guidance was held back in step 20, as low as 6.0 where cfg is 7. Full cfg in steps 1 to 19. "
        "Mean scale 6.95. Measured gap 0.0100."
    )
    assert caplog.messages[-1] == f"Feedback Guidance, 20 steps: Mean scale 6.95. {saved}"


def lig(model, start, end):
    return node("FBGInterval", model=model, start=start, end=end)


@pytest.mark.parametrize(
    ("patch", "inputs", "opening"),
    [
        (partial(auto, strength=0.05), {}, "Guidance is nearly off, so the prompt may be missed: raise strength."),
        (partial(auto, strength=0.0), {}, "Guidance is off, since strength is 0, so the prompt may be missed: raise"),
        (partial(auto, strength=100.0), {"cfg": 2.0}, "Nothing was held back, so this pushed as hard as plain CFG"),
        (partial(auto, strength=100.0), {}, "Almost nothing was held back, so this pushed nearly as hard"),
        (auto, {}, "% of the cfg's push was held back or given more gently: raise strength to follow the prompt more"),
        (partial(held, scale=4.0), {}, "50% of the cfg's push was held back: raise strength"),
        (partial(lig, start=0.5, end=1.0), {}, "50% of the cfg's push was held back: widen LIG Interval to follow"),
        (auto, {"cfg": 1.0}, "Feedback Guidance did nothing in a sampler at cfg 1"),
        (partial(lig, start=0.51, end=0.52), {}, "LIG Interval covers none of the steps."),
        (lambda model: lig(fbg(model, end_percent=0.3), 0.5, 0.9), {"cfg": 1.05}, "Apply FBG guides no step"),
        (
            lambda model: lig(node("FBGApply", model=model, end_percent=0.3), 0.5, 0.9), {},
            "No step was guided, since none within LIG Interval could be: raise end_percent",
        ),
    ],
)  # fmt: skip
def test_the_first_sentence_says_what_happened_and_what_to_change(patch, inputs, opening):
    assert opening in summary(sample(patch(steady(0.04, "flow")), **inputs)).split(". ")[0] + "."


def test_a_first_sampler_that_its_interval_misses_says_so():
    said = summary(first_half(lig(steady(kind="flow"), 0.6, 0.9)))
    assert said.startswith("No step was guided, since LIG Interval covers none of them")


def test_save_without_a_trace_says_that_it_saved_nothing():
    assert "It saved no files" in outputs("FBGTracer", latent=sample(steady(0.0778)), save=True)[5]


def test_the_plot_does_not_repeat_the_text():
    result = sample(auto(lively()))
    assert node("FBGTracer", latent=result).shape == node("FBGTracer", latent=sample(auto(lively()), cfg=1.0)).shape


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_label_is_drawn_with_any_font_that_has_it_and_is_always_right_in_the_text(tmp_path, monkeypatch):
    def legend():
        canvas._family_with.cache_clear()
        figure = pack_module("fbg.plot").plot([(label, trace(result)), ("b", trace(result))], summary=False)
        canvas.image(figure)  # a missing glyph would warn
        return figure.legends[0].get_texts()[0].get_text()

    canvas, label, result = pack_module("fbg.canvas"), "猫 1", sample(auto(lively()), steps=3)
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if "matplotlib" in font.fname])
    assert legend() == "run 1"
    assert outputs("FBGTracer", latent=result, compare=result, label=label)[5].startswith(f"{label}: ")
    font = TTFont(findfont("DejaVu Serif"))
    for table in font["cmap"].tables:
        table.cmap |= {ord("猫"): "A"} if table.isUnicode() else {}
    for name in (name for name in font["name"].names if name.nameID in (1, 4, 6, 16)):
        name.string = "Unheard"
    font.save(tmp_path / "unheard.ttf")
    fontManager.addfont(tmp_path / "unheard.ttf")
    assert legend() == label
    canvas._family_with.cache_clear()


@pytest.mark.parametrize("patch", [auto, fbg])
@pytest.mark.parametrize("inputs", [{}, {"denoise": 0.4}, {"scheduler": "ddim_uniform"}], ids=str)
def test_an_ordinary_run_gets_no_note_and_no_advice(patch, inputs):
    result = sample(patch(steady(0.032)), {"samples": torch.ones(1, 4, 8, 8)}, **inputs)
    assert summary(result).endswith("Measured gap 0.0320.")


def test_the_plot_shows_the_lead_and_tells_the_three_kinds_of_step_apart():
    result = trace(sample(node("FBGApply", model=steady(kind="flow"), end_percent=0.7)))
    figure = pack_module("fbg.plot").plot([("", result)])
    band, *strips = figure.axes[0].collections
    bars = [[path.vertices[0, 0] + 0.5 for path in bar.get_paths()] for bar in strips]
    assert bars == [[1, 3, 5, 7, 10, 13], [2, 4, 6, 8, 11, 14], [15]]
    edges = sorted(height for step, height in band.get_paths()[0].vertices if step == 5)
    assert edges == pytest.approx([result.scales[4, 0] - result.leads[4, 0], result.scales[4, 0]])
    names = [text.get_text() for text in figure.legends[0].get_texts()]
    assert names[1:] == ["lead", "sampler's cfg", "negative measured", "negative estimated", "unguided"]


def test_the_lead_is_the_last_key_and_column():
    result = sample(auto(lively()), empty(2, 4, 8, 8))
    *_, text, table, _ = outputs("FBGTracer", latent=result)
    assert table.startswith("image,step,sigma,percent,ceiling,scale,log_posterior,gap,negative,lead\n")
    leads = [image["lead"] for image in strict_json(text)["samples"]]
    assert [float(row["lead"]) for row in csv.DictReader(io.StringIO(table))] == leads[0] + leads[1]
    assert leads == trace(result).leads.T.tolist()
    assert max(leads[0]) > 1
