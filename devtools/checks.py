"""ruff on all code, mypy on the source, then pytest."""

import os
import subprocess
import sys
from pathlib import Path

from .environment import ROOT, WORK, copy_pack


def run(*arguments: str, folder: Path = ROOT) -> None:
    print(">", *arguments, flush=True)
    if code := subprocess.run([sys.executable, "-m", *arguments], cwd=folder, check=False).returncode:
        sys.exit(code)


def main() -> None:
    run("ruff", "check")
    run("ruff", "format", "--check")
    # The pack's relative imports need a package name, and a checkout's folder may have any name.
    copy_pack(WORK / "typed" / "pack")
    run("mypy", f"--config-file={ROOT / 'pyproject.toml'}", "--package=pack", folder=WORK / "typed")
    run("mypy", "--explicit-package-bases", "dev.py", "devtools", "benchmarks")
    os.environ["OMP_NUM_THREADS"] = "1"  # the networks are tiny, so processes beat threads
    run("pytest", "--numprocesses=2", "--dist=loadfile", *sys.argv[1:])


if __name__ == "__main__":
    main()
