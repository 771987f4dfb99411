"""The two graphs that are compared."""

import uuid
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import Refusal, finding
from .finding import Field
from .wiring import Nodes, Wiring, digest, is_link, links, reach

PLAIN, FEEDBACK = SIDES = ("without", "with")
AT_CFG_1 = "Feedback Guidance does nothing at cfg 1, so both sides would be the same. Use a workflow with a higher cfg."
_FEEDBACK_NODES = ("FBGAuto", "FBGApply", "FBGPaper", "FBGGuider")
_MODEL_NODES = ("FBGAuto", "FBGApply", "FBGPaper", "FBGInterval", "FBGWeakGuide")
_WHOLE_RUN = {"unit": "percent", "start": 0.0, "end": 1.0}  # stock CFG to the last bit, with a trace
_SAVED_AS = "fbg-compare/saved/run"  # on both sides, since ComfyUI lists file names


class Settings(NamedTuple):
    """Of the Feedback Guidance node that is added."""

    strength: float | None = None  # None takes that of the workflow's own node, or else 1
    save_passes: bool = True
    replaces_strength: bool = False  # in the workflow's own nodes too


@dataclass(frozen=True)
class Sides:
    graphs: dict[str, Nodes]  # with neither prompt nor seed, so equal for two exports of one workflow
    prompt_fields: list[Field]
    seed_fields: list[Field]
    samplers: list[str]  # the guided ones
    unshared: set[str]  # those samplers and all after them: what one side cannot take from the other's cache
    outputs: list[str]
    watchers: dict[str, str]  # for a sampler, the node that shows its trace
    earlier: dict[str, set[str]]  # for a sampler, the nodes that it waits for
    notes: list[str]
    plain: Wiring  # the workflow without this pack
    guided: list[str]  # the samplers and guiders whose model gets the node
    strength: float
    own_strength: float | None  # that of the workflow's own node, if it has one
    lacks_node: bool

    def graph(self, side: str, text: str, seed: int) -> Nodes:
        nodes = deepcopy(self.graphs[side])
        _fill(nodes, self.prompt_fields, text)
        _fill(nodes, self.seed_fields, seed)
        # ComfyUI does not pass an unknown input on, but its cache counts it. So every sampler runs for real.
        for id in self.samplers:
            nodes[id]["inputs"]["fbg_compare_run"] = uuid.uuid4().hex
        return nodes


def make_sides(nodes: Nodes, schemas: dict[str, Any], settings: Settings, prompt_nodes: list[str] | None) -> Sides:
    """With `prompt_nodes` None, the workflow's prompt stays. If it is empty, prompts go on the positive wire."""
    own = Wiring(nodes, schemas)
    _refuse_unlaid_wires(own)
    plain = _without_twins(_without_pack(nodes, schemas), own)
    users = finding.model_users(plain)
    guided = [id for id in users if finding.is_guided(plain, id)]
    if not users:
        raise Refusal(
            "Found no sampler that takes a MODEL and leads to something to show. Connect a sampler to a node such as "
            "Save Image. Feedback Guidance cannot reach packs with a model type of their own, such as WanVideoWrapper."
        )
    if not guided:
        found = (f"{plain.name(id)} is at cfg {max(finding.cfgs(plain, id), default=1):g}" for id in users)
        raise Refusal(f"{', and '.join(found)}. {AT_CFG_1}")
    samplers = finding.samplers_of(plain, guided)
    unshared = plain.downstream(samplers)
    outputs = sorted(id for id in unshared if plain.schema(id)["output_node"])
    prompt_fields = [] if prompt_nodes is None else finding.prompt_fields(plain, prompt_nodes)
    seed_fields = finding.seed_fields(plain)
    traced = [id for id in samplers if plain.gives(id, "LATENT")]
    notes = [_where_prompts_go(plain, id, name) for id, name in prompt_fields]
    notes += [f"{plain.name(id)} has no cfg above 1, so it is left alone." for id in users if id not in guided]
    notes += [
        f"{plain.name(id)} gives no latent, so its passes are not counted." for id in samplers if id not in traced
    ]
    if not seed_fields:
        notes.append("Found no seed to set, so every seed may give the same result.")

    graphs = {}
    kept = sorted(id for id in own.upstream(outputs) if own.kind(id) in (*_MODEL_NODES, *_FEEDBACK_NODES))
    if kept:
        notes.append(f"Only the side with Feedback Guidance keeps {', '.join(map(own.name, kept))}.")
    adjustable = [id for id in kept if "strength" in own.nodes[id]["inputs"]]
    own_strength = next((each for id in adjustable if isinstance(each := own.value(id, "strength"), int | float)), None)
    strength = float(next(each for each in (settings.strength, own_strength, 1) if each is not None))
    is_replaced = settings.replaces_strength and strength != own_strength and settings.strength is not None
    lacking = [id for id in guided if not _has_feedback(own, id)]
    for side, wiring in {PLAIN: plain, FEEDBACK: own}.items():
        graph = {id: _node(node["class_type"], **node["inputs"]) for id, node in wiring.nodes.items()}
        added: Nodes = {}
        _fill(graph, [(id, "strength") for id in adjustable if side == FEEDBACK and is_replaced], strength)
        for id in guided if side == PLAIN else lacking:
            ours = {"strength": strength, "save_passes": settings.save_passes}
            kind, inputs = ("FBGInterval", _WHOLE_RUN) if side == PLAIN else ("FBGAuto", ours)
            wired, name = graph[id]["inputs"], finding.model_input(wiring, id)
            added[f"fbg-model-{id}"] = _node(kind, model=wired[name], **inputs)
            wired[name] = [f"fbg-model-{id}", 0]
        for id in traced:
            added[f"fbg-tracer-{id}"] = _node("FBGTracer", latent=[id, plain.schema(id)["output"].index("LATENT")])
            added[f"fbg-trace-{id}"] = _node("PreviewAny", source=[f"fbg-tracer-{id}", 3])
        _fill(graph, [*prompt_fields, *seed_fields], None)
        for id in (id for id in outputs if "filename_prefix" in graph[id]["inputs"]):
            graph[id]["inputs"]["filename_prefix"] = _SAVED_AS
        graphs[side] = _needed_by(graph | added, [*outputs, *added])
    return Sides(
        graphs, prompt_fields, seed_fields, samplers, unshared, outputs, {id: f"fbg-trace-{id}" for id in traced},
        {id: plain.upstream([id]) - {id} for id in traced}, notes, plain, guided,
        strength if lacking or is_replaced or own_strength is None else own_strength, own_strength, bool(lacking),
    )  # fmt: skip


def _refuse_unlaid_wires(wiring: Wiring) -> None:
    if not any(wiring.kind(id).startswith("Anything Everywhere") for id in wiring.nodes):
        return
    for id in sorted(wiring.running):
        if unwired := sorted(wiring.schema(id)["input"].get("required", {}).keys() - wiring.nodes[id]["inputs"].keys()):
            raise Refusal(
                f"{wiring.name(id)} has no wire into {unwired[0]}. Anything Everywhere lays its wires only when you "
                "press Run: turn on its setting 'Always modify graph', and try again."
            )


def _without_pack(nodes: Nodes, schemas: dict[str, Any]) -> Wiring:
    """The workflow with this pack's guidance bypassed, less what only a Tracer or no output at all needs."""
    wiring = Wiring(deepcopy(nodes), schemas)
    for id, node in wiring.nodes.items():
        if node["class_type"] == "FBGGuider":
            stock = ("model", "positive", "negative", "cfg")
            node |= _node("CFGGuider", **{name: value for name, value in node["inputs"].items() if name in stock})
        elif node["class_type"] in _MODEL_NODES and "model" in links(node):
            for other in wiring.nodes.values():
                other["inputs"] |= {name: node["inputs"]["model"] for name, to in links(other).items() if to[0] == id}
    plots = wiring.downstream(id for id in nodes if wiring.kind(id) == "FBGTracer")
    outputs = [id for id in nodes if wiring.schema(id)["output_node"] and id not in plots]
    return Wiring(_needed_by(wiring.nodes, outputs), schemas)


def _without_twins(plain: Wiring, own: Wiring) -> Wiring:
    """A workflow that sets CFG beside Feedback Guidance would show each picture twice. The guided one stays."""
    ignored = set(finding.seed_fields(plain))
    signatures: dict[str, str] = {}
    for id in plain.in_order():
        inputs = {
            name: [signatures[value[0]], value[1]] if is_link(value) else value
            for name, value in plain.nodes[id]["inputs"].items()
            if name != "filename_prefix" and (id, name) not in ignored
        }
        signatures[id] = digest(plain.kind(id), inputs)
    guided = own.downstream(id for id in own.nodes if own.kind(id) in _FEEDBACK_NODES)
    outputs = sorted((id for id in plain.nodes if plain.schema(id)["output_node"]), key=guided.__contains__)
    return plain.only(_needed_by(plain.nodes, list({signatures[id]: id for id in outputs}.values())))


def _where_prompts_go(wiring: Wiring, id: str, name: str) -> str:
    value = wiring.value(id, name)
    cut_off = (
        f", in place of what {wiring.name(value[0])} gives. To keep that, choose an earlier prompt node"
        if is_link(value)
        else ""
    )
    return f"The prompts go into '{name}' of {wiring.name(id)}{cut_off}."


def _has_feedback(wiring: Wiring, user: str) -> bool:
    return any(wiring.kind(id) in _FEEDBACK_NODES for id in finding.model_path(wiring, user))


def _needed_by(nodes: Nodes, ids: list[str]) -> Nodes:
    needed = reach(ids, lambda id: [source for source, _ in links(nodes[id]).values()])
    return {id: node for id, node in nodes.items() if id in needed}


def _node(kind: str, /, **inputs: Any) -> dict[str, Any]:
    return {"class_type": kind, "inputs": inputs}


def _fill(nodes: Nodes, fields: list[Field], value: Any) -> None:
    for id, name in fields:
        if id in nodes:
            nodes[id]["inputs"][name] = value
