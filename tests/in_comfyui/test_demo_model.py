import pytest
import torch
from graphs import auto, fbg, node, same, sample, trace

from benchmarks.quality.subjects import Demo
from devtools.in_process import outputs
from fbg import Guidance, Portable
from fbg.playground.fashion import prompts
from fbg.playground.fashion.data import DEBIAN_FOLDER
from fbg.playground.fashion.draw import draw
from fbg.playground.fashion.network import load_network

MODEL, CLIP, VAE = outputs("FBGDemoLoader")


def encode(text):
    return node("CLIPTextEncode", clip=CLIP, text=text)


def run(model, text, batch=2, size=256, **inputs):
    latent = node("EmptyLatentImage", width=size, height=size, batch_size=batch)
    return sample(model, latent, **{"positive": encode(text), "negative": encode(""), "cfg": 4.0} | inputs)


@pytest.mark.parametrize("sampler", ["euler", "euler_ancestral"])
def test_the_library_draws_what_comfyui_draws(sampler):
    words, ancestral = prompts.encode("red sneaker on blue").expand(2, -1), sampler != "euler"
    pictures, expected = draw(
        load_network(), words, 4.0, Guidance(Portable()), torch.manual_seed(0), ancestral=ancestral
    )
    result = run(fbg(MODEL), "red sneaker on blue", sampler_name=sampler)
    # ComfyUI draws its ancestral noise from another stream, so only the start can agree.
    steps = 2 if ancestral else 20
    assert trace(result).scales[:steps] == pytest.approx(expected.scales[:steps], rel=1e-2)
    if not ancestral:
        same({"samples": result["samples"].clamp(-1, 1)}, {"samples": pictures}, 5e-3)


def test_it_draws_the_colours_asked_for():
    pictures = node("VAEDecode", vae=VAE, samples=run(fbg(MODEL), "Red SNEAKER, on blue!", batch=4))
    assert pictures.shape == (4, 256, 256, 3)
    assert pictures[:, 8, 8].argmax(1).tolist() == [2] * 4
    assert pictures[:, 140, 150].argmax(1).tolist() == [0] * 4


@pytest.mark.parametrize("patch", [auto, fbg])
def test_a_famous_picture_is_memorised_and_gets_less_guidance(patch):
    famous, ordinary = (run(patch(MODEL), text, batch=4) for text in ("dorothy", "red sneaker on blue"))
    assert famous["samples"].std(0).mean() < ordinary["samples"].std(0).mean() / 2
    assert trace(famous).scales.mean() < 0.75 * trace(ordinary).scales.mean()


def test_a_colour_in_the_negative_prompt_shows_as_seldom_as_under_cfg():
    judge = Demo(DEBIAN_FOLDER)

    def reds(model, cfg):
        pictures = run(model, "sneaker", batch=96, negative=encode("red"), cfg=cfg)["samples"].clamp(-1, 1)
        return judge.shows(pictures, torch.tensor([prompts.parse("red")])).sum().item()

    assert reds(auto(MODEL), 2.5) <= reds(MODEL, 2.5) + 1 < reds(MODEL, 1.0) / 3


def test_the_vae_round_trips():
    latent = {"samples": torch.rand(1, 3, 32, 32) * 2 - 1}
    same(node("VAEEncode", vae=VAE, pixels=node("VAEDecode", vae=VAE, samples=latent)), latent)


def test_the_stock_shift_node_works_on_it():
    same(run(node("ModelSamplingSD3", model=MODEL, shift=3.0), "bag"), run(MODEL, "bag"), 1e-2)


def test_wrong_input_names_the_remedy():
    with pytest.raises(ValueError, match=r"FBG Demo Model, prompt text: .*'castle'.*sneaker.*cinderella"):
        encode("red castle")
    with pytest.raises(ValueError, match="width and height to 256"):
        run(MODEL, "bag", size=512)
    with pytest.raises(ValueError, match="this node's own CLIP"):
        run(MODEL, "bag", negative=[[torch.zeros(1, 77, 768), {}]])


@pytest.mark.parametrize("kind", ["FBGDemoLoader", "FBGToyDistribution"])
def test_with_no_memory_to_spare_the_weights_still_reach_the_device(kind):
    model = outputs(kind)[kind == "FBGToyDistribution"]
    model.load_device = torch.device("meta")
    model.patch_model(model.load_device, lowvram_model_memory=0.1)  # what --novram asks for
    model.pre_run()
    assert {weight.device.type for weight in model.model.diffusion_model.state_dict().values()} == {"meta"}
