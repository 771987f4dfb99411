"""Scores Feedback Guidance and its rivals on three models, and writes the results into the docs."""

import argparse
import time
from pathlib import Path

from devtools.environment import ROOT
from fbg.playground.fashion.data import DEBIAN_FOLDER

from ..report import machine, workers, write_sections
from .cached import cached_table, measure_cached
from .figures import save_plot
from .lab import Plan
from .measure import QUICK, SAMPLERS, SMOKE, measure
from .reading import Runs
from .subjects import SUBJECTS
from .tables import main_table, save_csv, sections


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py bench", description=__doc__)
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER, help="the folder of Fashion-MNIST's four .gz files")
    parser.add_argument("--output", type=Path, default=ROOT / "output" / "bench", help="finished runs are kept here")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="only print the main table, from an eighth of the pictures")
    size.add_argument("--smoke", action="store_true", help="a few pictures: shows that it runs, and measures nothing")
    parser.add_argument("--cached", action="store_true", help="make the runs beside EasyCache instead")
    args, started = parser.parse_args(), time.monotonic()
    if not (args.data / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"Fashion-MNIST is not in {args.data}. Install Debian's dataset-fashion-mnist, or give --data.")
    args.output.mkdir(parents=True, exist_ok=True)
    plan = Plan(args.data, args.output, **QUICK if args.quick else SMOKE if args.smoke else {})
    with workers() as pool:
        results = measure_cached(pool, plan) if args.cached else measure(pool, plan, only_main=args.quick)
    subjects = [Runs(results, subject) for subject in SUBJECTS]
    if args.cached:
        print(text := cached_table(subjects))
        if not (args.quick or args.smoke):
            write_sections({"cached": text})
    elif args.quick:
        print(main_table(subjects, SAMPLERS[:1]))
    else:
        texts, docs = sections(subjects), ROOT / "docs"
        print(*texts.values(), sep="")
        save_plot(subjects, (args.output if args.smoke else docs / "images") / "trade-off.png")
        save_csv(subjects, (args.output if args.smoke else docs) / "benchmarks.csv")
        if not args.smoke:
            write_sections(texts)
    print(f"{(time.monotonic() - started) / 60:.1f} minutes on {machine()}")


if __name__ == "__main__":
    main()
