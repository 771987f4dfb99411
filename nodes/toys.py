"""The 2-D playground's nodes. Each imports the playground only when it runs."""

from typing import Any

import torch
from comfy_api.latest import io, ui

from ..fbg.settings import SettingError, require
from .schema import CATEGORY, errors_from, expert, needs_matplotlib
from .tracer import found_trace

MOST_POINTS = 20_000
_Distribution = io.Custom("FBG_DISTRIBUTION")
_LABELS, _NAME = "fbg_labels", "fbg_distribution"  # samplers pass a latent's other keys on


def _distribution_input() -> Any:
    return _Distribution.Input("distribution", tooltip="From Toy Distribution.")


def _count(name: str, default: int, low: int, high: int, tooltip: str) -> Any:
    return io.Int.Input(name, default=default, min=low, max=high, tooltip=tooltip)


class FBGToyDistribution(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGToyDistribution",
            display_name="Toy Distribution",
            category=CATEGORY,
            description="A 2-D distribution with an exact density, to watch what guidance does to it.",
            inputs=[
                io.Combo.Input(
                    "shape", options=["leaves", "tree", "two gaussians"],
                    tooltip="leaves has as many classes as you choose. The other two have two classes.",
                ),
                _count("num_classes", 4, 2, 48, "For leaves. More classes are harder to keep apart."),
                _count("max_depth", 3, 1, 5, "For leaves: how often each class forks. Deeper has finer twigs."),
            ],
            outputs=[
                _Distribution.Output("distribution", "distribution", tooltip="For the other toy nodes."),
                io.Model.Output("exact_model", "exact_model", tooltip="A perfect model, which needs no training."),
            ],
        )  # fmt: skip

    @classmethod
    def execute(cls, shape: str, num_classes: int, max_depth: int) -> io.NodeOutput:
        from ..fbg.playground.toy import shapes
        from .models.toy_model import exact_model

        makers = {
            "leaves": lambda: shapes.leaves(num_classes, max_depth),
            "tree": shapes.tree,
            "two gaussians": shapes.two_gaussians,
        }
        with errors_from("Toy Distribution"):
            if shape not in makers:
                raise SettingError(f"shape is {shape!r}. Set it to one of: {', '.join(makers)}.")
            mixture = makers[shape]()
        return io.NodeOutput(mixture, exact_model(mixture))


class FBGToyTrain(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGToyTrain",
            display_name="Train Toy Model",
            category=CATEGORY,
            description="Trains a small network on a toy distribution, and a weaker one for Weak-Model Guide.",
            inputs=[
                _distribution_input(),
                _count("iterations", 4096, 1, 131_072, "More gives sharper branches, and less for guidance to mend."),
                _count("width", 64, 4, 512, "The network's size. Wider fits better and trains more slowly."),
                _count("weak_iterations", 512, 1, 131_072, "Fewer makes a worse weak model, which guides harder."),
                expert(_count("weak_width", 32, 4, 512, "The weak network's size. Keep it below width.")),
                expert(io.Combo.Input(
                    "loss", options=["plain", "dispersive", "deep supervision"],
                    tooltip="dispersive rewards spread-out predictions; deep supervision also trains the middle layer.",
                )),
                expert(_count("training_seed", 0, 0, 2**31 - 1, "Change it to train another pair of networks.")),
            ],
            outputs=[
                io.Model.Output("model", "model", tooltip="For a sampler or this pack's guidance nodes."),
                io.Model.Output("weak_model", "weak_model", tooltip="For Weak-Model Guide's weak_model."),
            ],
        )  # fmt: skip

    @classmethod
    def execute(
        cls, distribution: Any, iterations: int, width: int, weak_iterations: int, weak_width: int, loss: str,
        training_seed: int,
    ) -> io.NodeOutput:  # fmt: skip
        from ..fbg.playground.toy.training import check_size
        from .models.toy_model import trained_models

        with errors_from("Train Toy Model"):
            check_size(iterations, width)
            check_size(weak_iterations, weak_width, "weak_")
            sizes = [(iterations, width), (weak_iterations, weak_width)]
            return io.NodeOutput(*trained_models(distribution, sizes, training_seed, loss))


class FBGToyPoints(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGToyPoints",
            display_name="Toy Points",
            category=CATEGORY,
            description="The prompts and the empty latent for sampling a toy distribution.",
            inputs=[
                _distribution_input(),
                _count("points", 4000, 1, MOST_POINTS, "How many to sample. Scores need 80 for each class."),
                _count("only_class", 0, 0, 48, "Samples just this class, counted from 1. 0 takes all in turn."),
            ],
            outputs=[
                io.Conditioning.Output("positive", "positive", tooltip="Each point's class."),
                io.Conditioning.Output("negative", "negative", tooltip="No class in particular."),
                io.Latent.Output("latent", "latent", tooltip="For the sampler's latent_image."),
            ],
        )

    @classmethod
    def execute(cls, distribution: Any, points: int, only_class: int) -> io.NodeOutput:
        from ..fbg.playground.toy.mixture import NULL
        from .models.toy_model import conditioning, empty_points

        classes = distribution.classes
        with errors_from("Toy Points"):
            require("points", points, 1 <= points <= MOST_POINTS, f"1 to {MOST_POINTS:,}")
            require("only_class", only_class, 0 <= only_class <= classes, f"0 (all) or a class from 1 to {classes}")
        labels = torch.full((points,), only_class - 1) if only_class else torch.arange(points) % classes
        positive = conditioning(labels, distribution)
        latent = {"samples": empty_points(positive), _LABELS: labels, _NAME: distribution.name}
        return io.NodeOutput(positive, conditioning(torch.tensor([NULL]), distribution), latent)


class FBGToyPlot(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGToyPlot",
            display_name="Toy Plot",
            category=CATEGORY,
            description="Draws sampled points over the true density, and scores them.",
            is_output_node=True,
            inputs=[
                _distribution_input(),
                io.Latent.Input("latent", tooltip="From a sampler that started with Toy Points."),
                io.Combo.Input(
                    "colour_by", options=["class", "guidance"],
                    tooltip="guidance shows each point's mean scale, and needs a guidance node of this pack.",
                ),
                io.String.Input("label", default="", tooltip="The plot's title."),
            ],
            outputs=[
                io.Image.Output("plot", "plot", tooltip="The plot, for Save Image."),
                *(
                    io.Float.Output(name, name, tooltip=tooltip)
                    for name, tooltip in {
                        "sliced_wasserstein": "How far the points are from their classes overall. Lower is better.",
                        "class_accuracy": "The share of points that landed in the class asked for.",
                        "coverage": "The share of the true distribution that has a point nearby. True points get 0.97.",
                        "outliers": "The share of points off their class's branches. True points get 0.01.",
                        "wrong_class": "The share of points that clearly landed in another class. True points get 0.",
                    }.items()
                ),
            ],
        )  # fmt: skip

    @classmethod
    def execute(cls, distribution: Any, latent: dict[str, Any], colour_by: str, label: str) -> io.NodeOutput:
        from ..fbg.playground.toy.metrics import score
        from .models.toy_model import cancellable_progress

        with errors_from("Toy Plot"):
            points, labels = _labelled_points(latent, distribution)
            scales = _mean_scales(latent) if colour_by == "guidance" else None
        try:
            from ..fbg.canvas import image
            from ..fbg.playground.toy.plot import plot
        except ImportError as error:
            raise RuntimeError(needs_matplotlib("Toy Plot", error)) from error
        scores = score(distribution, points, labels, cancellable_progress(len(points)))
        picture = image(plot(distribution, points, labels, scores, scales, label))
        return io.NodeOutput(picture, *scores, ui=ui.PreviewImage(picture))


def _mean_scales(latent: dict[str, Any]) -> Any:
    trace = found_trace(latent)
    if not trace or not len(trace.sigmas):
        raise ValueError(
            "colour_by is guidance, but this sampler has no guidance node of this pack, so all points had one scale. "
            "Set colour_by to class."
        )
    return trace.scales.mean(axis=0)


def _labelled_points(latent: dict[str, Any], distribution: Any) -> tuple[torch.Tensor, torch.Tensor]:
    labels = latent.get(_LABELS)
    if labels is None or latent["samples"].shape != (len(labels), 2, 1, 1):
        raise ValueError("latent must come from a sampler that started with Toy Points.")
    if latent[_NAME] != distribution.name:
        raise ValueError(
            f"latent holds points of {latent[_NAME]}, but distribution is {distribution.name}. Connect distribution "
            "to the Toy Distribution that Toy Points has."
        )
    points = latent["samples"].flatten(1).float().cpu()
    if not points.isfinite().all():
        raise ValueError("latent holds NaN or infinity. Lower the sampler's cfg, or train the model for longer.")
    return points, labels
