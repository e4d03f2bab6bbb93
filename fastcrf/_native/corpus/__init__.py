"""The loops of `fastcrf.corpus`."""
