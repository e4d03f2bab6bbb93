"""The loss of the training data at given weights, and its gradient."""
