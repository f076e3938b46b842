"""Speed, quality and memory, compared with baselines: ``python -m benchmarks [family ...]``."""
