"""Templates for the 2-D playground. Each is one of the study's settings."""

from ..graph import Node
from .template import OURS, PLAIN, Template

_COLUMNS = (410, 775, 1140)
_LANES = {"positive": 8, "negative": 28, "latent_image": 48, "cfg": 68, "model": 88}


class Toy(Template):
    """No guidance, CFG and autoguidance side by side, on one pair of networks. What they share runs along the top."""

    def __init__(
        self, name: str, heading: str, note: str, classes: int, depth: int, iterations: int, cfg: float
    ) -> None:
        super().__init__(name, heading, note)
        self.place_note(1500, 50, 340, 150 + len(note))  # a line holds about as many letters as it is high
        self.distribution = self.place(
            self.add("FBGToyDistribution", num_classes=classes, max_depth=depth), 30, 22, 250
        )
        model = self.add(
            "FBGToyTrain", distribution=self.distribution, iterations=iterations, weak_iterations=iterations // 4,
            weak_width=64,
        )  # fmt: skip
        self.points = self.add("FBGToyPoints", distribution=self.distribution)
        self.route(self.place(model, 30, 275, 250), "distribution", (290, 232), (8, 232))
        self.route(self.place(self.points, 30, 600, 250), "distribution", (290, 232), (8, 232), (8, 610))
        shared = self.place(self.add("PrimitiveFloat", "cfg of both guided plots", value=cfg), 460, 150, 240)
        guided = self.place(self.add("FBGWeakGuide", model=model, weak_model=model.out(1)), 810, 112, colour=OURS)
        self.route(guided, "model", (365, 88), (730, 88))
        self.route(guided, "weak_model", (385, 118), (730, 118))
        self.show(0, model, 1.0, "unguided")
        self.show(1, model, shared, "CFG", PLAIN)
        self.show(2, guided, shared, "autoguidance", OURS)

    def show(self, column: int, model: Node, cfg: Node | float, label: str, colour: str = "") -> None:
        x, bus = _COLUMNS[column], [left - 45 for left in _COLUMNS[: column + 1]]
        sampler = self.add(
            "KSampler", model=model, positive=self.points, negative=self.points.out(1),
            latent_image=self.points.out(2), steps=32, cfg=cfg, sampler_name="euler", scheduler="simple",
        )  # fmt: skip
        self.fold(sampler, x, 276)
        if column:
            for name in ("positive", "negative", "latent_image"):
                self.route(sampler, name, *((left, _LANES[name]) for left in bus))
        if column == 1:
            self.route(sampler, "model", *((left, _LANES["model"]) for left in bus))
        if column == 2:
            self.route(sampler, "cfg", *((left, _LANES["cfg"]) for left in bus[1:]))
        plot = self.add("FBGToyPlot", distribution=self.distribution, latent=sampler, label=label)
        self.place(plot, x, 350, 340, 540, colour)
        self.route(plot, "distribution", *((left + 25, 322) for left in bus))


def leaves() -> Template:
    note = (
        "Press Run. Each dot is a sample, and belongs on the grey branch of its own number.\n\nLook at the middle: "
        'without guidance, the colours mix. CFG parts them best. Compare "wrong class" under the plots.'
    )
    return Toy("09_leaves", "with many classes, CFG wins", note, 24, 1, 128, 1.3)


def autoguidance() -> Template:
    note = (
        "Press Run, and wait while the model trains.\n\n"
        'Without guidance, dots stray between the twigs: see "outliers" under the plots. CFG empties the stems: see '
        '"coverage".\n\nAutoguidance steers away from a less trained model, so it has fewer strays and keeps the stems.'
    )
    return Toy("10_autoguidance", "with fine detail, autoguidance wins", note, 4, 3, 2048, 1.75)


def templates() -> list[Template]:
    return [leaves(), autoguidance()]
