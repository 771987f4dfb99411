"""Templates for the 2-D playground. Each is one of the study's settings."""

from ..graph import Node
from .template import CFG_GROUP, OUR_GROUP, Template


class Toy(Template):
    """No guidance, CFG and autoguidance side by side, on one pair of networks."""

    def __init__(self, name: str, note: str, classes: int, depth: int, iterations: int, cfg: float) -> None:
        super().__init__(name, note)
        self.group("Distribution and model", 0)
        self.distribution = self.add("FBGToyDistribution", num_classes=classes, max_depth=depth)
        model = self.add(
            "FBGToyTrain", distribution=self.distribution, iterations=iterations, weak_iterations=iterations // 4,
            weak_width=64,
        )  # fmt: skip
        self.points = self.add_folded("FBGToyPoints", distribution=self.distribution)
        self.group("No guidance", 1)
        self.show(model, 1.0, "unguided")
        self.group("Plain CFG", 2, CFG_GROUP)
        self.show(model, cfg, f"CFG {cfg:g}")
        self.group("Autoguidance", 3, OUR_GROUP)
        self.show(self.add_folded("FBGWeakGuide", model=model, weak_model=model.out(1)), cfg, f"autoguidance {cfg:g}")

    def show(self, model: Node, cfg: float, label: str) -> None:
        sampler = self.add_folded(
            "KSampler", f"KSampler, cfg {cfg:g}", model=model, positive=self.points, negative=self.points.out(1),
            latent_image=self.points.out(2), steps=32, cfg=cfg, sampler_name="euler", scheduler="simple",
        )  # fmt: skip
        self.add("FBGToyPlot", distribution=self.distribution, latent=sampler, label=label)


def leaves() -> Template:
    note = (
        "### Many classes: CFG wins\nPress **Run**. Each dot is a sample, and belongs on the grey branch of its own "
        "number. Look at the middle: unguided, the colours mix. CFG parts them best. Compare **wrong class** under "
        "the plots."
    )
    return Toy("09_leaves", note, 24, 1, 128, 1.3)


def autoguidance() -> Template:
    note = (
        "### Fine detail: autoguidance wins\nPress **Run**; training takes some seconds. Unguided, dots stray between "
        "the twigs (**outliers**). CFG empties the stems (**coverage**). Autoguidance steers away from a less trained "
        "model, and keeps both."
    )
    return Toy("10_autoguidance", note, 4, 3, 2048, 1.75)


def templates() -> list[Template]:
    return [leaves(), autoguidance()]
