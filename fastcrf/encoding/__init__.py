"""From the tokens and labels that users have to the numbers that the kernels read."""
