"""Background subtraction for a fixed camera."""
