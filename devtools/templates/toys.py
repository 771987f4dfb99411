"""Templates for the 2-D playground. Each is one of the study's settings."""

from ..graph import Node
from .template import CFG_GROUP, OUR_GROUP, Template

_PLOT = 340


class Toy(Template):
    """No guidance, CFG and autoguidance side by side, on one pair of networks."""

    def __init__(
        self, name: str, heading: str, note: str, classes: int, depth: int, iterations: int, cfg: float
    ) -> None:
        super().__init__(name, heading, note, 3)
        self.group("Data and model")
        self.distribution = self.add("FBGToyDistribution", num_classes=classes, max_depth=depth)
        model = self.add(
            "FBGToyTrain", distribution=self.distribution, iterations=iterations, weak_iterations=iterations // 4,
            weak_width=64,
        )  # fmt: skip
        self.points = self.add("FBGToyPoints", distribution=self.distribution)
        self.group("No guidance", width=_PLOT, level=True)
        self.show(model, 1.0, "unguided")
        self.group("Plain CFG", CFG_GROUP, _PLOT, level=True)
        shared = self.add("PrimitiveFloat", "cfg for both guided plots", value=cfg)
        self.show(model, shared, "CFG")
        self.group("Autoguidance", OUR_GROUP, _PLOT, level=True)
        self.show(self.add("FBGWeakGuide", model=model, weak_model=model.out(1)), shared, "autoguidance")

    def show(self, model: Node, cfg: Node | float, label: str) -> None:
        sampler = self.add_folded(
            "KSampler", model=model, positive=self.points, negative=self.points.out(1),
            latent_image=self.points.out(2), steps=32, cfg=cfg, sampler_name="euler", scheduler="simple",
        )  # fmt: skip
        self.add("FBGToyPlot", distribution=self.distribution, latent=sampler, label=label)


def leaves() -> Template:
    note = (
        "Press Run. Each dot is a sample, and belongs on the grey branch of its own number. Look at the middle: "
        'without guidance, the colours mix. CFG parts them best. Zoom in, and compare "wrong class" under the plots.'
    )
    return Toy("09_leaves", "with many classes, CFG wins", note, 24, 1, 128, 1.3)


def autoguidance() -> Template:
    note = (
        'Press Run, and wait while the model trains. Without guidance, dots stray between the twigs: see "outliers" '
        'under the plots. CFG empties the stems: see "coverage". Autoguidance steers away from a less trained model, '
        "so it has fewer strays and keeps the stems. Zoom in to read the scores."
    )
    return Toy("10_autoguidance", "with fine detail, autoguidance wins", note, 4, 3, 2048, 1.75)


def templates() -> list[Template]:
    return [leaves(), autoguidance()]
