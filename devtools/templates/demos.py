"""Templates on the demo model, which run at once."""

from typing import Any

from ..graph import Node
from .template import CFG_GROUP, FITS_BADGE, OUR_GROUP, Template

SWEEP = (2.0, 4.0, 8.0, 12.0)
_EXAMPLES = " Try the prompt *yellow bag on purple* or *pink boot on black*, or a famous name such as *dorothy*."


class Demo(Template):
    def __init__(self, name: str, heading: str, note: str, note_columns: int = 3, width: int = FITS_BADGE) -> None:
        super().__init__(name, heading, note, note_columns)
        self.group("Model and prompt", width=width)
        self.model = self.add("FBGDemoLoader", "Demo model")
        self.shared: dict[str, Any] = {}

    def prompt(self, text: str = "red sneaker on blue", title: str = "Prompt") -> Node:
        return self.add("CLIPTextEncode", title, clip=self.model.out(1), text=text)

    def share(self, batch: int = 4, **inputs: Any) -> None:
        """What every sampler gets."""
        self.shared = inputs | {
            "negative": self.add_folded("CLIPTextEncode", "Negative", clip=self.model.out(1), text=""),
            "latent_image": self.add_folded("EmptyLatentImage", width=256, height=256, batch_size=batch),
            "seed": self.add("PrimitiveInt", "Seed", value=0),
        }

    def sample(self, model: Node, title: str, prefix: str, folded: bool = False, **inputs: Any) -> Node:
        usual: dict[str, Any] = {"steps": 20, "cfg": 7.0, "sampler_name": "euler", "scheduler": "simple"}
        sampler = (self.add_folded if folded else self.add)("KSampler", model=model, **self.shared | usual | inputs)
        pictures = self.add_folded("VAEDecode", samples=sampler, vae=self.model.out(2))
        self.add("SaveImage", title, images=pictures, filename_prefix=f"fbg/{prefix}")
        return sampler


def cfg_against_fbg() -> Template:
    demo = Demo(
        "01_cfg_against_fbg",
        "CFG against FBG",
        "Press Run. Both samplers have the same seed and cfg. Plain CFG burns the colours. Feedback Guidance (FBG) "
        f"burns them far less, and takes about a third fewer passes.{_EXAMPLES} To try it on a workflow of your own, "
        "open that and choose Edit > Compare with plain CFG.",
    )
    guided = demo.add("FBGAuto", model=demo.model)
    demo.share(positive=demo.prompt())
    demo.group("Plain CFG", CFG_GROUP)
    plain = demo.sample(demo.model, "Plain CFG", "cfg")
    demo.group("FBG", OUR_GROUP)
    demo.trace(latent=demo.sample(guided, "With Feedback Guidance", "fbg"), compare=plain, label="FBG")
    return demo


def cfg_sweep() -> Template:
    demo = Demo(
        "02_cfg_sweep",
        "four cfgs",
        "Press Run. Plain CFG, above, burns the picture as cfg rises. With Feedback Guidance, below, it stays sound.",
        note_columns=1,
    )
    guided = demo.add("FBGAuto", model=demo.model)
    demo.share(batch=1, positive=demo.prompt())
    for place, value in zip(("first", "second", "third", "fourth"), SWEEP, strict=True):
        demo.group(f"{place.title()} pair")
        cfg = demo.add("PrimitiveFloat", "cfg", value=value)
        demo.sample(demo.model, "Plain CFG", f"{place}_cfg", folded=True, cfg=cfg)
        demo.sample(guided, "With Feedback Guidance", f"{place}_fbg", folded=True, cfg=cfg)
    return demo


def easy_against_hard() -> Template:
    demo = Demo(
        "03_easy_against_hard",
        "one setting, two prompts",
        "Press Run. The model knows the easy prompt's picture by heart. It never saw the hard one, and often gets it "
        "wrong. The plot shows how differently one node guides them. The other pictures that it knows by heart are "
        "*dorothy*, *sherlock* and *poppins*.",
    )
    model = demo.add("FBGAuto", model=demo.model)
    demo.share()
    demo.group("Easy", OUR_GROUP)
    easy = demo.sample(model, "Easy", "easy", folded=True, positive=demo.prompt("cinderella", "Easy prompt"))
    demo.group("Hard", OUR_GROUP)
    positive = demo.prompt("yellow sneaker on blue", "Hard prompt")
    hard = demo.sample(model, "Hard", "hard", folded=True, positive=positive)
    demo.trace(latent=hard, compare=easy, label="hard", compare_label="easy")
    return demo


def lig_against_fbg() -> Template:
    demo = Demo(
        "04_lig_against_fbg",
        "guidance in an interval",
        "Press Run. LIG (limited interval guidance) gives the whole cfg between two points that you choose, and none "
        f"outside. Feedback Guidance (FBG) finds each image's own curve.{_EXAMPLES}",
        width=240,
    )
    demo.share(positive=demo.prompt())
    demo.group("LIG", CFG_GROUP, level=True)
    interval = demo.add("FBGInterval", model=demo.model, start=0.35, end=0.6)
    alone = demo.sample(interval, "With LIG", "lig", folded=True)
    demo.group("FBG", OUR_GROUP, FITS_BADGE, level=True)
    ours = demo.sample(demo.add("FBGAuto", model=demo.model), "With Feedback Guidance", "fbg", folded=True)
    demo.trace(latent=ours, compare=alone, label="FBG", compare_label="LIG")
    return demo


def paper_settings() -> Template:
    demo = Demo(
        "05_paper_settings",
        "the paper's settings",
        "Press Run. These are the paper's values for text to image, with an ancestral sampler. They fit one latent "
        f"size and one number of steps, so for everyday work use the Feedback Guidance node.{_EXAMPLES}",
        width=240,
    )
    demo.share(positive=demo.prompt())
    demo.group("The paper's rule", OUR_GROUP, FITS_BADGE)
    model = demo.add("FBGPaper", model=demo.model, pi=0.85, t0=0.75, t1=0.5, base_cfg=1.5)
    demo.group("Sample")
    demo.trace(latent=demo.sample(model, "Pictures", "paper", steps=32, cfg=10.0, sampler_name="euler_ancestral"))
    return demo


def templates() -> list[Template]:
    return [cfg_against_fbg(), cfg_sweep(), easy_against_hard(), lig_against_fbg(), paper_settings()]
