"""Templates on the demo model, which run at once."""

from itertools import product
from typing import Any

from ..graph import Node
from .template import FITS_BADGE, OURS, PLAIN, SUBGRAPH, Point, Template

SWEEP = (2.0, 4.0, 8.0, 12.0)
_EXAMPLES = "Try the prompt *yellow bag on purple* or *pink boot on black*, or a famous name such as *dorothy*."
_SETTINGS: dict[str, Any] = {"steps": 20, "cfg": 7.0, "sampler_name": "euler", "scheduler": "simple"}
_LEFT = 60  # the first column, with room for the loader's wires to come down beside it
_SECOND_ROW = 440


def _round_the_loader(left: int, lane: int, y: int) -> list[Point]:
    """Under the loader and down its left, to a node at `y`. A long drop needs a point at its end, or it swings wide."""
    return [(330, lane), (left, lane), *[(left, y + 10)] * (y > 650)]


class Demo(Template):
    """The loader heads a column of what the samplers take. Then come samplers, pictures, the Tracer and the note."""

    def __init__(self, name: str, heading: str, note: str, note_height: int = 370) -> None:
        super().__init__(name, heading, note)
        self.model = self.place(self.add("FBGDemoLoader", "Demo model"), _LEFT, 22)
        self.shared: dict[str, Any] = {}
        self.place_note(1490, 50, 350, note_height)

    def guide(self, kind: str, y: int, colour: str = OURS, **inputs: Any) -> Node:
        node = self.place(self.add(kind, model=self.model, **inputs), _LEFT, y, colour=colour)
        self.route(node, "model", *_round_the_loader(36, 168, y))
        return node

    def encode(self, title: str, text: str, y: int) -> Node:
        node = self.add("CLIPTextEncode", title, clip=self.model.out(1), text=text)
        self.route(node, "clip", *_round_the_loader(10, 190, y))
        return self.place(node, _LEFT, y, height=128) if text else self.fold(node, _LEFT, y)

    def prompt(self, y: int, text: str = "red sneaker on blue", title: str = "Prompt") -> Node:
        return self.encode(title, text, y)

    def share(self, y: int, **inputs: Any) -> None:
        """What every sampler gets."""
        latent = self.add("EmptyLatentImage", width=256, height=256, batch_size=4)
        self.shared = inputs | {
            "negative": self.encode("Negative", "", y),
            "latent_image": self.fold(latent, _LEFT, y + 37),
            "seed": self.place(self.add("PrimitiveInt", "Seed", value=0), _LEFT, y + 74),
        }

    def row(self, y: int, model: Node, title: str, prefix: str, colour: str = OURS, **inputs: Any) -> Node:
        sampler = self.add("KSampler", model=model, **self.shared | _SETTINGS | inputs)
        for name in ("negative", "latent_image"):
            self.route(sampler, name, (_LEFT + FITS_BADGE + 16, self.places[self.shared[name].id]["y"] + 15))
        pictures = self.fold(self.add("VAEDecode", samples=sampler, vae=self.model.out(2)), 720, y + 55)
        self.route(pictures, "vae", (672, 106))
        saved = self.add("SaveImage", title, images=pictures, filename_prefix=f"fbg/{prefix}")
        self.place(saved, 730, y + 108, 265, 338, colour)
        return self.place(sampler, 420, y + 135, 230, colour=colour)

    def trace(self, **inputs: Any) -> None:
        tracer = self.place(self.add("FBGTracer", **inputs), 1020, 22, 450, 865, OURS)
        for name, lane in (("latent", 3), ("compare", 22)):
            if name in inputs:
                self.route(tracer, name, (685, lane), (975, lane))


def cfg_against_fbg() -> Template:
    demo = Demo(
        "01_cfg_against_fbg",
        "CFG against FBG",
        "Press Run. With the same seed and cfg, plain CFG burns the colours. Feedback Guidance (FBG) burns them far "
        f"less, in about a third fewer passes.\n\n{_EXAMPLES}\n\n"
        "In your own workflow, choose Edit > Compare with plain CFG.",
        note_height=420,
    )
    guided = demo.guide("FBGAuto", 660)
    demo.share(375, positive=demo.prompt(235))
    plain = demo.row(0, demo.model, "Plain CFG", "cfg", PLAIN)
    demo.trace(latent=demo.row(_SECOND_ROW, guided, "With Feedback Guidance", "fbg"), compare=plain, label="FBG")
    return demo


def cfg_sweep() -> Template:
    note = (
        "Press Run. Each strip has one picture for each cfg, from left to right. Plain CFG burns the picture as cfg "
        f"rises. With Feedback Guidance, it stays sound.\n\n{_EXAMPLES}"
    )
    graph = Template("02_cfg_sweep", "four cfgs", note)
    graph.place_note(0, 0, 290, 420)
    loader = graph.place(graph.add("FBGDemoLoader", "Demo model"), 0, 460, 270)
    guided = graph.place(graph.add("FBGAuto", model=loader), 360, 215, colour=OURS)
    positive = graph.add("CLIPTextEncode", "Prompt", clip=loader.out(1), text="red sneaker on blue")
    shared = _SETTINGS | {
        "positive": graph.place(positive, 360, 25, height=128),
        "negative": graph.fold(graph.add("CLIPTextEncode", "Negative", clip=loader.out(1), text=""), 360, 160),
        "seed": graph.place(graph.add("PrimitiveInt", "Seed", value=0), 360, 395),
    }
    names = ("First cfg", "Second cfg", "Third cfg", "Fourth cfg")
    cfgs = [
        graph.place(graph.add("PrimitiveFloat", name, value=value), 360, 506 + 92 * row)
        for row, (name, value) in enumerate(zip(names, SWEEP, strict=True))
    ]

    outside = set(graph.nodes)
    shared["latent_image"] = graph.place(graph.add("EmptyLatentImage", width=256, height=256), 0, -200)
    samplers = [
        graph.place(graph.add("KSampler", None, **shared | {"model": model, "cfg": cfg}), 500, 340 * row, colour=colour)
        for row, ((model, colour), cfg) in enumerate(product(((loader, PLAIN), (guided, OURS)), cfgs))
    ]
    strips = [_strip(graph, samplers[:4], loader.out(2)), _strip(graph, samplers[4:], loader.out(2))]
    sides = {"Plain CFG": ("cfg", PLAIN), "With Feedback Guidance": ("fbg", OURS)}
    inputs = ["plain model", "prompt", "negative", "seed", *map(str.lower, names), "guided model", "vae"]
    graph.enclose("Eight samplers", sorted(set(graph.nodes) - outside, key=int), inputs, ["CFG", "FBG"])
    graph.place(SUBGRAPH, 710, 250, 225)
    graph.route(SUBGRAPH, "plain model", (345, 0), (640, 0))
    graph.route(SUBGRAPH, "vae", (345, 368), (640, 368))
    graph.route(SUBGRAPH, "negative", (640, 175))

    for row, (strip, (title, (prefix, colour))) in enumerate(zip(strips, sides.items(), strict=True)):
        saved = graph.add("SaveImage", title, images=strip, filename_prefix=f"fbg/sweep_{prefix}")
        graph.place(saved, 975, 30 + 400 * row, 505, 360, colour)
    return graph


def _strip(graph: Template, samplers: list[Node], vae: Any) -> Node:
    """The samplers' pictures, side by side in one."""
    rows = [graph.places[sampler.id]["y"] for sampler in samplers]
    pictures = [
        graph.place(graph.add("VAEDecode", samples=sampler, vae=vae), 900, y + 200, 225)
        for sampler, y in zip(samplers, rows, strict=True)
    ]
    strip = pictures[0]
    for column in range(1, len(pictures)):
        joined = graph.add("ImageStitch", image1=strip, image2=pictures[column], spacing_width=8, spacing_color="black")
        strip = graph.place(joined, 900 + 320 * column, rows[column] + 150)
    return strip


def easy_against_hard() -> Template:
    demo = Demo(
        "03_easy_against_hard",
        "one setting, two prompts",
        "Press Run. The model knows the easy prompt's picture by heart. It never saw the hard one, and often gets it "
        "wrong. The plot shows how differently one node guides them.\n\nThe other pictures that it knows by heart are "
        "*dorothy*, *sherlock* and *poppins*.",
    )
    model = demo.guide("FBGAuto", 235)
    demo.share(530)
    easy = demo.row(0, model, "Easy", "easy", positive=demo.prompt(390, "cinderella", "Easy prompt"))
    positive = demo.prompt(745, "yellow sneaker on blue", "Hard prompt")
    hard = demo.row(_SECOND_ROW, model, "Hard", "hard", positive=positive)
    demo.trace(latent=hard, compare=easy, label="hard", compare_label="easy")
    return demo


def lig_against_fbg() -> Template:
    demo = Demo(
        "04_lig_against_fbg",
        "guidance in an interval",
        "Press Run. LIG (limited interval guidance) gives the whole cfg between two points that you choose, and none "
        f"outside. Feedback Guidance (FBG) finds each image's own curve.\n\n{_EXAMPLES}",
    )
    demo.share(538, positive=demo.prompt(402))
    alone = demo.row(0, demo.guide("FBGInterval", 225, PLAIN, start=0.35, end=0.6), "With LIG", "lig", PLAIN)
    ours = demo.row(_SECOND_ROW, demo.guide("FBGAuto", 746), "With Feedback Guidance", "fbg")
    demo.trace(latent=ours, compare=alone, label="FBG", compare_label="LIG")
    return demo


def paper_settings() -> Template:
    demo = Demo(
        "05_paper_settings",
        "the paper's settings",
        "Press Run. These are the paper's values for text to image, with an ancestral sampler. They fit one latent "
        f"size and one number of steps, so for everyday work use the Feedback Guidance node.\n\n{_EXAMPLES}",
    )
    model = demo.guide("FBGPaper", 225, pi=0.85, t0=0.75, t1=0.5, base_cfg=1.5)
    demo.share(700, positive=demo.prompt(560))
    demo.trace(latent=demo.row(0, model, "Pictures", "paper", steps=32, cfg=10.0, sampler_name="euler_ancestral"))
    return demo


def templates() -> list[Template]:
    return [cfg_against_fbg(), cfg_sweep(), easy_against_hard(), lig_against_fbg(), paper_settings()]
