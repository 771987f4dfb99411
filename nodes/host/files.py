"""Saves text beside ComfyUI's other outputs, named as Save Image would name it."""

from pathlib import Path

import folder_paths


def save_texts(prefix: str, texts: dict[str, str]) -> None:
    """`texts` maps each file's extension to its content."""
    try:
        output = folder_paths.get_output_directory()
        folder, name, counter, _, _ = folder_paths.get_save_image_path(prefix.replace("%batch_num%", "0"), output)
        for extension, text in texts.items():
            with Path(folder, f"{name}_{counter:05}_.{extension}").open("x", encoding="utf-8", newline="") as file:
                file.write(text)
    except Exception as error:  # ComfyUI refuses a path with a bare Exception
        raise ValueError(
            f"cannot save under filename_prefix {prefix[:80]!r}. Use a name inside ComfyUI's output folder, "
            f"such as fbg/trace. ({error})"
        ) from error
