"""Which attributes and labels get a weight."""
