"""Fitting of the background model: its hyperparameters and its boundary network."""
