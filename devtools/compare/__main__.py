"""Runs a workflow with and without Feedback Guidance over prompts and seeds, and writes a page of the pairs."""

import argparse
import signal
import sys
from pathlib import Path

from requests import RequestException
from websockets.exceptions import WebSocketException

from ..environment import ROOT
from . import Refusal
from .connection import connect, fetch_schemas
from .page import summarise, write_page
from .reading import DEMO_PROMPTS, OWN_PROMPTS, read_prompts, read_workflow
from .results import Pair, Results, digest
from .running import run_pairs, schedule
from .sides import FEEDBACK, PLAIN, make_sides

MOST_PAIRS = 2_000
_RESUME = "What has finished is kept, and the same command goes on from there."


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="dev.py compare", description=__doc__, epilog=_RESUME, allow_abbrev=False)
    add = parser.add_argument
    add("workflow", type=Path, metavar="WORKFLOW_API.json", help="from ComfyUI's Export (API)")
    add("--server", required=True, metavar="URL", help="a running ComfyUI with this pack: http://127.0.0.1:8188")
    add("--prompts", type=Path, metavar="FILE", help="one on each line; '# name' starts a level (default: 60 built in)")
    add("--seeds", type=int, default=2, metavar="N", help="how many seeds for each prompt, from 0 up (default: 2)")
    add("--strength", type=float, default=1.0, help="of the Feedback Guidance node that is added (default: 1)")
    add("--no-save-passes", dest="save_passes", action="store_false", help="turn that node's save_passes off")
    add("--prompt-node", action="append", default=[], metavar="ID", help="the node that takes the prompt; repeatable")
    add("--output", type=Path, metavar="FOLDER", help="default: a folder for this workflow under the pack's output/")
    arguments = parser.parse_args(words)
    if not 1 <= arguments.seeds <= MOST_PAIRS:
        parser.error(f"--seeds is how many seeds to run, from 1 to {MOST_PAIRS}")
    if not 0 <= arguments.strength <= 100:
        parser.error("--strength goes from 0 to 100")
    return arguments


def compare(arguments: argparse.Namespace) -> int:
    nodes = read_workflow(arguments.workflow)
    is_demo = any(node["class_type"] == "FBGDemoLoader" for node in nodes.values())  # it knows some 30 words
    prompts = read_prompts(arguments.prompts or (DEMO_PROMPTS if is_demo else OWN_PROMPTS))
    if (count := len(prompts) * arguments.seeds) > MOST_PAIRS:
        raise Refusal(f"That is {count} pairs, and the limit is {MOST_PAIRS}. Use fewer prompts or --seeds.")
    client, machine = connect(arguments.server)
    settings = {"strength": arguments.strength, "save_passes": arguments.save_passes}
    sides = make_sides(nodes, fetch_schemas(client, nodes), settings, arguments.prompt_node)
    identity, title = digest(sides.graphs, machine), arguments.workflow.stem
    results = Results(arguments.output or ROOT / "output" / f"compare-{title[:60]}-{identity[:8]}", identity)
    pairs = schedule(prompts, range(arguments.seeds))
    about = [f"{machine}.", *sides.notes]
    if not arguments.prompts:
        about.append("The prompts are built in, and their levels are model-labelled.")

    def update_page() -> Path:
        return write_page(results, list(pairs), title, about)

    print(*about, f"The page grows as pairs finish: {update_page().resolve()}", sep="\n", flush=True)
    run_pairs(client, sides, results, pairs, update_page)
    complete = [pair for pair in pairs if results.is_complete(pair)]
    print(f"{len(complete)} of {len(pairs)} pairs are done.{_headline(results, complete)}")
    print(f"Open {update_page().resolve().as_uri()}")
    return int(len(complete) < len(pairs))


def _headline(results: Results, complete: list[Pair]) -> str:
    means = summarise(results, complete)
    plain, feedback = means[PLAIN], means[FEEDBACK]
    figures = {"Seconds sampling": (plain.seconds, feedback.seconds), "Passes": (plain.passes, feedback.passes)}
    return "".join(f" {name}: {a:.4g} without, {b:.4g} with." for name, (a, b) in figures.items() if a and b)


def main(words: list[str] | None = None) -> int:
    try:
        return compare(parse(words))
    except KeyboardInterrupt:
        print(f"Stopped. {_RESUME}", file=sys.stderr)
        return 130
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
    except (RequestException, WebSocketException, ConnectionError, TimeoutError) as error:
        print(f"Lost the server ({type(error).__name__}). {_RESUME}", file=sys.stderr)
    except OSError as error:
        print(f"Cannot keep the results: {error}. {_RESUME}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill cancels the run under way too
    sys.exit(main())
