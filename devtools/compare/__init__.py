"""The comparison's command line. It imports neither ComfyUI nor torch."""
