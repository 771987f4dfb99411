"""Picture quality and prompt following against model passes, on three small models."""
