"""Training of the networks in ``sparsekit._image.noise_network``."""
