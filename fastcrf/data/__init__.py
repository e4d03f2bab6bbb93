"""From what users have to what the kernels read: tokens, labels and spans."""
