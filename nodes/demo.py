"""FBG Demo Model."""

from comfy_api.latest import io

from .schema import CATEGORY


class FBGDemoLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FBGDemoLoader",
            display_name="FBG Demo Model",
            category=CATEGORY,
            description="A tiny built-in checkpoint that draws clothes at 256 x 256. Try 'red sneaker on blue'.",
            inputs=[],
            outputs=[
                io.Model.Output(display_name="MODEL", tooltip="A small flow model; cfg 2 to 4 suits it."),
                io.Clip.Output(display_name="CLIP", tooltip="For CLIP Text Encode: a colour, an item, a background."),
                io.Vae.Output(display_name="VAE", tooltip="Enlarges the 32 x 32 result to 256 x 256."),
            ],
        )

    @classmethod
    def execute(cls) -> io.NodeOutput:
        from .models.demo_checkpoint import load

        return io.NodeOutput(*load())
