"""Templates for the 2-D playground."""

from ..graph import Node
from .template import CFG_GROUP, OUR_GROUP, Template


class Toy(Template):
    def __init__(self, name: str, note: str, classes: int, depth: int, iterations: int) -> None:
        super().__init__(name, f"{note}\n\nThe first run trains the model, which takes a few seconds.")
        self.group("Distribution and model", 0)
        self.distribution = self.add("FBGToyDistribution", num_classes=classes, max_depth=depth)
        self.model = self.add(
            "FBGToyTrain", distribution=self.distribution, iterations=iterations, weak_iterations=iterations // 8
        )
        self.points = self.add_folded("FBGToyPoints", distribution=self.distribution)

    def show(self, model: Node, cfg: float, label: str, colour_by: str = "class") -> None:
        sampler = self.add_folded(
            "KSampler", f"KSampler, cfg {cfg:g}", model=model, positive=self.points, negative=self.points.out(1),
            latent_image=self.points.out(2), steps=32, cfg=cfg, sampler_name="euler", scheduler="simple",
        )  # fmt: skip
        self.add("FBGToyPlot", distribution=self.distribution, latent=sampler, colour_by=colour_by, label=label)

    def show_baselines(self, cfg: float) -> None:
        self.group("No guidance", 1)
        self.show(self.model, 1.0, "unguided")
        self.group("Plain CFG", 2, CFG_GROUP)
        self.show(self.model, cfg, f"CFG {cfg:g}")


def leaves() -> Template:
    note = (
        "### Watch guidance move a distribution\nEach dot is one sample, and the grey is where samples belong. "
        "CFG pushes them all outward. FBG's dots are coloured by the guidance that each received."
    )
    toy = Toy("09_leaves", note, 12, 2, 1024)
    toy.show_baselines(4.0)
    toy.group("With FBG", 3, OUR_GROUP)
    toy.show(
        toy.add_folded(
            "FBGApply", model=toy.model, typical_gap=0.2, ramp_percent=0.25, skip_below=1.1, end_percent=1.0
        ),
        4.0,
        "FBG, up to 4",
        "guidance",
    )
    return toy


def autoguidance() -> Template:
    note = (
        "### Guidance from a weaker model\nCFG steers away from the other classes, which empties the inner branches. "
        "Autoguidance steers away from a worse model's mistakes. Raise **start_percent** to begin with CFG (SGG)."
    )
    toy = Toy("10_autoguidance", note, 4, 3, 2048)
    toy.show_baselines(2.0)
    toy.group("Autoguidance", 3, OUR_GROUP)
    toy.show(toy.add("FBGWeakGuide", model=toy.model, weak_model=toy.model.out(1)), 2.0, "autoguidance 2")
    return toy


def templates() -> list[Template]:
    return [leaves(), autoguidance()]
