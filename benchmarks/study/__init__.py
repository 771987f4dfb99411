"""Every method on the Leaves-style distributions."""
