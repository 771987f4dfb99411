"""What scores a set of pictures: DINOv2's features, and two measures over them."""

import contextlib
import io
from functools import cache
from typing import Any

import torch
from prdc import compute_prdc
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.image.fid import FrechetInceptionDistance
from transformers import AutoModel

# 4 x 4 patches, for pictures of 32 px. At its usual 224 px, DINOv2 alone would take hours.
DINO_PIXELS = 56
# Real backgrounds are perfectly smooth, and DINOv2 scores an invisible ripple in them above any visible fault.
# The same grain on real and drawn pictures hides that.
GRAIN = 0.1
_IMAGENET_MEAN, _IMAGENET_STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


@cache
def _dino() -> Any:
    # In float32, since bfloat16 is emulated, very slowly, on most CPUs.
    return AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.float32).eval()


def features(pictures: Tensor, seed: int) -> Tensor:
    grainy = pictures + GRAIN * torch.randn(pictures.shape, generator=torch.Generator().manual_seed(seed))
    enlarged = functional.interpolate(grainy / 2 + 0.5, size=DINO_PIXELS, mode="bicubic").clamp(0, 1)
    return torch.cat(
        [_dino()(chunk).pooler_output for chunk in ((enlarged - _IMAGENET_MEAN) / _IMAGENET_STD).split(64)]
    )


def with_moments(mean: Tensor, covariance: Tensor) -> Tensor:
    """Points with just this mean and covariance, which is all that the distance reads of real pictures."""
    variances, axes = torch.linalg.eigh(covariance.double())
    arms = (axes * (variances.clamp(min=0) * (len(mean) - 0.5)).sqrt()).T.float()
    return mean + torch.cat([arms, -arms])


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    given = nn.Identity()
    given.num_features = real.shape[1]  # type: ignore[assignment]
    metric = FrechetInceptionDistance(feature=given)
    metric.update(real, real=True)
    metric.update(fake, real=False)
    return metric.compute().item()


def precision_and_recall(real: Tensor, fake: Tensor) -> tuple[float, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        scores = compute_prdc(real.numpy(), fake.numpy(), nearest_k=5)
    return float(scores["precision"]), float(scores["recall"])
