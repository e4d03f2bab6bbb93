"""The algorithms that find the weights, and their parts."""
