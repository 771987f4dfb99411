"""Reads the prompt that ComfyUI is running."""

from typing import Any

from comfy_execution.graph_utils import is_link


def upstream(prompt: dict[str, Any], link: Any) -> list[str]:
    """The node that a link comes from, then all that feed it, nearest first."""
    nodes = [link[0]] if is_link(link) else []
    for node in nodes:
        sources = (value[0] for value in prompt[node]["inputs"].values() if is_link(value))
        nodes += [source for source in dict.fromkeys(sources) if source not in nodes]
    return nodes


def sampler_cfg(prompt: dict[str, Any], link: Any) -> float | None:
    """The cfg typed into the sampler that a link comes from, into its guider, or into a number wired to either."""
    inputs = prompt[link[0]]["inputs"] if is_link(link) else {}
    cfg: Any = (prompt[inputs["guider"][0]]["inputs"] if is_link(inputs.get("guider")) else inputs).get("cfg")
    cfg = prompt[cfg[0]]["inputs"].get("value") if is_link(cfg) else cfg
    return float(cfg) if isinstance(cfg, int | float) else None
