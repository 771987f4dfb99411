"""Picture quality against model passes, on the demo model and the scene model."""
