"""Saves text beside ComfyUI's other outputs, named as Save Image would name it."""

import itertools
from pathlib import Path

import folder_paths


def save_texts(prefix: str, texts: dict[str, str]) -> list[str]:
    """`texts` maps each file's extension to its content. A prefix that names only a folder gets the name "trace"."""
    named = prefix + "trace" * (prefix.strip()[-1:] in ("", "/", "\\"))
    output = folder_paths.get_output_directory()
    folder, name, first, subfolder, _ = folder_paths.get_save_image_path(named.replace("%batch_num%", "0"), output)
    sets = ([Path(folder, f"{name}_{number:05}_.{ending}") for ending in texts] for number in itertools.count(first))
    paths = next(paths for paths in sets if not any(map(Path.exists, paths)))
    for path, text in zip(paths, texts.values(), strict=True):
        path.write_text(text, encoding="utf-8", newline="")
    return [Path(subfolder, path.name).as_posix() for path in paths]
