"""Small models and exact distributions to try guidance on."""
