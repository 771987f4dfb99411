"""A third model, of real photographs: CIFAR-10 (Krizhevsky, 2009), with that data set's own class labels."""
