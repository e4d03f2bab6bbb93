"""The inner loops of prediction and of model files."""
