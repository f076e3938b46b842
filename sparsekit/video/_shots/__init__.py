"""Shot boundary detection and key frame extraction."""
