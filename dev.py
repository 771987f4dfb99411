"""Runs the demo, a server, a comparison, the tests or the benchmarks, in an environment under .dev/."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from devtools.environment import COMFYUI_VARIABLE, ROOT, prepare, prepare_for_compare

COMMANDS = {
    "demo": ("devtools.demo", "compare CFG and FBG on a real ComfyUI server, and save the pictures"),
    "serve": ("devtools.serve", "leave that server up for a browser (--port N)"),
    "compare": ("devtools.compare", "run your workflow with and without FBG on your server (compare --help)"),
    "test": ("devtools.checks", "ruff, mypy and pytest; further arguments go to pytest"),
    "bench": ("benchmarks.quality", "picture quality against model passes"),
    "speed": ("benchmarks.speed", "the pack's own cost beside stock CFG"),
    "study": ("benchmarks.study", "every method on the 2-D distributions"),
    "templates": ("devtools.make_templates", "write workflows/ and its thumbnails again"),
}
# glibc then keeps freed memory, as torch does on a GPU. Page faults would otherwise swamp the timings at random.
STEADY_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


def main() -> int:
    if sys.argv[1:2] == ["compare"]:  # it needs no ComfyUI here, and its paths start from the caller's folder
        return run(prepare_for_compare(), "compare", sys.argv[2:], Path.cwd(), {"PYTHONPATH": str(ROOT)})
    listing = "\n".join(f"  {name:<10} {purpose}" for name, (_, purpose) in COMMANDS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--comfyui", type=Path, metavar="FOLDER", help="your own ComfyUI, in place of 0.3.75")
    arguments, passed_on = parser.parse_known_args()
    if arguments.command == "compare":
        parser.error("compare comes first, and takes --server URL in place of --comfyui")
    python, comfyui = prepare(arguments.comfyui, with_tools=arguments.command not in ("demo", "serve"))
    variables = {COMFYUI_VARIABLE: str(comfyui), **(STEADY_MEMORY if arguments.command in ("bench", "speed") else {})}
    return run(python, arguments.command, passed_on, ROOT, variables)


def run(python: Path, name: str, arguments: list[str], folder: Path, variables: dict[str, str]) -> int:
    command = [str(python), "-m", COMMANDS[name][0], *arguments]
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables | {"PYTHONUTF8": "1"}) as process:
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            return process.wait()
        except KeyboardInterrupt:  # the child got it too, and is stopping its server
            return process.wait()


if __name__ == "__main__":
    sys.exit(main())
