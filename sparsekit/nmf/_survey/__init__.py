"""Rank selection and consensus clustering."""
