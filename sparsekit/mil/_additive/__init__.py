"""MIRealBoost and MILBoost: additive models of univariate step functions."""
