"""What the templates' notes and titles say, and which nodes they leave open."""

import json
import re

import pytest
from graphs import node, sample
from safetensors.torch import load_file

from benchmarks.quality.classifier import Classifier
from devtools.environment import ROOT
from devtools.in_process import outputs
from fbg.playground.fashion import data, prompts

NODES = {path.stem: json.loads(path.read_text("utf-8"))["nodes"] for path in sorted(ROOT.glob("workflows/*.json"))}


def values(name, kind):
    return [each["widgets_values"] for each in NODES[name] if each["type"] == kind]


NOTES = {name: values(name, "MarkdownNote")[0][0] for name in NODES}
EXAMPLES = sorted({words for note in NOTES.values() for words in re.findall(r"\*(\w+ \w+ on \w+)\*", note)})


def test_the_notes_name_only_prompts_that_the_demo_model_knows():
    assert EXAMPLES
    for words in (words for note in NOTES.values() for words in re.findall(r"\*(.+?)\*", note)):
        assert words in [*EXAMPLES, *prompts.FAMOUS]


@pytest.mark.parametrize("words", EXAMPLES)
def test_an_example_prompt_draws_what_it_says(words):
    model, clip, _ = outputs("FBGDemoLoader")
    texts = {"positive": words, "negative": ""}
    pictures = sample(
        node("FBGAuto", model=model), node("EmptyLatentImage", width=256, height=256, batch_size=4), seed=0, cfg=7.0,
        **{side: node("CLIPTextEncode", clip=clip, text=text) for side, text in texts.items()},
    )["samples"]  # fmt: skip
    judge = Classifier().eval()
    judge.load_state_dict(load_file(Classifier.WEIGHTS))
    assert judge.follows(pictures.clamp(-1, 1), pictures.new_tensor([prompts.parse(words)])).all()


def test_the_easy_prompt_is_memorised_and_the_hard_one_was_never_seen():
    _, (easy,), (hard,) = values("03_easy_against_hard", "CLIPTextEncode")
    assert easy in prompts.FAMOUS
    assert data.frequencies()[tuple(prompts.parse(hard)[: prompts.NAME])] == 0


@pytest.mark.parametrize("name", NODES)
def test_no_title_label_or_file_name_holds_a_number_that_could_go_stale(name):
    titles = [each.get("title", "") for each in NODES[name] if each["type"] != "MarkdownNote"]
    labels = [value for kind in ("FBGTracer", "FBGToyPlot", "SaveImage") for row in values(name, kind) for value in row]
    assert [text for text in [*titles, *labels] if re.search(r"\d", str(text))] == []


@pytest.mark.parametrize("name", [name for name in NODES if "https://" in NOTES[name]])
def test_a_checkpoint_templates_loaders_samplers_prompts_and_size_are_unfolded(name):
    folded = {each["type"] for each in NODES[name] if each["flags"].get("collapsed")}
    assert folded <= {"VAEDecode", "CreateVideo", "ModelSamplingAuraFlow"}
