"""Reads the prompt that ComfyUI is running."""

from typing import Any

from comfy_execution.graph_utils import is_link

_GUIDANCE = {"FBGAuto", "FBGApply", "FBGGuider", "FBGPaper", "FBGInterval", "FBGWeakGuide"}
_PARTS = ("guider", "noise", "sampler", "sigmas")
_SETTINGS = ("cfg", "seed", "noise_seed", "steps", "sampler_name", "scheduler", "denoise")
_SAMPLES_WITH = ("model", "guider", "basic_pipe", "pipe")


def upstream(prompt: dict[str, Any], link: Any) -> list[str]:
    """The node that a link comes from, then all that feed it, nearest first."""
    nodes = [link[0]] if is_link(link) else []
    for node in nodes:
        sources = (value[0] for value in prompt[node]["inputs"].values() if is_link(value))
        nodes += [source for source in dict.fromkeys(sources) if source not in nodes]
    return nodes


def sampler_settings(prompt: dict[str, Any], link: Any) -> dict[str, Any]:
    """What is typed into the sampler that a link comes from, into its parts, or into a primitive wired to either."""
    inputs = prompt[link[0]]["inputs"] if is_link(link) else {}
    parts = [prompt[value[0]]["inputs"] for name, value in inputs.items() if name in _PARTS and is_link(value)]
    given = {name: value for each in (*parts, inputs) for name, value in each.items() if name in _SETTINGS}
    typed = {name: prompt[each[0]]["inputs"].get("value") if is_link(each) else each for name, each in given.items()}
    return {name.removeprefix("noise_"): each for name, each in typed.items() if isinstance(each, int | float | str)}


def is_guided(prompt: dict[str, Any], link: Any) -> bool | None:
    """Whether the nearest sampler behind a link has this pack's guidance. None where there is no graph to tell by."""
    for node in upstream(prompt, link):
        inputs = prompt[node]["inputs"]
        if sources := [value for name, value in inputs.items() if name.startswith(_SAMPLES_WITH) and is_link(value)]:
            behind = [each for source in sources for each in upstream(prompt, source)]
            return any(prompt[each]["class_type"] in _GUIDANCE for each in behind)
    return None
