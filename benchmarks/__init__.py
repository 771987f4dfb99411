"""Measurements for the docs. None of it is shipped to users."""
