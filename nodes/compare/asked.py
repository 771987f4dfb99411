"""What the panel asks for. It is stored with a comparison, so that a stopped one can go on."""

from typing import Any

from ...comparison import Refusal
from ...comparison.host import Host
from ...comparison.plan import MOST_PAIRS, Record, plan
from ...comparison.prompts import BUILT_IN, built_in_prompts, parse_prompts
from ...comparison.sides import Settings, Sides
from ...comparison.wiring import check_nodes

MOST_NODES = 5_000


def planned(host: Host, asked: dict[str, Any]) -> tuple[Record, Sides]:
    workflow, source, text = asked.get("workflow"), asked.get("prompts", "own"), asked.get("text", "")
    seeds, strength, chosen = asked.get("seeds", 8), asked.get("strength"), asked.get("prompt_node")
    if not isinstance(workflow, dict) or len(workflow) > MOST_NODES:
        raise Refusal(f"A comparison needs a workflow, of up to {MOST_NODES:,} nodes.")
    if type(seeds) is not int or not 1 <= seeds <= MOST_PAIRS:
        raise Refusal(f"Set Seeds to a whole number from 1 to {MOST_PAIRS:,}.")
    if strength is not None and not (type(strength) in (int, float) and 0 <= strength <= 100):
        raise Refusal("Set Strength to a number from 0 to 100.")
    if source not in ("own", "pasted", "built-in") or not isinstance(text, str):
        raise Refusal("Choose the workflow's own prompt, pasted prompts or the built-in ones.")
    nodes, prompts = check_nodes(workflow, "The workflow", "Check that it runs."), None
    if source != "own":
        prompts = parse_prompts(text, "The list") if source == "pasted" else built_in_prompts(nodes)
    title, notes = str(asked.get("title") or "Workflow")[:120], [BUILT_IN] * (source == "built-in")
    settings = Settings(strength, replaces_strength=True)
    return plan(host, nodes, title, prompts, seeds, settings, [str(chosen)] if chosen else [], notes)
