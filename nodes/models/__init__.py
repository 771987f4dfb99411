"""The playground's networks as ordinary ComfyUI MODELs."""
