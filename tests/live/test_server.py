import json
import re
import shutil
import time

import numpy as np
import pytest

from devtools.graph import Graph
from devtools.server import WorkflowError


class DemoGraph(Graph):
    def __init__(self):
        super().__init__()
        self.loader = self.add("FBGDemoLoader")
        self.model = self.add("FBGAuto", model=self.loader)
        texts = {"positive": "red sneaker on blue", "negative": ""}
        self.inputs = {
            side: self.add("CLIPTextEncode", clip=self.loader.out(1), text=text) for side, text in texts.items()
        }
        self.inputs |= {"latent_image": self.add("EmptyLatentImage", width=256, height=256), "steps": 8, "cfg": 4.0}

    def sample(self, model=None, **inputs):
        return self.add("KSampler", model=model or self.model, **self.inputs | {"scheduler": "simple"} | inputs)


def watch(graph, sampler):
    return graph.add("PreviewAny", source=graph.add("FBGTracer", latent=sampler).out(3)).id


def traces(result, node):
    return [json.loads(text) for text in result.outputs[node]["text"]]


def one_trace(server, **inputs):
    graph = DemoGraph()
    node = watch(graph, graph.sample(**inputs))
    return traces(server.run(graph), node)[0]


def test_the_tracer_shows_its_plot_and_nothing_is_left_on_the_sampler(server):
    graph = DemoGraph()
    sampler = graph.sample(seed=1)
    tracer = graph.add("FBGTracer", latent=sampler)
    result = server.run(graph)
    assert result.texts == []
    (file,) = result.outputs[tracer.id]["images"]
    assert server.get(f"/view?type=temp&filename={file['filename']}").content.startswith(b"\x89PNG")


def test_an_unchanged_graph_does_not_sample_again_and_a_new_tracer_finds_its_run(server):
    graph = DemoGraph()
    sampler = graph.sample(seed=2)
    first = watch(graph, sampler)
    before = server.run(graph)
    assert before.data("progress")
    assert not server.run(graph).data("progress")
    second = graph.add("PreviewAny", source=graph.add("FBGTracer", latent=sampler, label="again").out(3)).id
    after = server.run(graph)
    assert not after.data("progress")
    assert traces(after, second) == traces(before, first)


def test_two_samplers_on_one_model_each_show_their_own_run(server):
    graph = DemoGraph()
    first = graph.sample(seed=3)
    nodes = [watch(graph, first), watch(graph, graph.sample(latent_image=first, steps=5, denoise=0.5))]
    result = server.run(graph)
    assert [len(traces(result, node)[0]["sigmas"]) for node in nodes] == [8, 5]


def test_a_list_of_seeds_gives_a_trace_each(server):
    graph = DemoGraph()
    node = watch(graph, graph.sample(seed=graph.add("SeedList")))
    a, b, a_again = traces(server.run(graph), node)
    assert a == a_again != b


@pytest.mark.parametrize("fail", [True, False], ids=["error", "cancel"])
def test_after_a_broken_run_the_next_equals_another_servers(server, archive_server, fail):
    graph = DemoGraph()
    watch(graph, graph.sample(graph.add("Trouble", model=graph.model, fail=fail), steps=40))
    if fail:
        with pytest.raises(WorkflowError, match="out of luck"):
            server.run(graph)
    else:
        result = server.run(graph, lambda event: event["type"] == "progress" and server.post("/interrupt", {}))
        assert result.data("execution_interrupted")
    inputs = {"seed": 4 + fail, "denoise": 0.2}
    assert one_trace(server, **inputs) == one_trace(archive_server, **inputs)


def test_bypassing_the_node_afterwards_gives_stock(server):
    def stock(denoise):
        graph = DemoGraph()
        # Every denoise above 0.9999 is the same run, but not the same cache key.
        node = graph.add("Numbers", latent=graph.sample(graph.loader, seed=6, denoise=denoise)).id
        return server.run(graph).outputs[node]

    before = stock(1.0)
    one_trace(server, seed=6)
    assert stock(0.99999) == before


def test_a_tracer_with_nothing_to_show_never_costs_a_picture(server):
    graph = DemoGraph()
    plain, guided = graph.sample(graph.loader, seed=7), graph.sample(seed=7)
    idle = graph.sample(latent_image=graph.add("LatentMultiply", samples=plain, multiplier=0.5), denoise=0.0)
    tracers = [
        graph.add("FBGTracer", latent=plain),
        graph.add("FBGTracer", latent=idle),
        graph.add("FBGTracer", latent=guided, compare=plain),
        graph.add("FBGTracer", latent=guided, save=True, filename_prefix="../outside"),
    ]
    pictures = [graph.add("VAEDecode", samples=each, vae=graph.loader.out(2)) for each in (plain, idle, guided)]
    shown = [*tracers, *(graph.add("SaveImage", images=picture) for picture in pictures)]
    outputs = server.run(graph).outputs
    assert [len(outputs[node.id]["images"]) for node in shown] == [1] * 7


def test_a_plain_sampler_on_compare_is_shown_at_its_cfg(server):
    graph = DemoGraph()
    plain = graph.sample(graph.loader, seed=8, cfg=graph.add("PrimitiveFloat", value=6.5))
    tracer = graph.add("FBGTracer", latent=graph.sample(seed=8), compare=plain)
    (said,) = server.run(graph).outputs[tracer.id]["text"]
    assert re.search(r"\nplain CFG 6.5: .* differs from the first by \d+%, and has 1\.\d\d times the contrast", said)


def test_a_plain_sampler_with_another_seed_is_not_compared(server):
    graph = DemoGraph()
    plain = graph.sample(graph.loader, seed=graph.add("PrimitiveInt", value=9))
    tracer = graph.add("FBGTracer", latent=graph.sample(seed=8), compare=plain)
    (said,) = server.run(graph).outputs[tracer.id]["text"]
    assert ("Its seed is 9 where the first has 8" in said, "differs from the first" in said) == (True, False)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("FBGInterval", {"start": 0.6, "end": 0.35}, "LIG Interval: end is 0.35. Set it to a percent above start"),
        ("FBGInterval", {"unit": "sigma"}, "LIG Interval: start is 0.15. Set it to a sigma above end"),
        ("FBGWeakGuide", {"weak_cfg": 0.5}, "Weak-Model Guide: weak_cfg is 0.5. Set it to 0"),
    ],
)
def test_a_wrong_setting_is_refused_at_validation_and_the_rest_runs(server, kind, settings, message):
    graph = DemoGraph()
    wrong = graph.add(kind, model=graph.loader, **settings, **{"weak_model": graph.loader} if "Weak" in kind else {})
    graph.add("FBGTracer", latent=graph.sample(wrong))
    wired = graph.add("FBGInterval", model=graph.loader, end=graph.add("PrimitiveFloat", value=0.5))
    sound = graph.add("FBGTracer", latent=graph.sample(wired), label=message)  # so that it is not cached
    answer = server.post("/prompt", {"prompt": server.filled(graph)}).json()
    assert list(answer["node_errors"]) == [wrong.id]
    assert message in answer["node_errors"][wrong.id]["errors"][0]["details"]
    while not (history := server.get(f"/history/{answer['prompt_id']}").json()):
        time.sleep(0.05)
    assert list(history[answer["prompt_id"]]["outputs"]) == [sound.id]


def test_the_runs_inside_an_upscaler_are_plotted_while_its_image_lasts(server):
    def run(guided, label):
        graph = DemoGraph()
        sides = {side: graph.inputs[side] for side in ("positive", "negative")}
        upscaler = graph.add("TiledUpscaler", model=graph.model if guided else graph.loader, seed=9, **sides)
        tracer = graph.add("FBGTracer", image=graph.add("ImageInvert", image=upscaler), label=label)
        shown = graph.add("PreviewAny", source=tracer.out(3))
        result = server.run(graph)
        return traces(result, shown.id)[0], result.outputs[tracer.id]["text"][0]

    trace, _ = run(True, "first")
    assert (len(trace["samples"]), len(trace["sigmas"])) == (3, 6)
    assert (server.base / "server.log").read_text("utf-8", "replace").count("Guidance, 6 steps: Mean scale") >= 3
    assert run(True, "from the cache")[0] == trace
    assert "There is no trace for image" in run(False, "bypassed")[1]


def test_without_a_cache_a_split_run_still_joins(archive_server):
    graph = DemoGraph()
    model = graph.add("FBGAuto", model=graph.loader, save_passes=False)
    inputs = graph.inputs | {"model": model, "scheduler": "simple"}
    half = graph.add("KSamplerAdvanced", end_at_step=4, return_with_leftover_noise="enable", **inputs)
    node = watch(
        graph, graph.add("KSamplerAdvanced", add_noise="disable", start_at_step=4, **inputs | {"latent_image": half})
    )
    uncut = watch(graph, graph.sample(model))
    result = archive_server.run(graph)
    (split,), (whole,) = traces(result, node), traces(result, uncut)
    assert split["samples"][0]["scale"] == pytest.approx(whole["samples"][0]["scale"], rel=1e-3)


def test_an_impossible_setting_stops_before_any_step(server):
    graph, events = DemoGraph(), []
    watch(graph, graph.sample(graph.add("FBGInterval", model=graph.model, start=0.8, end=0.2)))
    with pytest.raises(WorkflowError, match=r"LIG Interval: end is 0\.2"):
        server.run(graph, events.append)
    assert "progress" not in [event["type"] for event in events]


def wan_graph():
    graph = Graph()
    inputs = {
        "positive": graph.add("WanPrompt", seed=1),
        "negative": graph.add("WanPrompt", seed=2),
        "scheduler": "simple",
    }
    return graph, inputs | {"latent_image": graph.add("EmptyHunyuanLatentVideo", width=64, height=64, length=9)}


def test_wan_through_the_stock_loader_and_two_samplers(server):
    graph, inputs = wan_graph()
    halves = {
        "high": {"end_at_step": 10, "return_with_leftover_noise": "enable"},
        "low": {"start_at_step": 10, "add_noise": "disable"},
    }
    for name, half in halves.items():
        model = graph.add("ModelSamplingSD3", model=graph.add("UNETLoader", unet_name=f"{name}.safetensors"), shift=8.0)
        model = graph.add("FBGAuto", model=model)
        inputs["latent_image"] = graph.add("KSamplerAdvanced", model=model, cfg=3.5, **inputs | half)
    node = watch(graph, inputs["latent_image"])
    (trace,) = traces(server.run(graph), node)
    assert [sampler["first_step"] for sampler in trace["samplers"]] == [0, 10]
    assert trace["percent"] == pytest.approx(np.arange(20) / 20, abs=1e-3)
    assert (trace["model_passes"], trace["notes"]) == (27, [])
    assert np.std(trace["samples"][0]["scale"]) > 0.1


def test_a_copy_of_the_file_mends_a_weak_model_that_a_second_loader_does_not(server):
    def run(weak_file):
        graph, inputs = wan_graph()
        main = graph.add("UNETLoader", unet_name="high.safetensors")
        weak = graph.add("WeightShift", model=graph.add("UNETLoader", unet_name=weak_file))
        runs = [(main, 1.0), (weak, 1.0), (graph.add("FBGWeakGuide", model=main, weak_model=weak), 2.0)]
        nodes = [
            graph.add("Numbers", latent=graph.add("KSampler", model=model, cfg=cfg, steps=1, **inputs))
            for model, cfg in runs
        ]
        outputs = server.run(graph).outputs
        return [np.array(outputs[node.id]["values"]) for node in nodes]

    folder = server.base / "models" / "diffusion_models"
    shutil.copy(folder / "high.safetensors", folder / "copy.safetensors")
    main, weak, guided = run("copy.safetensors")
    assert np.abs(main - weak).mean() > 0.1
    assert guided == pytest.approx(2 * main - weak, abs=1e-3)
    with pytest.raises(WorkflowError, match="copy the file under another name"):
        run("high.safetensors")


def test_training_reports_progress_and_can_be_cancelled(server):
    graph = Graph()
    graph.add(
        "PreviewAny", source=graph.add("FBGToyTrain", distribution=graph.add("FBGToyDistribution"), iterations=131_072)
    )
    result = server.run(graph, lambda event: event["type"] == "progress" and server.post("/interrupt", {}))
    assert result.data("execution_interrupted")
