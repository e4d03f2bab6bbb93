"""Takes batches through the kernels, without the GIL."""
