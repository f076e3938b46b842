"""Sparse linear regression, with selection of the penalty by cross-validation."""
