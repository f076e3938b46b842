"""Pairwise priors, their estimation, and the Potts model on an infinite lattice."""
