"""Thin schemas: each builds its settings and makes one call."""

from comfy_api.latest import ComfyExtension, io

from .compare import add_routes
from .demo import FBGDemoLoader
from .feedback import FBGApply, FBGAuto, FBGGuider, FBGPaper
from .interval import FBGInterval
from .toys import FBGToyDistribution, FBGToyPlot, FBGToyPoints, FBGToyTrain
from .tracer import FBGTracer
from .weak_guide import FBGWeakGuide


class FeedbackGuidance(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        add_routes()  # here, since ComfyUI 0.3.75 never calls on_load
        guidance = [FBGAuto, FBGApply, FBGGuider, FBGPaper, FBGInterval, FBGWeakGuide, FBGTracer]
        return [*guidance, FBGDemoLoader, FBGToyDistribution, FBGToyTrain, FBGToyPoints, FBGToyPlot]
