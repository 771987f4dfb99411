"""A second text-to-image model, unlike the demo model."""
