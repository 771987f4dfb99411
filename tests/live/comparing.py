"""Graphs for the comparison's tests."""

from devtools.graph import Graph

MARKUP = "</script><img src=x onerror=alert(1)> & 猫"


class Demo(Graph):
    def __init__(self):
        super().__init__()
        self.loader = self.add("FBGDemoLoader")
        self.positive, self.negative = self.encode("red dress"), self.encode("white bag")
        self.latent = self.add("EmptyLatentImage", width=256, height=256)

    def encode(self, text):
        return self.add("CLIPTextEncode", clip=self.loader.out(1), text=text)

    def sample(self, **inputs):
        wires = {"model": self.loader, "positive": self.positive, "negative": self.negative}
        return self.save(self.add("KSampler", **wires | {"latent_image": self.latent, "steps": 8, "cfg": 4.0} | inputs))

    def save(self, sampler):
        self.sampler = sampler
        self.decoder = self.add("VAEDecode", samples=sampler, vae=self.loader.out(2))
        self.saver = self.add("SaveImage", images=self.decoder)
        return self


def wan_video():
    """Two experts that save a video, and the node that stands in for the tiny Wan's text encoder."""
    graph = Graph()
    text = graph.add("StringLength", string="a prompt")
    wires = {"positive": graph.add("WanPrompt", seed=text), "negative": graph.add("WanPrompt", seed=2), "steps": 8}
    latent = graph.add("EmptyHunyuanLatentVideo", width=64, height=64, length=17)
    halves = {
        "high": {"end_at_step": 4, "return_with_leftover_noise": "enable"},
        "low": {"start_at_step": 4, "add_noise": "disable"},
    }
    for name, half in halves.items():
        model = graph.add("UNETLoader", unet_name=f"{name}.safetensors")
        latent = graph.add("KSamplerAdvanced", model=model, cfg=3.5, latent_image=latent, **wires | half)
    channels = graph.add("VAEDecode", samples=latent, vae=graph.add("FBGDemoLoader").out(2))
    graph.frames = graph.add("SplitImageWithAlpha", image=channels)
    graph.add("SaveWEBM", images=graph.frames, fps=2.0)
    return graph, text
