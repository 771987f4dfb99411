import io
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from comparing import MARKUP, Demo, wan_video
from PIL import Image
from playwright.sync_api import sync_playwright

from comparison import ChoosePromptNode, Refusal
from comparison.host import schemas_for
from comparison.page import write_page
from comparison.plan import Record
from comparison.prompts import Prompt
from comparison.results import Results, Run
from comparison.sides import SIDES, Settings, make_sides
from devtools.browser import find_chromium
from devtools.compare.__main__ import main
from devtools.compare.connection import RemoteHost
from devtools.environment import ROOT
from devtools.graph import Graph

TEMPLATES = json.loads((ROOT / "tests/data/frozen/0.1.0.json").read_text("utf-8"))


@pytest.fixture
def command(server, tmp_path):
    """Writes the two files, and gives the words that compare them."""

    def words(workflow, prompts="red sneaker on blue", *options):
        content = server.filled(workflow) if isinstance(workflow, Graph) else workflow
        (tmp_path / "flow.json").write_text(json.dumps(content), "utf-8-sig")
        (tmp_path / "prompts.txt").write_text(prompts, "utf-16")
        files = [str(tmp_path / "flow.json"), f"--prompts={tmp_path / 'prompts.txt'}", f"--output={tmp_path / 'out'}"]
        return [*files, f"--server={server.url}/", "--seeds=1", *options]

    return words


def runs(tmp_path):
    """From the fewest passes to the most, so plain CFG comes last."""
    found = (Run(**json.loads(path.read_bytes())) for path in tmp_path.glob("out/runs/*.json"))
    return sorted((run for run in found if not run.error), key=lambda run: run.passes)


def graphs(server, workflow, *prompt_nodes):
    nodes = server.filled(workflow) if isinstance(workflow, Graph) else workflow
    sides = make_sides(nodes, schemas_for(RemoteHost(server.url), nodes), Settings(), list(prompt_nodes))
    return [sides.graph(side, "new", 77) for side in SIDES]


def inputs(nodes, kind):
    return [node["inputs"] for node in nodes.values() if node["class_type"] == kind]


def test_the_demo_model_is_compared_past_a_failure_and_resumed(server, command, tmp_path, capsys):
    prompts = f"# odd\n{MARKUP}\n# plain\nred sneaker on blue"
    assert main(command(Demo().sample(), prompts)) == 1
    assert "does not know the word 'script'" in capsys.readouterr().out
    guided, plain = before = runs(tmp_path)
    assert guided.passes < plain.passes == 16
    assert plain.scales == [4] * 8 != guided.scales
    assert all(0 < run.seconds < run.seconds_to_file for run in before)

    stock = Demo()
    stock.sample(positive=stock.encode("red sneaker on blue"), seed=0)
    (file,) = server.run(stock).outputs[stock.saver.id]["images"]
    expected = Image.open(io.BytesIO(server.get("/view", params=file).content)).tobytes()
    assert [Image.open(tmp_path / "out" / run.files[0]).tobytes() == expected for run in before] == [False, True]

    assert main(command(Demo().sample(seed=123), "red sneaker on blue")) == 0  # each export has a new seed
    assert runs(tmp_path) == before
    assert main(command(Demo().sample(steps=9))) == 2
    assert "results of another workflow" in capsys.readouterr().err


def test_a_split_wan_run_counts_each_pass_once_and_keeps_its_videos(command, tmp_path):
    graph, text = wan_video()
    graph.add("SaveAnimatedWEBP", images=graph.frames)
    graph.add("PreviewImage", images=graph.frames)
    assert main(command(graph, "a kite", f"--prompt-node={text.id}")) == 0
    guided, plain = runs(tmp_path)
    assert guided.passes < plain.passes == 16
    assert (len(guided.scales), len(guided.files), guided.notes) == (8, 2, [])
    assert sorted(name.rpartition(".")[2] for name in guided.files) == ["webm", "webp"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send one process a Ctrl+C")
def test_ctrl_c_cancels_its_run_and_keeps_the_finished_side(server, command, tmp_path):
    graph = Demo()
    words = command(graph.sample(model=graph.add("Trouble", model=graph.loader, fail=False), steps=5))
    with subprocess.Popen([sys.executable, "-X", "importtime", "-m", "devtools.compare", *words], cwd=ROOT,
                          stderr=(log := tmp_path / "log").open("wb")) as process:  # fmt: skip
        while process.poll() is None and not (runs(tmp_path) and server.get("/queue").json()["queue_running"]):
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert " torch" not in log.read_text("utf-8")
    while server.get("/queue").json()["queue_running"]:
        time.sleep(0.05)
    (last,) = server.get("/history?max_items=1").json().values()
    assert last["status"]["messages"][-1][0] == "execution_interrupted"
    (kept,) = runs(tmp_path)
    assert main(words) == 0
    assert kept in runs(tmp_path)


def test_the_folders_page_takes_votes_and_keeps_text_as_text(tmp_path, missing):
    if not find_chromium():
        missing("needs Chromium, Chrome or Edge")
    record = Record("one", "", MARKUP, "0.3.0", {"Model": MARKUP}, [], [Prompt(MARKUP, MARKUP)], 21, 1.0)
    results, pairs = Results(tmp_path, "one"), list(record.pairs)
    Image.new("RGB", (64, 64)).save(tmp_path / "media/a.png")
    for pair in pairs[1:]:
        results.put(pair, "without", Run(["media/a.png"], 2.0, 3.0, 40, [5.0, 5.0], [MARKUP]))
        results.put(pair, "with", Run(["media/a.png"], 1.0, 2.4, 30, [1.0, 3.0]))
    results.put(pairs[1], "with", Run(["media/a.png"], 60.0, 60.0, 30, [1.0, 3.0]))  # a stall
    results.put(pairs[0], "with", Run(error=MARKUP))
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=find_chromium(), args=arguments).new_page()
        page.goto(write_page(record, results).as_uri())
        assert page.locator("img").count() == 40
        page.wait_for_function("() => document.querySelector('img').naturalWidth === 64")
        assert page.locator(".fbg-prompt").all_inner_texts() == [MARKUP] * 20
        assert " ".join(page.locator("tbody td").all_inner_texts()) == "2 1 -50% 3 2.4 -20% 40 30 -25% 5 2 -60%"
        assert page.locator("figcaption b").count() == 0
        for _ in range(20):
            page.keyboard.press("ArrowLeft")
        wins = page.locator("figure:first-child .fbg-with").count()
        assert 5 <= wins <= 15
        page.reload()
        assert f"{wins} wins, {20 - wins} losses, 0 ties" in page.locator(".fbg-score").inner_text()
        page.locator(".fbg-pair").first.get_by_text("Take back").click()
        with page.expect_download() as saved:
            page.get_by_text("Save with these votes").click()
        saved.value.save_as(tmp_path / "voted.html")
        page.evaluate("() => localStorage.clear()")
        page.goto((tmp_path / "voted.html").as_uri())
        assert (page.locator("figcaption b").count(), page.locator(".fbg-pair").count()) == (38, 20)


def test_a_folder_of_an_earlier_release_is_left_as_it_is(command, tmp_path, capsys):
    files = {"runs/0123456789abcdef.identity": "", "runs/a.json": '{"files": []}', "index.html": "the old page"}
    (tmp_path / "out/runs").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "out" / name).write_text(text)
    assert main(command(Demo().sample())) == 2
    assert "another version of this pack. Its index.html still opens" in capsys.readouterr().err
    kept = {path.relative_to(tmp_path / "out").as_posix(): path.read_text() for path in tmp_path.glob("out/**/*.*")}
    assert kept == files


def test_links_subgraph_ids_and_a_node_that_carries_both_prompts(server):
    graph = Demo()
    both = graph.add(
        "InstructPixToPixConditioning", positive=graph.encode(graph.add("PrimitiveString", value="old")),
        negative=graph.negative, vae=graph.loader.out(2), pixels=graph.add("EmptyImage"),
    )  # fmt: skip
    guider = graph.add(
        "DualCFGGuider", model=graph.add("RenormCFG", model=graph.loader), cond1=both, cond2=both.out(1),
        negative=graph.encode(""), cfg_conds=graph.add("PrimitiveFloat", value=4.0), cfg_cond2_negative=1.0,
    )  # fmt: skip
    noise = graph.add("RandomNoise", noise_seed=graph.add("PrimitiveInt", value=5))
    graph.save(graph.add("SamplerCustomAdvanced", guider=guider, noise=noise, latent_image=graph.latent))
    nodes = {f"12:{id}": node for id, node in server.filled(graph).items()}
    for wire in (value for node in nodes.values() for value in node["inputs"].values() if isinstance(value, list)):
        wire[0] = f"12:{wire[0]}"
    for side, kind in zip(graphs(server, nodes), ("FBGInterval", "FBGAuto"), strict=True):
        assert sorted(each["text"] for each in inputs(side, "CLIPTextEncode")) == ["", "new", "white bag"]
        assert inputs(side, "RandomNoise") == [{"noise_seed": 77}]
        assert side[side[f"12:{guider.id}"]["inputs"]["model"][0]]["class_type"] == kind
        assert len(inputs(side, kind)) == len(inputs(side, "FBGTracer")) == 1


@pytest.mark.parametrize("name", ["06_sdxl_ksampler", "07_qwen_image_guider", "08_wan22_two_samplers"])
def test_the_packs_own_nodes_stay_on_one_side_only(server, name):
    nodes = TEMPLATES[name]["prompt"]
    plain, guided = graphs(server, nodes)
    assert {node["class_type"] for node in plain.values() if "FBG" in node["class_type"]} == {
        "FBGInterval",
        "FBGTracer",
    }
    assert not inputs(guided, "FBGAuto")
    assert all(inputs(guided, kind) == inputs(nodes, kind) for kind in ["FBGApply", "FBGGuider"])


def test_equal_samplers_never_answer_from_the_cache(server):
    graph = Demo().sample().sample()
    # Or else the second would be left out as a twin.
    graph.nodes[graph.saver.id]["inputs"]["images"] = [graph.add("ImageInvert", image=graph.decoder).id, 0]
    samplers = [each for _ in range(2) for side in graphs(server, graph) for each in inputs(side, "KSampler")]
    assert len({json.dumps(each | {"model": None}) for each in samplers}) == 8


def test_a_negative_that_zeroes_the_positive_is_no_obstacle(server):
    graph = Demo()
    plain, _ = graphs(server, graph.sample(negative=graph.add("ConditioningZeroOut", conditioning=graph.positive)))
    assert [each["text"] for each in inputs(plain, "CLIPTextEncode")] == ["new"]


def test_of_two_positive_prompts_the_user_names_one(server):
    graph = Demo()
    graph.sample(
        positive=graph.add(
            "ConditioningConcat", conditioning_to=graph.positive, conditioning_from=graph.encode("on red")
        )
    )
    with pytest.raises(ChoosePromptNode, match="several different") as refusal:
        graphs(server, graph)
    assert [text.rpartition(": ")[2] for text in refusal.value.choices.values()] == ["'red dress'", "'on red'"]
    with pytest.raises(Refusal, match="feeds the negative prompt"):
        graphs(server, graph, graph.negative.id)
    plain, _ = graphs(server, graph, graph.positive.id)
    assert [each["text"] for each in inputs(plain, "CLIPTextEncode")] == ["new", "white bag", "on red"]


def test_what_cannot_be_compared_gets_a_clear_message(server, command, capsys):
    linked = Demo()
    cases = [
        (TEMPLATES["06_sdxl_ksampler"]["workflow"], "the UI's format"),
        (Demo().sample(cfg=1.0), "is at cfg 1. Feedback Guidance does nothing"),
        (linked.sample(cfg=linked.add("PrimitiveFloat", value=1.0)), "is at cfg 1."),
        (Demo().sample(sampler_name="gone"), "sampler_name: 'gone' not in"),
        ({"1": {"class_type": "Absent", "inputs": {}}}, "lacks these nodes: Absent"),
        (Demo(), "Found no sampler"),
        ([1, 2], "holds no workflow"),
    ]
    for workflow, message in cases:
        assert main(command(workflow)) == 2
        assert message in capsys.readouterr().err


def test_a_wire_that_anything_everywhere_has_not_laid_is_refused_with_the_remedy(server):
    nodes = server.filled(Demo().sample())
    schemas = schemas_for(RemoteHost(server.url), nodes)
    schemas["Anything Everywhere"] = {"input": {}, "output": [], "output_node": False}
    (sampler,) = inputs(nodes, "KSampler")
    nodes["sender"] = {"class_type": "Anything Everywhere", "inputs": {"anything": sampler["model"]}}
    assert make_sides(nodes, schemas, Settings(), None).guided
    del sampler["model"]
    with pytest.raises(Refusal, match=r"KSampler \(node \d+\) has no wire into model.*Always modify graph"):
        make_sides(nodes, schemas, Settings(), None)


def test_a_server_without_the_pack_or_none_at_all_gets_a_clear_message(server, command, tmp_path, capsys):
    # A second ComfyUI takes too long to start. These are the real one's answers, as files, less the pack's nodes.
    words, site = command(Demo().sample()), tmp_path / "site"
    (site / "object_info").mkdir(parents=True)
    (site / "system_stats").write_bytes(server.get("/system_stats").content)
    (site / "object_info" / "FBGTracer").write_bytes(server.get("/object_info/Absent").content)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        status = main([*words, f"--server=127.0.0.1:{files.server_port}"])
        files.shutdown()
    assert (status, "does not have Feedback Guidance" in capsys.readouterr().err) == (2, True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert main([*words, f"--server=127.0.0.1:{deaf.getsockname()[1]}"]) == 2
    assert "nothing answers" in capsys.readouterr().err
