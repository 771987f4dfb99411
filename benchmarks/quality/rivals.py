"""The rivals that ComfyUI has no node for. Each turns ComfyUI's two predictions into the two to mix."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class Rival(ABC):
    """For one run of a sampler that calls the model once a step."""

    def __init__(self) -> None:
        self.step = -1
        self.unneeded = 0  # negative passes that ran only because another image of the batch needed one

    def wants_negative(self) -> bool:
        return True

    @abstractmethod
    def negative(self, x: Tensor, sigma: float, positive: Tensor, real: Tensor | None) -> Tensor: ...

    def added_to(self, model: Any) -> Any:
        from comfy.samplers import calc_cond_batch

        def predict(args: dict[str, Any]) -> list[Tensor]:
            self.step += 1
            wanted, x, sigma = self.wants_negative(), args["input"], args["sigma"]
            conds = [args["conds"][0], args["conds"][1] if wanted else None]
            positive, real = calc_cond_batch(args["model"], conds, x, sigma, args["model_options"])
            return [positive, self.negative(x, sigma[0].item(), positive, real if wanted else None)]

        model = model.clone()
        model.set_model_sampler_calc_cond_batch_function(predict)
        return model


class MamboG(Rival):
    """arXiv 2508.03442, with diffusers' default: scale = 1 + (cfg - 1) * exp(-8 * |c - u| / |u|) in network outputs."""

    def negative(self, x: Tensor, sigma: float, positive: Tensor, real: Tensor | None) -> Tensor:
        assert real is not None
        # Noise and velocity are both (x - prediction) / sigma.
        difference, size = (
            torch.linalg.vector_norm(v, dim=(1, 2, 3), keepdim=True) for v in (positive - real, x - real)
        )
        return positive.lerp(real, (-8 * difference / size).exp())


class AdaptiveGuidance(Rival):
    """arXiv 2312.12487, as in ComfyUI-Adaptive-Guidance: CFG until the denoised predictions' cosine is 0.99."""

    def __init__(self) -> None:
        super().__init__()
        self._done = torch.tensor(False)

    def wants_negative(self) -> bool:
        return not self._done.all()

    def negative(self, x: Tensor, sigma: float, positive: Tensor, real: Tensor | None) -> Tensor:
        if real is None:
            return positive
        done = self._done.to(x.device)
        self.unneeded += int(done.sum())
        self._done = done | (functional.cosine_similarity(positive.flatten(1), real.flatten(1)) >= 0.99)
        return torch.where(done.view(-1, 1, 1, 1), positive, real)


class HeldNegative(Rival):
    """CFG with a real negative at every third step. In between, the difference of the network's outputs is held."""

    def wants_negative(self) -> bool:
        return self.step % 3 == 0

    def negative(self, x: Tensor, sigma: float, positive: Tensor, real: Tensor | None) -> Tensor:
        if real is not None:
            self._held = (positive - real) / sigma
        return positive - sigma * self._held
