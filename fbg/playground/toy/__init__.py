"""Distributions in the plane whose densities and denoisers are known exactly."""
