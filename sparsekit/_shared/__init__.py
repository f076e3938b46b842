"""Input validation, JIT compilation and iteration helpers that every family uses."""
