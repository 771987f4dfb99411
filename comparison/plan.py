"""From what a user asks for to a comparison that is ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import Refusal
from .facts import facts, own_prompt
from .host import Host, machine, schemas_for
from .prompts import NO_LEVEL, Prompt
from .running import Schedule, schedule
from .sides import PLAIN, Settings, Sides, make_sides
from .wiring import Nodes, digest

MOST_PAIRS = 2_000


@dataclass(frozen=True)
class Record:
    """All that a comparison's page needs, besides its runs."""

    identity: str  # stands for all that makes two runs comparable, apart from their prompt and seed
    family: str  # the same for a workflow with or without the node, whatever its prompt
    title: str
    version: str
    facts: dict[str, str]
    notes: list[str]
    prompts: list[Prompt]
    seeds: int
    strength: float

    @cached_property
    def pairs(self) -> Schedule:
        return schedule([Prompt(*each) for each in self.prompts], range(self.seeds))


def plan(
    host: Host, nodes: Nodes, title: str, prompts: list[Prompt] | None, seeds: int, settings: Settings,
    prompt_nodes: Sequence[str] = (), notes: Sequence[str] = (),
) -> tuple[Record, Sides]:  # fmt: skip
    """Without `prompts`, the workflow keeps its own."""
    if (count := len(prompts or [None]) * seeds) > MOST_PAIRS:
        raise Refusal(f"That is {count:,} pairs, and the limit is {MOST_PAIRS:,}. Use fewer prompts or seeds.")
    sides = make_sides(nodes, schemas_for(host, nodes), settings, list(prompt_nodes) if prompts else None)
    where = machine(host)
    about = facts(sides) | {"Feedback Guidance": f"{host.version}, strength {sides.strength:g}", "Run with": where}
    record = Record(
        digest(sides.graphs, where, host.version), _family(sides), title, host.version, about, [*sides.notes, *notes],
        prompts or [Prompt(NO_LEVEL, own_prompt(sides))], seeds, sides.strength,
    )  # fmt: skip
    return record, sides


def _family(sides: Sides) -> str:
    def without_text(id: str, node: dict[str, Any]) -> dict[str, Any]:
        texts = sides.plain.inputs_of(id, "STRING", multiline=True) if id in sides.plain.nodes else []
        return {name: value for name, value in node["inputs"].items() if name not in texts}

    samplers = sides.plain.upstream(sides.samplers)
    graph = {id: without_text(id, node) for id, node in sides.graphs[PLAIN].items() if id in samplers}
    return digest(graph)
