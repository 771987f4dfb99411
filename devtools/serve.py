"""Leaves a ComfyUI with the pack up for a browser."""

import argparse
import json
import signal
import time
from contextlib import suppress

import torch

from .environment import ROOT, WORK, comfyui_folder
from .server import serving


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py serve", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    port = parser.parse_args().port
    # The server has a base folder of its own, so tell it where this ComfyUI keeps its checkpoints.
    models = WORK / "model-paths.yaml"
    folders = {path.name: str(path) for path in (comfyui_folder() / "models").glob("*") if path.is_dir()}
    models.write_text(json.dumps({"own": folders}, ensure_ascii=False), "utf-8")
    arguments = [f"--extra-model-paths-config={models}", f"--output-directory={ROOT / 'output'}"]
    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        arguments.append("--cpu")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill stops the server too
    print("Starting ComfyUI", flush=True)
    with suppress(KeyboardInterrupt), serving(WORK / "serve", arguments, port) as server:
        print(f"Open {server.url} and look under Templates, feedback-guidance. Ctrl+C stops the server.")
        print(f"Pictures go to {ROOT / 'output'}, and the log to {server.base / 'server.log'}", flush=True)
        while True:
            time.sleep(1)


if __name__ == "__main__":
    main()
