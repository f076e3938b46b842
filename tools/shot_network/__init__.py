"""Training of the window classifier of ``video.detect_shots``."""
