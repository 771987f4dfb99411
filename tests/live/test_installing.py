import os
import re
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

from devtools.environment import ROOT
from devtools.server import PACK_NAME


def python(*arguments, folder, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    python("-m", "pip", "wheel", "--no-deps", f"git+{repository.as_uri()}", folder=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    python("-m", "pip", "install", "--no-deps", f"--target={folder}", wheel, folder=wheel.parent)
    return str(folder)


def test_the_wheel_holds_only_the_library(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name} == {"fbg"}


def test_the_command_line_saves_a_picture_and_its_plot_without_overwriting(installed, tmp_path):
    (tmp_path / "fbg_00001.png").write_text("the user's")
    assert "Mean scale" in python("-m", "fbg", "red sneaker", folder=tmp_path, PYTHONPATH=installed)
    assert (tmp_path / "fbg_00001.png").read_text() == "the user's"
    with Image.open(tmp_path / "fbg_00002.png") as picture, Image.open(tmp_path / "fbg_00002_plot.png") as plot:
        assert (picture.size, plot.width) == ((256, 256), 900)


def test_the_example_in_the_docs_runs(installed, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text("utf-8"), re.S)[1]
    # Unguided, the mean is 1, and under CFG at 2 it is 2.
    checks = "assert trace.scales.shape == (20, 4) and trace.model_passes <= 4 * 27 and 1.1 < x.mean() < 2\n"
    checks += "import sys; print(fbg.__file__, 'comfy' in sys.modules)"
    assert python("-c", example + checks, folder=tmp_path, PYTHONPATH=installed).endswith(
        f"{installed}{os.sep}fbg{os.sep}__init__.py False\n"
    )


def test_the_registry_archive_holds_nothing_that_the_registry_flags(archive_server):
    pack = archive_server.base / "custom_nodes" / PACK_NAME
    assert not (pack / "tests").exists()
    assert len(list(pack.glob("workflows/*.jpg"))) == len(list(ROOT.glob("workflows/*.json")))
    for source in pack.rglob("*.py"):
        assert not re.search(
            r"subprocess|os\.environ|pickle|sys\.path|(?<![\w.])(eval|exec)\(", source.read_text("utf-8")
        ), source


def test_the_package_asks_for_no_torch_and_says_where_dev_py_is(wheel, archive_server):
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()
    assert re.findall(r"^Requires-Dist: ([^;\s]+)$", metadata, re.M) == ["matplotlib>=3.7"]
    pack = archive_server.base / "custom_nodes" / PACK_NAME
    for page in pack.rglob("*.md"):
        text = page.read_text("utf-8")
        assert "dev.py" not in text or re.search(r"git\s+clone", text), page
        assert [link for link in re.findall(r"]\(([\w./-]+)[#)]", text) if not (page.parent / link).exists()] == [], (
            page
        )


def test_loading_the_pack_imports_neither_matplotlib_nor_the_playground():
    script = (
        "import sys, devtools.in_process; print([m for m in sys.modules if m == 'matplotlib' or 'playground' in m])"
    )
    assert python("-c", script, folder=ROOT).endswith("[]\n")


def test_the_demo_saves_pictures_plots_and_traces(tmp_path):
    assert str(tmp_path) in python("-m", "devtools.demo", f"--output={tmp_path}", folder=ROOT)
    assert [
        len(list(tmp_path.glob(pattern))) for pattern in ("*_cfg_*", "*_fbg_*", "*_plot_*", "*.json", "overview.png")
    ] == [8, 8, 2, 2, 1]
