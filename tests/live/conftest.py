import shutil
import subprocess

import pytest

from devtools.environment import ROOT
from devtools.server import serving
from devtools.tiny_models import save_wan


def git(*arguments, folder=ROOT):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as it would be committed, outside the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    for name in git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        git(*command, folder=folder)
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory, repository):
    """The pack installed by git clone, beside two tiny Wan checkpoints and a node for their prompts."""
    base = tmp_path_factory.mktemp("server")
    for seed, name in enumerate(("high", "low")):
        save_wan(base / "models" / "diffusion_models" / f"{name}.safetensors", seed)
    (base / "custom_nodes").mkdir()
    shutil.copy(ROOT / "tests" / "live" / "helper_nodes.py", base / "custom_nodes")
    with serving(base, install=lambda folder: git("clone", repository.as_uri(), str(folder))) as running:
        yield running


@pytest.fixture(scope="session")
def archive_server(tmp_path_factory, repository):
    """The pack as the Comfy Registry would pack it, on a server without a cache."""
    left_out = git("ls-files", "--cached", "--ignored", "--exclude-from=.comfyignore", folder=repository).splitlines()
    kept = sorted(set(git("ls-files", folder=repository).splitlines()) - set(left_out))
    base = tmp_path_factory.mktemp("archive")
    git("archive", f"--output={base / 'node.zip'}", "HEAD", *kept, folder=repository)
    with serving(
        base, ["--cpu", "--cache-none"], install=lambda folder: shutil.unpack_archive(base / "node.zip", folder)
    ) as running:
        yield running
