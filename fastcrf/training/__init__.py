"""Fits a model to labelled sequences."""
