"""Templates on the demo model, which run at once."""

from typing import Any

from ..graph import Node
from .template import CFG_GROUP, OUR_GROUP, Template

SWEEP = (2.0, 4.0, 8.0, 12.0)
_WORDS = "\n\nPrompts are like *green bag on black*, or a famous name: *dorothy*, *cinderella*, *sherlock*, *poppins*."


class Demo(Template):
    def __init__(self, name: str, note: str, text: str = "red sneaker on blue", batch: int = 4) -> None:
        super().__init__(name, note + _WORDS)
        self.group("Model and prompt", 0)
        self.model = self.add_folded("FBGDemoLoader")
        self.shared: dict[str, Any] = {
            "positive": self.add("CLIPTextEncode", "Prompt", clip=self.model.out(1), text=text),
            "negative": self.add_folded("CLIPTextEncode", "Negative", clip=self.model.out(1), text=""),
            "latent_image": self.add_folded("EmptyLatentImage", width=256, height=256, batch_size=batch),
            "seed": self.add("PrimitiveInt", "Seed", value=0),
        }

    def sample(self, model: Node, title: str, folded: bool = False, **inputs: Any) -> Node:
        usual: dict[str, Any] = {"steps": 20, "cfg": 7.0, "sampler_name": "euler", "scheduler": "simple"}
        sampler = (self.add_folded if folded else self.add)("KSampler", model=model, **self.shared | usual | inputs)
        pictures = self.add_folded("VAEDecode", samples=sampler, vae=self.model.out(2))
        prefix = "_".join(title.lower().replace(",", "").split())
        self.add("SaveImage", title, images=pictures, filename_prefix=f"fbg/{prefix}")
        return sampler

    def trace(self, column: int, **inputs: Any) -> Node:
        self.group("What guidance did", column, OUR_GROUP)
        return self.add("FBGTracer", **inputs)


def cfg_against_fbg() -> Template:
    demo = Demo(
        "01_cfg_against_fbg",
        "### CFG against FBG\nPress **Run**. Both samplers have the same seed and cfg 7. Plain CFG burns the colours. "
        "Feedback Guidance (FBG) burns them far less, and takes a third fewer passes.",
    )
    guided = demo.add("FBGAuto", model=demo.model)
    demo.group("Plain CFG", 1, CFG_GROUP)
    plain = demo.sample(demo.model, "CFG")
    demo.group("Feedback Guidance", 2, OUR_GROUP)
    demo.trace(3, latent=demo.sample(guided, "FBG"), compare=plain, label="FBG")
    return demo


def cfg_sweep() -> Template:
    demo = Demo(
        "02_cfg_sweep",
        "### One seed at four cfgs\nPress **Run**. Plain CFG, above, burns the picture as cfg rises. "
        "With Feedback Guidance (FBG), below, it stays sound.",
        batch=1,
    )
    sides = (("CFG", demo.model, CFG_GROUP), ("FBG", demo.add("FBGAuto", model=demo.model), OUR_GROUP))
    demo.groups[0]["column"] = len(SWEEP)  # on the right, where the page's minimap would cover a picture
    for column, cfg in enumerate(SWEEP):
        for name, model, colour in sides:
            demo.group(f"{name} at cfg {cfg:g}", column, colour)
            demo.sample(model, f"{name} {cfg:g}", folded=True, cfg=cfg)
    return demo


def easy_against_hard() -> Template:
    demo = Demo(
        "03_easy_against_hard",
        "### One setting, two prompts\nThe model knows the first prompt's picture by heart, and never saw the second. "
        "The plot shows how differently one node guides them.",
        "cinderella",
    )
    model = demo.add("FBGAuto", model=demo.model)
    demo.group("Easy prompt", 1, OUR_GROUP)
    easy = demo.sample(model, "Easy", folded=True)
    demo.group("Hard prompt", 2, OUR_GROUP)
    positive = demo.add("CLIPTextEncode", "Hard prompt", clip=demo.model.out(1), text="yellow sneaker on blue")
    hard = demo.sample(model, "Hard", folded=True, positive=positive)
    demo.trace(3, latent=hard, compare=easy, label="hard", compare_label="easy")
    return demo


def lig_against_fbg() -> Template:
    demo = Demo(
        "04_lig_against_fbg",
        "### Guidance in an interval\nLIG (limited interval guidance) gives the whole cfg between two points that you "
        "choose, and none outside. Feedback Guidance finds each image's own curve.",
    )
    demo.group("LIG", 1, CFG_GROUP)
    alone = demo.sample(demo.add("FBGInterval", model=demo.model, start=0.35, end=0.6), "LIG", folded=True)
    demo.group("Feedback Guidance", 2, OUR_GROUP)
    ours = demo.sample(demo.add("FBGAuto", model=demo.model), "FBG", folded=True)
    demo.trace(3, latent=ours, compare=alone, label="FBG", compare_label="LIG")
    return demo


def paper_settings() -> Template:
    demo = Demo(
        "05_paper_settings",
        "### The paper's settings\nIts text-to-image values, with 32 ancestral steps. They fit one latent size and "
        "step count. For everyday work, use Feedback Guidance.",
    )
    demo.group("The paper's rule", 1, OUR_GROUP)
    model = demo.add("FBGPaper", model=demo.model, pi=0.85, t0=0.75, t1=0.5, base_cfg=1.5)
    demo.group("Sample", 2)
    demo.trace(3, latent=demo.sample(model, "Paper", steps=32, cfg=10.0, sampler_name="euler_ancestral"))
    return demo


def templates() -> list[Template]:
    return [cfg_against_fbg(), cfg_sweep(), easy_against_hard(), lig_against_fbg(), paper_settings()]
