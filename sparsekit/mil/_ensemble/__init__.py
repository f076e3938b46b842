"""OWABoost and the three boosted base learners that it stacks."""
