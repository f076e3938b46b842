"""Image reconstruction from linear measurements, with a wavelet prior."""
