"""Imputation of sensor tables with Gaussian MRFs."""
