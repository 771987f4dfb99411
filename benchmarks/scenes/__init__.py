"""A second text-to-image model, unlike the demo model, on which the pack's constants were not chosen."""
