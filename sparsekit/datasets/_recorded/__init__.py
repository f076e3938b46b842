"""Real data, bundled with the package or downloaded."""
