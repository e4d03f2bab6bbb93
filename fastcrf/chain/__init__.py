"""The layer: a linear chain over emission scores."""
