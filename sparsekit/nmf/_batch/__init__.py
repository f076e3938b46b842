"""Batch NMF and rank selection."""
