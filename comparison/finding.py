"""Finds a workflow's samplers, its cfg, its seeds and its prompt."""

import re
from typing import Any

from . import ChoosePromptNode, Refusal
from .wiring import Wiring, is_link, links, reach

Field = tuple[str, str]  # a node's id and the name of an input

_CFG = re.compile(r"(^|_)cfg($|_)", re.IGNORECASE)
_NEGATIVE = re.compile(r"neg|uncond|empty|cond2|-$", re.IGNORECASE)
_OTHER_TEXT = re.compile(r"neg|system|lyrics|template|wildcard", re.IGNORECASE)
_SEEDS = ("seed", "noise_seed")


def model_users(wiring: Wiring) -> list[str]:
    """Samplers and guiders, at any cfg. A patch such as RenormCFG has a model and a cfg too, but gives a model."""
    return [
        id
        for id in sorted(wiring.running)
        if set(wiring.inputs_of(id, "MODEL")) & set(links(wiring.nodes[id]))
        and wiring.gives(id, "GUIDER", "LATENT", "IMAGE")
    ]


def model_input(wiring: Wiring, id: str) -> str:
    names = wiring.inputs_of(id, "MODEL")
    return "model" if "model" in names else names[0]


def cfgs(wiring: Wiring, id: str) -> list[Any]:
    return [wiring.value(id, name) for name in wiring.inputs_of(id, "FLOAT") if _CFG.search(name)]


def is_guided(wiring: Wiring, id: str) -> bool:
    """A cfg that is computed, or that a guider keeps elsewhere, counts as guided until a trace says otherwise."""
    if not (found := cfgs(wiring, id)):
        return wiring.gives(id, "GUIDER") and any(map(_NEGATIVE.search, wiring.inputs_of(id, "CONDITIONING")))
    found += [wiring.value(each, "cfg") for each in model_path(wiring, id) if wiring.kind(each) == "CFGOverride"]
    return any(not isinstance(cfg, int | float) or cfg > 1 for cfg in found)


def model_path(wiring: Wiring, user: str) -> list[str]:
    """A sampler or guider, and the nodes that its model passes through."""
    return wiring.behind([user], "MODEL")


def samplers_of(wiring: Wiring, users: list[str]) -> list[str]:
    """A guider's steps are taken by the samplers that it feeds."""

    def onward(id: str) -> list[str]:
        return [] if wiring.gives(id, "LATENT", "IMAGE") else wiring.consumers(id)

    return sorted(id for id in reach(users, onward) & wiring.running if wiring.gives(id, "LATENT", "IMAGE"))


def seed_fields(wiring: Wiring) -> list[Field]:
    """Only the seeds of noise. Any other, such as a prompt generator's, stays."""
    ids = {*samplers_of(wiring, model_users(wiring)), *(id for id in wiring.nodes if wiring.gives(id, "NOISE"))}
    return [(id, name) for id in sorted(ids) for name in wiring.inputs_of(id, "INT") if name in _SEEDS]


def prompt_fields(wiring: Wiring, chosen: list[str]) -> list[Field]:
    positive, negative = _encoders(wiring, negative=False), _encoders(wiring, negative=True)
    for id in chosen:
        if id not in wiring.nodes or not _texts(wiring, id, True):
            raise ChoosePromptNode(f"Node {id} has no text, or feeds no output.", choices(wiring))
    fields = [(id, name) for id in chosen or sorted(positive) for name in _texts(wiring, id, bool(chosen))]
    if not fields:
        raise ChoosePromptNode("Found no text on the positive wire.", choices(wiring))
    # A node that encodes both prompts has an input for each.
    only_one = [id for id in negative if wiring.schema(id)["output"].count("CONDITIONING") == 1]
    in_negative = wiring.upstream(id for id in only_one if _texts(wiring, id))
    for id in (id for id, _ in fields if id in in_negative):
        raise Refusal(f"{wiring.name(id)} feeds the negative prompt, which must stay. Give each prompt its own node.")
    written = {id: {str(wiring.value(id, name)) for each, name in fields if each == id} for id, _ in fields}
    if not chosen and not set.intersection(*written.values()):
        raise ChoosePromptNode("There are several different positive prompts.", choices(wiring, list(written)))
    return fields


def _encoders(wiring: Wiring, negative: bool) -> set[str]:
    """The nodes along the positive or the negative wires."""

    def wires(id: str, negative: bool | None) -> list[tuple[str, int]]:
        names = wiring.live_links(id) if wiring.kind(id) == "ComfySwitchNode" else wiring.inputs_of(id, "CONDITIONING")
        return [
            (link[0], link[1])
            for name, link in wiring.live_links(id).items()
            if name in names and negative in (None, bool(_NEGATIVE.search(name)))
        ]

    def back(wire: tuple[str, int]) -> list[tuple[str, int]]:
        id, slot = wire
        if wiring.kind(id) == "ConditioningZeroOut":  # no text survives it
            return []
        schema = wiring.schema(id)
        carries_both = schema["output"].count("CONDITIONING") > 1  # as Apply ControlNet and WanImageToVideo do
        return wires(id, bool(_NEGATIVE.search(schema["output_name"][slot])) if carries_both else None)

    return {id for id, _ in reach([wire for id in model_users(wiring) for wire in wires(id, negative)], back)}


def _texts(wiring: Wiring, id: str, any_size: bool = False) -> list[str]:
    names = wiring.inputs_of(id, "STRING", multiline=True) or (wiring.inputs_of(id, "STRING") if any_size else [])
    return [name for name in names if not _OTHER_TEXT.search(name)]


def choices(wiring: Wiring, ids: list[str] | None = None) -> dict[str, str]:
    """The nodes that hold text."""
    return {
        id: f"{wiring.name(id)}: {'from another node' if is_link(text) else repr(str(text)[:60])}"
        for id in ids or wiring.nodes
        for text in [wiring.value(id, name) for name in _texts(wiring, id)[:1]]
    }
