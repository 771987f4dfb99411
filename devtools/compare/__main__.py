"""Runs a workflow with and without Feedback Guidance over prompts and seeds, and writes a page of the pairs."""

import argparse
import signal
import sys
from pathlib import Path

from requests import RequestException
from tqdm import tqdm
from websockets.exceptions import WebSocketException

from comparison import ChoosePromptNode, Refusal, Stopped
from comparison.page import write_page
from comparison.plan import MOST_PAIRS, Record, plan
from comparison.prompts import BUILT_IN, built_in_prompts
from comparison.report import means
from comparison.results import Pair, Results
from comparison.running import run_pairs
from comparison.sides import FEEDBACK, PLAIN, Settings

from ..environment import ROOT
from .connection import RemoteHost
from .reading import read_prompts, read_workflow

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


class _Progress:
    def __init__(self, record: Record, results: Results, bar: tqdm) -> None:
        self._record, self._results, self._bar = record, results, bar

    def step(self, is_warm: bool, step: int, steps: int) -> None:
        if sys.stderr.isatty():
            self._bar.set_postfix_str(f"{'' if is_warm else 'warming up, '}step {step}/{steps}")

    def pair_ended(self, pair: Pair) -> None:
        if error := self._results.error(pair):
            self._bar.write(f"Failed: {pair.prompt.text[:60]!r}, seed {pair.seed}. {error[:300]}")
        self._bar.update()
        write_page(self._record, self._results)


def compare(arguments: argparse.Namespace) -> int:
    nodes, title = read_workflow(arguments.workflow), arguments.workflow.stem
    prompts = read_prompts(arguments.prompts) if arguments.prompts else built_in_prompts(nodes)
    host, settings = RemoteHost(arguments.server), Settings(arguments.strength, arguments.save_passes)
    notes = [] if arguments.prompts else [BUILT_IN]
    record, sides = plan(host, nodes, title, prompts, arguments.seeds, settings, arguments.prompt_node, notes)
    folder = arguments.output or ROOT / "output" / f"compare-{title[:60]}-{record.identity[:8]}"
    results, pairs = Results(folder, record.identity), record.pairs
    page = write_page(record, results).resolve()
    print(
        f"{record.facts['Run with']}.", *record.notes, f"The page grows as pairs finish: {page}", sep="\n", flush=True
    )
    with tqdm(total=len(pairs), initial=sum(map(results.is_complete, pairs)), unit="pair", dynamic_ncols=True) as bar:
        run_pairs(host, sides, results, pairs, _Progress(record, results, bar))
    complete = [pair for pair in pairs if results.is_complete(pair)]
    print(f"{len(complete)} of {len(pairs)} pairs are done.{_headline(results, complete)}")
    print(f"Open {page.as_uri()} and vote.")
    return int(len(complete) < len(pairs))


def _headline(results: Results, complete: list[Pair]) -> str:
    found, names = means(results, complete), {"Seconds sampling": "seconds", "Passes": "passes"}
    figures = {name: (found[PLAIN][key], found[FEEDBACK][key]) for name, key in names.items()}
    return "".join(f" {name}: {a:.4g} without, {b:.4g} with." for name, (a, b) in figures.items() if a and b)


def main(words: list[str] | None = None) -> int:
    try:
        return compare(parse(words))
    except (KeyboardInterrupt, Stopped):
        print(f"Stopped. {_RESUME}", file=sys.stderr)
        return 130
    except ChoosePromptNode as refusal:
        remedy = "Name the node that takes the prompts with --prompt-node ID, once for each if there are more."
        print(refusal, remedy, *(f"\n  {choice}" for choice in refusal.choices.values()), file=sys.stderr)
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
