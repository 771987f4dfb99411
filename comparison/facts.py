"""What a shared page says of the workflow."""

from contextlib import suppress

from . import Refusal, finding
from .sides import Sides
from .wiring import is_link

_MODEL_FILES = ("ckpt_name", "unet_name", "model_name")
_SETTINGS = {"Sampler": ("sampler_name", "scheduler"), "Steps": ("steps",)}


def facts(sides: Sides) -> dict[str, str]:
    wiring, unknown = sides.plain, "set by another node"

    def values(ids: list[str], names: tuple[str, ...]) -> list[str]:
        found = (wiring.value(id, name) for name in names for id in ids)
        return [str(each) for each in found if each is not None and not is_link(each)]

    models, parts = wiring.behind(sides.guided, "MODEL"), wiring.behind(sides.samplers, "SAMPLER", "SIGMAS")
    loaders = [id for id in models if not wiring.inputs_of(id, "MODEL") and wiring.gives(id, "MODEL")]
    files = [name.replace("\\", "/").rpartition("/")[2] for name in values(loaders, _MODEL_FILES)]
    cfgs = [cfg for id in sides.guided for cfg in finding.cfgs(wiring, id)]
    found = {
        "Model": files or [wiring.schema(id)["display_name"] or wiring.kind(id) for id in loaders],
        **{fact: values(parts, names) for fact, names in _SETTINGS.items()},
        "cfg": [f"{cfg:g}" if isinstance(cfg, int | float) else unknown for cfg in cfgs],
    }
    return {fact: ", ".join(dict.fromkeys(texts)) or unknown for fact, texts in found.items()}


def own_prompt(sides: Sides) -> str:
    with suppress(Refusal):
        texts = (sides.plain.value(*field) for field in finding.prompt_fields(sides.plain, []))
        if shown := [text for text in texts if isinstance(text, str) and text.strip()]:
            return shown[0][:2000]
    return "The workflow's own prompt"
