"""Templates on the demo model, which run at once."""

from typing import Any

from ..graph import Node
from .template import CFG_GROUP, OUR_GROUP, Template

_WORDS = (
    "\n\nPrompts are a colour, an item and a background, such as *green bag on black*, "
    "or one famous name: *dorothy*, *cinderella*, *sherlock*, *poppins*."
)


class Demo(Template):
    def __init__(self, name: str, note: str, text: str = "red sneaker on blue") -> None:
        super().__init__(name, note + _WORDS)
        self.group("Model and prompt", 0)
        self.model = self.add("FBGDemoLoader")
        self.shared = self.prompts(self.model.out(1), text, "")
        self.shared["latent_image"] = self.add("EmptyLatentImage", width=256, height=256, batch_size=4)
        self.shared["seed"] = self.add("PrimitiveInt", "Seed", value=0)

    def sample(self, model: Node, title: str, **inputs: Any) -> Node:
        usual: dict[str, Any] = {"steps": 20, "cfg": 5.0, "sampler_name": "euler", "scheduler": "simple"}
        sampler = self.add("KSampler", model=model, **self.shared | usual | inputs)
        pictures = self.add("VAEDecode", samples=sampler, vae=self.model.out(2))
        self.add("SaveImage", title, images=pictures, filename_prefix="fbg/demo")
        return sampler

    def trace(self, column: int, **inputs: Any) -> Node:
        self.group("What guidance did", column, OUR_GROUP)
        return self.add("FBGTracer", **inputs)


def cfg_against_fbg() -> Template:
    demo = Demo(
        "01_cfg_against_fbg",
        "### CFG against FBG\nPress **Run**. Both samplers have the same seed and cfg 5. The model knows this picture "
        "by heart, so CFG burns it, while FBG notices and eases off. Then try *red sneaker on blue*.",
        "dorothy",
    )
    demo.group("Plain CFG", 1, CFG_GROUP)
    demo.sample(demo.model, "CFG")
    demo.group("With FBG", 2, OUR_GROUP)
    demo.trace(3, latent=demo.sample(demo.add("FBGApply", model=demo.model), "FBG"))
    return demo


def easy_against_hard() -> Template:
    demo = Demo(
        "02_easy_against_hard",
        "### One setting, two prompts\nThe model has memorised the first prompt and never saw the second. "
        "One Apply FBG serves both, and the plot shows how differently it guides them.",
        "cinderella",
    )
    demo.group("Easy prompt", 1, OUR_GROUP)
    model = demo.add("FBGApply", model=demo.model)
    easy = demo.sample(model, "Easy")
    demo.group("Hard prompt", 2, OUR_GROUP)
    positive = demo.add("CLIPTextEncode", "Hard positive", clip=demo.model.out(1), text="yellow sneaker on blue")
    demo.trace(
        3, latent=demo.sample(model, "Hard", positive=positive), compare=easy, label="hard", compare_label="easy"
    )
    return demo


def lig_and_fbg() -> Template:
    demo = Demo(
        "03_lig_alone_and_with_fbg",
        "### Guidance in an interval\nAlone, LIG Interval gives cfg inside the interval and skips the negative pass "
        "outside it. With Apply FBG, the interval holds only **base_cfg**, and feedback adds what each image needs.",
    )
    demo.group("LIG alone", 1, CFG_GROUP)
    interval = demo.add("FBGInterval", model=demo.model, start=0.25, end=0.65)
    alone = demo.sample(interval, "LIG")
    demo.group("LIG with FBG", 2, OUR_GROUP)
    both = demo.sample(demo.add("FBGApply", model=interval, base_cfg=2.5, pi=0.999, ramp_percent=0.3), "LIG and FBG")
    demo.trace(3, latent=both, compare=alone, label="LIG with FBG", compare_label="LIG alone")
    return demo


def paper_settings() -> Template:
    demo = Demo(
        "04_paper_settings",
        "### As published\nThe paper's text-to-image settings: pi 0.85, t0 0.75, t1 0.5, base_cfg 1.5, and 32 "
        "ancestral steps. They fit one latent size and step count. For everyday work, use Apply FBG.",
    )
    demo.group("The paper's settings", 1, OUR_GROUP)
    model = demo.add("FBGPaper", model=demo.model, pi=0.85, t0=0.75, t1=0.5, base_cfg=1.5)
    demo.trace(2, latent=demo.sample(model, "FBG as published", steps=32, cfg=10.0, sampler_name="euler_ancestral"))
    return demo


def calibration() -> Template:
    demo = Demo(
        "05_calibrate_typical_gap",
        "### Calibrate a model\nThe first run's **typical_gap** is too low on purpose, so its scale sits at the floor. "
        "Its Tracer measures the real gap and feeds the second run. With your own model, do this once on an ordinary "
        "prompt and type the number in.",
    )
    demo.group("1. Measure", 1, CFG_GROUP)
    first = demo.sample(demo.add("FBGApply", model=demo.model, typical_gap=0.004), "Before")
    gap = demo.trace(2, latent=first, label="before").out(2)
    demo.group("2. Use the measured gap", 3, OUR_GROUP)
    demo.trace(4, latent=demo.sample(demo.add("FBGApply", model=demo.model, typical_gap=gap), "After"), label="after")
    return demo


def templates() -> list[Template]:
    return [cfg_against_fbg(), easy_against_hard(), lig_and_fbg(), paper_settings(), calibration()]
