"""The demo model: text to a 32 x 32 picture of a coloured Fashion-MNIST item."""
