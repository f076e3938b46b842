"""Video files and other sources of frames."""
